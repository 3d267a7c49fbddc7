//! VolumeRestrictions: pods on a node do not share a disk that one of them writes, and a `ReadWriteOncePod` claim
//! serves one pod in the whole cluster.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/volumerestrictions/volume_restrictions.go`.

use crate::model::Disk;
use crate::scheduler::cluster::sets::PodSet;
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::plan::{AtMost, Draft};
use crate::scheduler::refusal::Refusal;

pub fn add_filters(draft: &mut Draft<'_>) {
    for disk in draft.pod.disks.clone() {
        let rivals: &[bool] = if disk.is_shareable { &[false] } else { &[false, true] };
        for &is_shareable in rivals {
            let counter =
                draft.plain_counter(PodSet::Mounting(Disk { is_shareable, ..disk.clone() }), TopologyKey::Node);
            draft.require(counter, AtMost(0), Refusal::DiskInUse);
        }
    }
    for claim in draft.cluster.classes.key(draft.class).mounts.exclusive.clone() {
        let counter = draft.plain_counter(PodSet::Claiming((draft.pod.namespace.clone(), claim)), TopologyKey::Cluster);
        draft.require(counter, AtMost(0), Refusal::ClaimInUse);
    }
}
