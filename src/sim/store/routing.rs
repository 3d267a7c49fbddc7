//! On elastic capacity, the provider and not the scheduler picks the zone for some pods.

use super::Store;
use crate::model::{ECI_LABEL, Effect, Elastic, NOT_READY_TAINT, PodRules, Taint, Toleration, UNREACHABLE_TAINT};
use crate::scheduler::ids::{ClassId, NodeId, grown};
use crate::scheduler::out_of_reach;

/// Who chooses a pod's node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Scheduler,
    Provider,
    /// The scheduler, unless the pod ends up on elastic capacity.
    ProviderIfElastic,
}

/// Whether the pod has any rule for which the scheduler, not the provider, picks the zone.
fn steers(pod: &PodRules) -> bool {
    // A dumped pod carries these two, though nobody wrote them.
    let is_default = |toleration: &Toleration| {
        toleration.effect == Some(Effect::NoExecute)
            && toleration.key.as_deref().is_some_and(|key| [NOT_READY_TAINT, UNREACHABLE_TAINT].contains(&key))
    };
    !pod.node_selector.is_empty()
        || pod.node_affinity != Default::default()
        || pod.affinity != Default::default()
        || pod.anti_affinity != Default::default()
        || !pod.spread.is_empty()
        || !pod.tolerations.iter().all(is_default)
}

impl Store {
    /// In a mixed cluster, the label sends a pod to elastic capacity whatever its rules.
    pub(super) fn is_labelled_elastic(&self, pod: &PodRules) -> bool {
        let namespace = self.scheduler.cluster.matchers.namespace_labels(&pod.namespace);
        self.provider.is_mixed()
            && (pod.labels.is_true(ECI_LABEL) || namespace.is_some_and(|labels| labels.is_true(ECI_LABEL)))
    }

    #[inline]
    pub(super) fn route(&mut self, class: ClassId) -> Route {
        if self.provider.zones.is_empty() {
            return Route::Scheduler;
        }
        let route = grown(&mut self.provider.routes, class.index()).unwrap_or_else(|| self.work_out_route(class));
        self.provider.routes[class.index()] = Some(route);
        route
    }

    fn work_out_route(&mut self, class: ClassId) -> Route {
        if !self.scheduler.is_considered(class) {
            return Route::Scheduler;
        }
        let (pod, cluster) = (self.rules(class), &self.scheduler.cluster);
        let is_steered =
            steers(pod) || cluster.policy_of(class).is_some() || cluster.classes.key(class).mounts.narrow_the_choice();
        match (self.provider.is_mixed(), pod.eci.turn_spreading_off()) {
            _ if self.is_labelled_elastic(pod) => Route::Provider,
            (true, true) => Route::ProviderIfElastic,
            (false, true) => Route::Provider,
            (false, false) if !is_steered => Route::Provider,
            _ => Route::Scheduler,
        }
    }

    /// A zone that is up and has stock if there is one: at random, or the first for `VSwitchOrdered`.
    pub(super) fn let_provider_pick(&mut self, class: ClassId) -> Option<NodeId> {
        let must_be_invited = self.route(class) == Route::ProviderIfElastic;
        let cluster = &self.scheduler.cluster;
        let (spec, own_taint) = (cluster.classes.key(class), Elastic::virtual_node_taint());
        let tolerations = spec.rules.admitted_tolerations();
        let by_policy = cluster.policy_of(class).is_some_and(|policy| policy.units.iter().any(|unit| unit.elastic));
        if must_be_invited && !by_policy && !own_taint.is_tolerated_by(&tolerations) {
            return None;
        }
        let out_of_reach = out_of_reach(&spec.mounts);
        let is_open = |node: &NodeId| {
            let node = self.node_spec(*node);
            let bars = |taint: &Taint| taint.is_hard() && *taint != own_taint && !taint.is_tolerated_by(&tolerations);
            !node.taints.iter().any(bars) && out_of_reach.value(node, true) == 0
        };
        let zones = &self.provider.zones;
        let listed: Vec<usize> = match &spec.rules.eci.zones[..] {
            [] => (0..zones.len()).collect(),
            names => names.iter().filter_map(|name| zones.iter().position(|zone| zone.name == *name)).collect(),
        };
        let open = listed.into_iter().filter_map(|zone| Some((zone, zones[zone].node.filter(is_open)?)));
        let (stocked, others): (Vec<_>, Vec<_>) =
            open.partition(|&(zone, node)| self.nodes[node].is_up() && self.provider.has_stock(zone));
        let choice = if stocked.is_empty() { others } else { stocked };
        let index =
            if spec.rules.eci.ordered || choice.is_empty() { 0 } else { self.provider.picks.below(choice.len()) };
        choice.get(index).map(|&(_, node)| node)
    }
}
