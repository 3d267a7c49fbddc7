//! VolumeBinding and VolumeZone, for volumes that are bound already: the pod has to go where they can be attached.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/volumebinding/binder.go` and
//! `pkg/scheduler/framework/plugins/volumezone/volume_zone.go`.

use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::plan::Draft;
use crate::scheduler::refusal::Refusal;

pub fn add_affinity_filters(draft: &mut Draft<'_>) {
    for volume in draft.cluster.classes.key(draft.class).volumes.clone() {
        if let Some(terms) = volume.node_affinity {
            draft.refuse(NodeRule::MatchesNoTerm(terms), Refusal::VolumeAffinity);
        }
    }
}

pub fn add_zone_filters(draft: &mut Draft<'_>) {
    for volume in draft.cluster.classes.key(draft.class).volumes.clone() {
        if !volume.zone_labels.is_empty() {
            draft.refuse(NodeRule::OutsideVolumeZones(volume.zone_labels), Refusal::VolumeZone);
        }
    }
}
