//! Which pods go to elastic capacity, and for which of them the provider and not the scheduler picks the zone.

use std::sync::Arc;

use super::Store;
use super::provider::Order;
use crate::model::{
    EciSelector, Effect, Labels, NOT_READY_TAINT, Node, PROVIDER_TAINT, PodRules, ResourcePolicy, Size, Taint,
    Toleration, UNREACHABLE_TAINT, is_labelled_elastic,
};
use crate::scheduler::ids::{ClassId, NodeId, grown};
use crate::scheduler::{Probe, out_of_reach};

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

/// Whether the node has the system and architecture that the pod selects, or else the usual ones.
fn is_of_platform(node: &Node, pod: &PodRules) -> bool {
    [("kubernetes.io/os", "linux"), ("kubernetes.io/arch", "amd64")].into_iter().all(|(key, usual)| {
        node.labels.get(key).is_some_and(|own| &**own == pod.node_selector.get(key).map_or(usual, |wanted| wanted))
    })
}

impl Store {
    fn labels_of_namespace(&self, pod: &PodRules) -> Labels {
        let declared = self.scheduler.cluster.matchers.namespace_labels(&pod.namespace).cloned();
        declared.unwrap_or_else(|| Labels::from_iter([("kubernetes.io/metadata.name", pod.namespace.clone())]))
    }

    /// Where virtual nodes are only for pods that ask, a label or the profile sends a pod there whatever its rules.
    pub(super) fn is_sent_to_elastic(&self, pod: &PodRules) -> bool {
        let is_tainted = |node: &NodeId| self.node_spec(*node).has_taint(PROVIDER_TAINT);
        (self.provider.is_mixed() || self.provider.zones.iter().flat_map(|zone| &zone.nodes).any(is_tainted))
            && self.asks_for_elastic(pod, &self.labels_of_namespace(pod))
    }

    fn asks_for_elastic(&self, pod: &PodRules, namespace: &Labels) -> bool {
        is_labelled_elastic(&pod.labels)
            || is_labelled_elastic(namespace)
            || self.provider.profile.iter().any(|selector| selector.sends(&pod.labels, namespace))
    }

    /// With what the eci-profile adds to a new pod. The pod's own comes first, then that of the earlier selector.
    pub(super) fn with_profile(&self, pod: &Arc<PodRules>) -> Arc<PodRules> {
        if self.provider.profile.is_empty() || self.provider.zones.is_empty() {
            return pod.clone();
        }
        let (namespace, mut admitted) = (self.labels_of_namespace(pod), PodRules::clone(pod));
        let applies = |selector: &&EciSelector| selector.is_for_all() || selector.sends(&pod.labels, &namespace);
        for selector in self.provider.profile.iter().filter(applies) {
            // Annotations mean nothing on an ordinary node, but labels would.
            admitted.set_eci(admitted.eci().or(&selector.annotations));
            if !self.provider.is_mixed() || self.asks_for_elastic(pod, &namespace) {
                admitted.labels.fill_from(&selector.labels);
            }
        }
        Arc::new(admitted)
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
        match (self.provider.is_mixed(), pod.eci().turn_spreading_off()) {
            _ if self.is_sent_to_elastic(pod) => Route::Provider,
            (true, true) => Route::ProviderIfElastic,
            (false, true) => Route::Provider,
            (false, false) if !is_steered => Route::Provider,
            _ => Route::Scheduler,
        }
    }

    /// Such a claim waits for the scheduler to name a node, which it never does for these pods.
    fn has_claim_that_never_binds(&self, class: ClassId) -> bool {
        let spec = self.cluster().classes.key(class);
        !spec.mounts.waiting.is_empty()
            && (spec.rules.eci().fails_fast()
                || spec.rules.eci().zones.is_some()
                || self.is_sent_to_elastic(&spec.rules))
    }

    /// Why `let_provider_pick` gives no node.
    pub(super) fn provider_refusal(&self, class: ClassId) -> &'static str {
        match self.has_claim_that_never_binds(class) {
            true => {
                "the elastic provider places it, not the scheduler, so its WaitForFirstConsumer claim stays Pending"
            }
            false => "it has to run on elastic capacity, and no virtual node can take it",
        }
    }

    /// A zone that is up and has stock if there is one: at random, or the first for `VSwitchOrdered`.
    pub(super) fn let_provider_pick(&mut self, probe: Probe) -> Option<NodeId> {
        if self.has_claim_that_never_binds(probe.class) {
            return None;
        }
        let (spec, policy) = (self.cluster().classes.key(probe.class).clone(), self.cluster().policy_of(probe.class));
        let (by_policy, is_sent) = (policy.map(ResourcePolicy::has_elastic_unit), self.is_sent_to_elastic(&spec.rules));
        let is_invited = by_policy == Some(true) || self.route(probe.class) == Route::Provider;
        let (tolerations, out_of_reach) = (spec.rules.admitted_tolerations(), out_of_reach(&spec.mounts));
        let bars = |taint: &Taint| {
            taint.is_hard() && !(is_invited && &*taint.key == PROVIDER_TAINT) && !taint.is_tolerated_by(&tolerations)
        };
        let annotations = spec.rules.eci();
        let listed: Vec<usize> = match annotations.zones.as_deref().unwrap_or_default() {
            [] => (0..self.provider.zones.len()).collect(),
            names => names.iter().filter_map(|name| self.provider.zone_named(name)).collect(),
        };
        let mut open: Vec<(usize, NodeId)> = Vec::new();
        for zone in listed {
            let nodes = self.provider.zones[zone].nodes.iter().map(|&node| (node, self.node_spec(node)));
            let own = nodes.min_by_key(|(_, node)| !is_of_platform(node, &spec.rules));
            let own = own.filter(|(_, node)| !node.taints.iter().any(bars) && out_of_reach.value(node) == 0);
            open.extend(own.map(|(node, _)| (zone, node)));
        }
        if by_policy.is_some() && !is_sent {
            let attempt = self.scheduler.attempt(probe);
            open.retain(|&(_, node)| attempt.is_in_open_unit(node));
        }
        let is_spot = annotations.wants_spot() && annotations.spot_fallback != Some(true);
        let (stocked, others): (Vec<_>, Vec<_>) = open.into_iter().partition(|&(zone, node)| {
            self.nodes[node].is_up() && self.provider.shortage(Order { zone, size: Size::default(), is_spot }).is_none()
        });
        let choice = if stocked.is_empty() { others } else { stocked };
        let index =
            if annotations.is_ordered() || choice.is_empty() { 0 } else { self.provider.picks.below(choice.len()) };
        choice.get(index).map(|&(_, node)| node)
    }
}
