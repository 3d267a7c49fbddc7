//! NodeVolumeLimits: a node attaches no more volumes of a driver than its CSINode allows. One that pods share counts once.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/nodevolumelimits/csi.go`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::model::Name;
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::cluster::sets::PodSet;
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::ids::{ClassId, RuleId, SetId};
use crate::scheduler::plan::{AtMost, Draft, Filter};
use crate::scheduler::refusal::Refusal;

#[derive(Debug, Clone)]
pub struct AttachLimit {
    class: ClassId,
    driver: Name,
    limits: RuleId,
    mounted: SetId,
    own_volumes: u32,
}

pub fn add_filters(draft: &mut Draft<'_>) {
    let attachments = draft.cluster.classes.key(draft.class).mounts.attachments.clone();
    for driver in attachments.iter().map(|volume| &volume.driver).collect::<BTreeSet<_>>() {
        // The condition refuses nothing. It has the pod woken, and preemption worked out afresh, when the count changes.
        let counter = draft.plain_counter(PodSet::Attaching(driver.clone()), TopologyKey::Node);
        draft.condition(counter, AtMost(i64::MAX / 2), Refusal::TooManyVolumes);
        let limit = AttachLimit {
            class: draft.class,
            driver: driver.clone(),
            limits: draft.rule(NodeRule::AttachLimit(driver.clone())),
            mounted: draft.cluster.counters[counter].set,
            own_volumes: attachments.iter().filter(|volume| volume.driver == *driver).count() as u32,
        };
        draft.plan.filters.push(Filter::Attachments(Box::new(limit)));
    }
}

impl AttachLimit {
    /// `supposed` are pods added to the node (1) or taken off it (-1).
    pub fn allows(&self, cluster: &Cluster, position: usize, supposed: &[(ClassId, i64)]) -> bool {
        let Some(limit) = cluster.rules[self.limits].tally.at(position).checked_sub(1) else { return true };
        if supposed.is_empty() && cluster.sets[self.mounted].tally.at(position) + self.own_volumes <= limit {
            return true;
        }
        let volumes_of = |class: ClassId| {
            let spec = cluster.classes.key(class);
            let own = spec.mounts.attachments.iter().filter(|volume| volume.driver == self.driver);
            own.map(|volume| volume.claim.as_ref().map(|claim| (&spec.rules.namespace, claim)))
        };
        let mut users = FxHashMap::<_, i64>::default();
        let residents = cluster.nodes.at(position).residents.iter().map(|&id| (cluster.residents[id].class, 1));
        for (class, sign) in residents.chain(supposed.iter().copied()) {
            volumes_of(class).for_each(|volume| *users.entry(volume).or_default() += sign);
        }
        let unshared = users.remove(&None).unwrap_or(0) as usize;
        users.retain(|_, pods| *pods > 0);
        let new = volumes_of(self.class).filter(|volume| !users.contains_key(volume)).count();
        new == 0 || unshared + users.len() + new <= limit as usize
    }
}
