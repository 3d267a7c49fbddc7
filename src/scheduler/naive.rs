//! A slow, obvious scheduler for the tests. It reads only the objects in the cluster, and recounts everything every time.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::Cluster;
use super::cluster::classes::ClassSpec;
use super::cluster::devices::Held;
use super::cluster::mounts::Mounts;
use super::cluster::sets::Stage;
use super::ids::NodeId;
use super::{Probe, Refusal};
use crate::model::*;

#[derive(Clone, Copy)]
struct Placed<'a> {
    pod: &'a PodRules,
    mounts: &'a Mounts,
    requests: &'a Requests,
    node: &'a Node,
    stage: Stage,
    /// `None` for a nominated pod.
    devices: Option<&'a [Held]>,
}

/// With the default plugins, and either LeastAllocated or MostAllocated on cpu and memory.
pub struct Naive<'a> {
    cluster: &'a Cluster,
    profile: &'a Profile,
    mode: SpreadMode,
    probe: Probe,
    class: &'a ClassSpec,
    pod: &'a PodRules,
    requests: &'a Requests,
    tolerations: Vec<Toleration>,
    placed: Vec<Placed<'a>>,
    nodes: Vec<(NodeId, &'a Node)>,
}

fn same_domain(a: &Node, b: &Node, key: &str) -> bool {
    a.labels.get(key).is_some() && a.labels.get(key) == b.labels.get(key)
}

fn selects(selector: &Option<Selector>, same: &[Name], owner: &Labels, labels: &Labels) -> bool {
    selector.as_ref().is_some_and(|selector| selector.matches(labels))
        && same.iter().all(|key| owner.get(key).is_none_or(|own| labels.get(key) == Some(own)))
}

fn scaled_to_highest(raw: Vec<i64>) -> Vec<i64> {
    let highest = raw.iter().copied().max().unwrap_or(0);
    raw.iter().map(|value| if highest == 0 { 0 } else { 100 * value / highest }).collect()
}

impl<'a> Naive<'a> {
    /// The cluster has to be arranged.
    pub fn new(cluster: &'a Cluster, profile: &'a Profile, mode: SpreadMode, probe: Probe) -> Naive<'a> {
        let class = cluster.classes.key(probe.class);
        let mut tolerations = class.rules.admitted_tolerations();
        if cluster.policy_of(probe.class).is_some_and(ResourcePolicy::has_elastic_unit) {
            tolerations.push(Toleration::of_key(PROVIDER_TAINT, None));
        }
        let placed = cluster.nodes.existing().flat_map(|(_, node)| {
            node.residents.iter().map(|&id| &cluster.residents[id]).map(|resident| Placed {
                pod: &cluster.classes.key(resident.class).rules,
                mounts: &cluster.classes.key(resident.class).mounts,
                requests: cluster.shape(resident.shape).requests,
                node: &node.spec,
                stage: resident.stage,
                devices: Some(cluster.held_by(resident)),
            })
        });
        let nodes = cluster.nodes.order.list().iter().map(|&id| (id, &*cluster.nodes.states[id].spec)).collect();
        let (pod, requests) = (&*class.rules, cluster.shape(probe.shape).requests);
        Naive { cluster, profile, mode, probe, class, pod, requests, tolerations, placed: placed.collect(), nodes }
    }

    fn is_selected(&self, node: &Node) -> bool {
        self.pod.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.pod.node_affinity.required.as_ref().is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }

    fn untolerated(&self, node: &Node, hard: bool) -> i64 {
        node.taints.iter().filter(|taint| taint.is_hard() == hard && !taint.is_tolerated_by(&self.tolerations)).count()
            as i64
    }

    fn term_matches(&self, term: &AffinityTerm, carrier: &PodRules, pod: &PodRules) -> bool {
        let in_scope = match (&term.namespace_selector, &term.namespaces[..]) {
            (None, []) => pod.namespace == carrier.namespace,
            (selector, names) => {
                let labels = self.cluster.matchers.namespace_labels(&pod.namespace).unwrap();
                names.contains(&pod.namespace) || selector.as_ref().is_some_and(|selector| selector.matches(labels))
            }
        };
        in_scope && selects(&term.selector, &term.match_label_keys, &carrier.labels, &pod.labels)
    }

    fn constraints(&self, hard: bool) -> Vec<SpreadConstraint> {
        let mut all = self.pod.spread.clone();
        let mut selector = self.class.owner_selector.as_deref().cloned().unwrap_or_default();
        for service in self.cluster.services.selecting(&self.cluster.matchers, self.probe.class) {
            selector.0.extend(Selector::from_labels(&service.selector).0);
        }
        if all.is_empty() && !selector.is_empty() {
            all.extend([(HOSTNAME_LABEL, 3), (ZONE_LABEL, 5)].map(|(key, max_skew)| SpreadConstraint {
                max_skew,
                topology_key: key.into(),
                hard: false,
                selector: Some(selector.clone()),
                min_domains: 1,
                honor_affinity: true,
                honor_taints: false,
                match_label_keys: Vec::new(),
            }));
        }
        all.retain(|c| (c.hard && !(self.mode == SpreadMode::Anyway && &*c.topology_key == ZONE_LABEL)) == hard);
        all
    }

    fn is_counted(&self, rule: &SpreadConstraint, other: &Placed<'_>, stage: Stage) -> bool {
        other.stage >= stage
            && other.pod.namespace == self.pod.namespace
            && selects(&rule.selector, &rule.match_label_keys, &self.pod.labels, &other.pod.labels)
    }

    fn domain_counts(
        &self,
        rule: &SpreadConstraint,
        group: &[SpreadConstraint],
        placed: &[Placed<'_>],
        stage: Stage,
    ) -> BTreeMap<Name, i64> {
        let domain = |node: &Node| {
            let takes_part = group.iter().all(|other| node.labels.get(&other.topology_key).is_some())
                && (!rule.honor_affinity || self.is_selected(node))
                && (!rule.honor_taints || self.untolerated(node, true) == 0);
            node.labels.get(&rule.topology_key).filter(|_| takes_part).cloned()
        };
        let mut counts: BTreeMap<Name, i64> =
            self.nodes.iter().filter_map(|(_, node)| Some((domain(node)?, 0))).collect();
        for name in
            placed.iter().filter(|other| self.is_counted(rule, other, stage)).filter_map(|other| domain(other.node))
        {
            *counts.get_mut(&name).unwrap() += 1;
        }
        counts
    }

    /// kube-scheduler's own formula, or with `gate` the gate's.
    fn breaks_skew(&self, rule: &SpreadConstraint, node: &Node, placed: &[Placed<'_>], gate: bool) -> bool {
        let (group, here) = (self.constraints(true), node.labels.get(&rule.topology_key).unwrap());
        let bound = self.domain_counts(rule, &group, placed, Stage::NotTerminating);
        let mut floor = if gate { self.domain_counts(rule, &group, placed, Stage::Created) } else { bound.clone() };
        floor.retain(|domain, _| !gate || domain != here);
        let lowest = if bound.len() < rule.min_domains as usize { Some(0) } else { floor.values().copied().min() };
        let itself = i64::from(selects(&rule.selector, &[], &self.pod.labels, &self.pod.labels));
        lowest.is_some_and(|lowest| bound.get(here).unwrap_or(&0) + itself - lowest > rule.max_skew.into())
    }

    fn shortages(&self, id: NodeId, node: &Node, here: &[&Placed<'_>]) -> Vec<Refusal> {
        let amounts = |resources: &Resources| {
            let basic = [(Name::from(CPU), resources.size.millicores), (MEMORY.into(), resources.size.bytes)];
            basic.into_iter().chain(resources.others.clone()).collect::<BTreeMap<_, _>>()
        };
        let mut refusals = Vec::from_iter((here.len() as i64 >= node.pod_slots).then_some(Refusal::TooManyPods));
        for (name, wanted) in amounts(&self.requests.amounts) {
            let used: i64 =
                here.iter().map(|other| amounts(&other.requests.amounts).get(&name).copied().unwrap_or(0)).sum();
            let is_short = wanted > 0 && wanted + used > amounts(&node.allocatable).get(&name).copied().unwrap_or(0);
            if (is_short || self.lacks_devices(node, here, &name)) && !self.cluster.nodes.states[id].is_virtual {
                refusals.push(Refusal::Insufficient(name));
            }
        }
        refusals
    }

    fn lacks_devices(&self, node: &Node, here: &[&Placed<'_>], name: &str) -> bool {
        let names = &self.cluster.nodes.resource_names;
        let Some((resource, size)) = names.find(name).and_then(|at| Some((at, names.device_size(at)?))) else {
            return false;
        };
        let mut free = vec![size; (node.allocatable.get(name) / size) as usize];
        let held = here.iter().filter_map(|other| other.devices).flatten();
        held.filter(|part| part.resource == resource).for_each(|part| free[part.device] -= part.amount);
        let mut take = |mut wanted: i64| {
            while wanted > 0 {
                let amount = wanted.min(size);
                let Some(fullest) = free.iter_mut().filter(|free| **free >= amount).min() else { return false };
                *fullest -= amount;
                wanted -= amount;
            }
            true
        };
        let mut nominated = here.iter().filter(|other| other.devices.is_none());
        let wanted = self.requests.amounts.get(name);
        wanted > 0 && !(nominated.all(|other| take(other.requests.amounts.get(name))) && take(wanted))
    }

    fn affinity_refusal(&self, node: &Node, placed: &[Placed<'_>]) -> Option<Refusal> {
        let terms = &self.pod.affinity.required;
        let is_peer = |pod: &PodRules| terms.iter().all(|term| self.term_matches(term, self.pod, pod));
        let peers = || placed.iter().filter(|other| is_peer(other.pod));
        let has_key = |node: &Node, term: &AffinityTerm| node.labels.get(&term.topology_key).is_some();
        let is_first = is_peer(self.pod) && !peers().any(|peer| terms.iter().any(|term| has_key(peer.node, term)));
        let is_met = |term| {
            has_key(node, term) && (is_first || peers().any(|peer| same_domain(peer.node, node, &term.topology_key)))
        };
        let repels = |carrier: &PodRules, pod: &PodRules, other: &Node| {
            let mut terms = carrier.anti_affinity.required.iter();
            terms.any(|term| self.term_matches(term, carrier, pod) && same_domain(other, node, &term.topology_key))
        };
        let is_skipped = terms.is_empty()
            && self.pod.anti_affinity.required.is_empty()
            && !self.placed.iter().any(|other| {
                let mut terms = other.pod.anti_affinity.required.iter();
                terms.any(|term| has_key(other.node, term) && self.term_matches(term, other.pod, self.pod))
            });
        if is_skipped {
            None
        } else if !terms.iter().all(is_met) {
            Some(Refusal::PodAffinity)
        } else if placed.iter().any(|other| repels(self.pod, other.pod, other.node)) {
            Some(Refusal::PodAntiAffinity)
        } else {
            placed.iter().any(|other| repels(other.pod, self.pod, other.node)).then_some(Refusal::ExistingAntiAffinity)
        }
    }

    fn volume_refusals(&self, node: &Node, here: &[&Placed<'_>], placed: &[Placed<'_>]) -> Vec<Refusal> {
        let own = &self.class.mounts;
        let clashes = |a: &Disk| {
            here.iter().flat_map(|other| &other.pod.disks).any(|b| a.id == b.id && !(a.is_shareable && b.is_shareable))
        };
        let holds_claim = |other: &Placed<'_>| {
            other.pod.namespace == self.pod.namespace
                && other.mounts.exclusive.iter().any(|claim| own.exclusive.contains(claim))
        };
        let is_exceeded = |(driver, limit): &(Name, u32)| {
            let count = |pods: &mut dyn Iterator<Item = (&PodRules, &Mounts)>| {
                let all =
                    pods.flat_map(|(pod, mounts)| mounts.attachments.iter().map(|volume| (&pod.namespace, volume)));
                let of_driver = all.filter(|(_, volume)| volume.driver == *driver).enumerate();
                of_driver
                    .map(|(at, (namespace, volume))| (namespace, volume.claim.clone().ok_or(at)))
                    .collect::<BTreeSet<_>>()
                    .len()
            };
            let others = || here.iter().map(|other| (other.pod, other.mounts));
            let (before, after) = (count(&mut others()), count(&mut others().chain([(self.pod, own)])));
            after > before && after > *limit as usize
        };
        let early = [
            (self.pod.disks.iter().any(clashes), Refusal::DiskInUse),
            (placed.iter().any(holds_claim), Refusal::ClaimInUse),
            (node.attach_limits.iter().any(is_exceeded), Refusal::TooManyVolumes),
        ];
        if let Some((_, refusal)) = early.into_iter().find(|(fails, _)| *fails) {
            return vec![refusal];
        }
        let mut affinities = own.bound.iter().filter_map(|reach| reach.node_affinity.as_ref());
        let is_out_of_reach = affinities.any(|terms| !terms.iter().any(|term| term.matches(node)));
        let unbindable = (!node.can_bind(&own.waiting)).then_some(Refusal::VolumeBinding);
        is_out_of_reach.then_some(Refusal::VolumeAffinity).into_iter().chain(unbindable).collect()
    }

    fn open_unit(&self, id: NodeId, placed: &[Placed<'_>], only: Option<usize>) -> bool {
        let Some(policy) = self.cluster.policy_of(self.probe.class) else { return true };
        let holds = |unit: &PolicyUnit, node: &Node| {
            node.is_virtual == unit.elastic && Selector::from_labels(&unit.node_selector).matches(&node.labels)
        };
        let selector = Some(policy.selector.clone());
        let within = |unit: &PolicyUnit, pods: &[Placed<'_>], keys: &[Name]| -> Vec<(Stage, Resources)> {
            let is_member = |other: &&Placed<'_>| {
                other.pod.namespace == policy.namespace
                    && selects(&selector, keys, &self.pod.labels, &other.pod.labels)
                    && holds(unit, other.node)
            };
            pods.iter().filter(is_member).map(|other| (other.stage, other.requests.amounts.clone())).collect()
        };
        let counted = |unit: &PolicyUnit, pods: &[Placed<'_>]| {
            let mut members = within(unit, pods, &policy.match_label_keys);
            members.retain(|(stage, _)| policy.counts_terminating || *stage > Stage::OnNode);
            members
        };
        let is_below_max =
            |unit: &PolicyUnit, pods| unit.max.is_none_or(|max| counted(unit, pods).len() < max as usize);
        // Only `max` takes notice of pods that are supposed added or taken off.
        let fits = |unit: &PolicyUnit| {
            let used = |name| counted(unit, &self.placed).iter().map(|(_, amounts)| amounts.get(name)).sum::<i64>();
            unit.max_resources.iter().all(|(name, most)| used(name) + self.requests.amounts.get(name) <= *most)
        };
        let keeps_waiting = |unit: &PolicyUnit| match policy.wait {
            PolicyWait::Never => false,
            PolicyWait::Timeout(_) if self.class.has_timed_out => false,
            PolicyWait::Timeout(_) if !unit.has_cap() => unit.awaits_nodes,
            PolicyWait::Timeout(_) | PolicyWait::BelowCap => {
                unit.has_cap() && is_below_max(unit, &self.placed) && fits(unit)
            }
            PolicyWait::WhileTerminating => within(unit, &self.placed, &[]).iter().any(|pod| pod.0 == Stage::OnNode),
        };
        policy.units.iter().enumerate().filter(|(at, _)| only.is_none_or(|only| only == *at)).any(|(at, unit)| {
            holds(unit, &self.cluster.nodes.states[id].spec)
                && is_below_max(unit, placed)
                && fits(unit)
                && !policy.units[..at].iter().any(keeps_waiting)
        })
    }

    fn refusals_among(&self, id: NodeId, placed: &[Placed<'_>], unit: Option<usize>) -> Vec<Refusal> {
        let node = &*self.cluster.nodes.states[id].spec;
        let here: Vec<&Placed<'_>> = placed.iter().filter(|other| other.node.name == node.name).collect();
        let cordon = Taint::without_value(UNSCHEDULABLE_TAINT, Effect::NoSchedule);
        let clashes = |a: &HostPort| {
            here.iter().flat_map(|other| &other.pod.host_ports).any(|b| {
                (a.port, &a.protocol) == (b.port, &b.protocol) && (a.ip.is_none() || b.ip.is_none() || a.ip == b.ip)
            })
        };
        let early = [
            (self.probe.pinned.is_some_and(|pinned| pinned != id), Refusal::NotNamed),
            (node.unschedulable && !cordon.is_tolerated_by(&self.tolerations), Refusal::Unschedulable),
            (self.untolerated(node, true) > 0, Refusal::Taint),
            (!self.is_selected(node), Refusal::NodeAffinity),
            (self.pod.host_ports.iter().any(clashes), Refusal::Ports),
        ];
        if let Some((_, refusal)) = early.into_iter().find(|(fails, _)| *fails) {
            return vec![refusal];
        }
        let shortages = self.shortages(id, node, &here);
        if !shortages.is_empty() {
            return shortages;
        }
        let of_volumes = self.volume_refusals(node, &here, placed);
        if !of_volumes.is_empty() {
            return of_volumes;
        }
        let hard = self.constraints(true);
        let spread = |rule: &SpreadConstraint| match node.labels.get(&rule.topology_key) {
            None => Some(Refusal::SpreadLabel),
            Some(_) => self.breaks_skew(rule, node, placed, false).then_some(Refusal::Spread),
        };
        let is_gated = |rule: &SpreadConstraint| {
            self.mode == SpreadMode::Strict
                && &*rule.topology_key == ZONE_LABEL
                && self.breaks_skew(rule, node, placed, true)
        };
        let refusal = hard
            .iter()
            .find_map(spread)
            .or_else(|| self.affinity_refusal(node, placed))
            .or_else(|| (!self.open_unit(id, placed, unit)).then_some(Refusal::Policy))
            .or_else(|| node.is_sold_out.then_some(Refusal::NoStock))
            .or_else(|| hard.iter().any(is_gated).then_some(Refusal::Gate));
        Vec::from_iter(refusal)
    }

    /// With the pods nominated to the node, then without. Empty if the node is feasible.
    fn refusals_in(&self, id: NodeId, unit: Option<usize>, without_lesser_pods: bool) -> [Vec<Refusal>; 2] {
        let state = &self.cluster.nodes.states[id];
        let mut placed = self.placed.clone();
        placed.retain(|other| {
            !(without_lesser_pods && other.node.name == state.spec.name && other.pod.priority < self.pod.priority)
        });
        let alone = self.refusals_among(id, &placed, unit);
        let before = placed.len();
        for nominee in state.nominees.iter().filter(|nominee| nominee.pod != self.probe.pod) {
            let (pod, requests) =
                (&*self.cluster.classes.key(nominee.class).rules, self.cluster.shape(nominee.shape).requests);
            placed.extend((pod.priority >= self.pod.priority).then_some(Placed {
                pod,
                mounts: &self.cluster.classes.key(nominee.class).mounts,
                requests,
                node: &state.spec,
                stage: Stage::NotTerminating,
                devices: None,
            }));
        }
        [if placed.len() > before { self.refusals_among(id, &placed, unit) } else { Vec::new() }, alone]
    }

    fn is_feasible(&self, id: NodeId, unit: Option<usize>) -> bool {
        self.class.mounts.fault.is_none() && self.refusals_in(id, unit, false).concat().is_empty()
    }

    pub fn fits_somewhere(&self) -> bool {
        self.nodes.iter().any(|&(id, _)| self.is_feasible(id, None))
    }

    pub fn is_gated(&self) -> bool {
        let only_gate = |id| self.refusals_in(id, None, false).concat().iter().all(|refusal| *refusal == Refusal::Gate);
        self.class.mounts.fault.is_none() && !self.fits_somewhere() && self.nodes.iter().any(|&(id, _)| only_gate(id))
    }

    /// Whether it would fit on a node that is short of cpu, with every lesser pod taken off.
    pub fn could_preempt_for_cpu(&self) -> bool {
        let is_short = |id| self.refusals_in(id, None, false)[1].contains(&Refusal::Insufficient(CPU.into()));
        self.class.mounts.fault.is_none()
            && self.nodes.iter().any(|&(id, _)| is_short(id) && self.refusals_in(id, None, true).concat().is_empty())
    }

    pub fn message(&self) -> String {
        if let Some(fault) = self.class.mounts.fault.clone() {
            return super::refusal::Blocked::Claim(fault).message(self.nodes.len());
        }
        let first = |[crowded, alone]: [Vec<Refusal>; 2]| if crowded.is_empty() { alone } else { crowded };
        let refusals = self.nodes.iter().flat_map(|&(id, _)| first(self.refusals_in(id, None, false)));
        super::refusal::no_fit_message(self.nodes.len(), refusals.map(|refusal| (refusal, 1)))
    }

    /// The nodes with the highest total in the order found, and where the next search starts.
    pub fn best(&self, start: usize) -> (Vec<NodeId>, usize) {
        let count = self.nodes.len();
        if let Some(node) = self.probe.nominated.filter(|&node| self.is_feasible(node, None)) {
            return (vec![node], start);
        }
        let percentage = match self.profile.percentage_of_nodes {
            0 => (50 - count as i64 / 125).max(5) as usize,
            percentage => percentage as usize,
        };
        let wanted = if count < 100 { count } else { (count * percentage / 100).max(100) };
        for unit in 0..self.cluster.policy_of(self.probe.class).map_or(1, |policy| policy.units.len()) {
            let visits = (0..count).map(|step| (step, self.nodes[(start + step) % count]));
            let mut found: Vec<_> =
                visits.filter(|(_, (id, _))| self.is_feasible(*id, Some(unit))).take(wanted + 1).collect();
            let visited = if found.len() > wanted { found.pop().unwrap().0 } else { count };
            let totals = self.totals(&found.iter().map(|(_, (_, node))| *node).collect::<Vec<_>>());
            if let Some(top) = totals.iter().max() {
                let best = found.iter().zip(&totals).filter(|(_, total)| *total == top).map(|((_, (id, _)), _)| *id);
                return (best.collect(), (start + if self.probe.pinned.is_some() { 1 } else { visited }) % count);
            }
        }
        (Vec::new(), start)
    }

    fn totals(&self, nodes: &[&Node]) -> Vec<i64> {
        let each = |score: &dyn Fn(&Node) -> i64| nodes.iter().map(|node| score(node)).collect::<Vec<_>>();
        let preference = |node: &Node| {
            self.pod
                .node_affinity
                .preferred
                .iter()
                .filter(|(_, term)| term.matches(node))
                .map(|(weight, _)| weight)
                .sum()
        };
        let mut totals = vec![0; nodes.len()];
        for &(plugin, weight) in &self.profile.scores {
            let scores =
                match plugin {
                    Plugin::TaintToleration => scaled_to_highest(each(&|node| self.untolerated(node, false)))
                        .iter()
                        .map(|score| 100 - score)
                        .collect(),
                    Plugin::NodeAffinity => scaled_to_highest(each(&preference)),
                    Plugin::NodeResourcesFit => each(&|node| self.fit_score(node)),
                    Plugin::NodeResourcesBalancedAllocation => each(&|node| self.balance_score(node)),
                    Plugin::ImageLocality => each(&|node| self.image_score(node)),
                    Plugin::PodTopologySpread => self.spread_scores(nodes),
                    _ => {
                        let sums = each(&|node| self.affinity_sum(node));
                        let (low, high) = (sums.iter().min().unwrap_or(&0), sums.iter().max().unwrap_or(&0));
                        sums.iter()
                            .map(|sum| {
                                if low == high {
                                    0
                                } else {
                                    (100.0 * ((sum - low) as f64 / (high - low) as f64)) as i64
                                }
                            })
                            .collect()
                    }
                };
            totals.iter_mut().zip(scores).for_each(|(total, score)| *total += weight * score);
        }
        totals
    }

    /// (requested, allocatable) for cpu and memory, with the pod added.
    fn usage(&self, node: &Node, size: fn(&Requests) -> Size) -> [(i64, i64); 2] {
        let here = self.placed.iter().filter(|other| other.node.name == node.name);
        let sum = here.fold(size(self.requests), |sum, other| sum.plus(size(other.requests)));
        [(sum.millicores, node.allocatable.size.millicores), (sum.bytes, node.allocatable.size.bytes)]
    }

    fn fit_score(&self, node: &Node) -> i64 {
        let scores = self.usage(node, |requests| requests.scored_resident).map(|(requested, has)| {
            let part = if self.profile.fit.strategy == Strategy::MostAllocated {
                requested.min(has)
            } else {
                (has - requested).max(0)
            };
            (i128::from(part) * 100 / i128::from(has)) as i64
        });
        let (cpu, memory) = (self.profile.fit.weights[0].1, self.profile.fit.weights[1].1);
        (scores[0] * cpu + scores[1] * memory) / (cpu + memory)
    }

    fn balance_score(&self, node: &Node) -> i64 {
        let [cpu, memory] = self
            .usage(node, |requests| requests.amounts.size)
            .map(|(requested, has)| (requested as f64 / has as f64).min(1.0));
        if self.requests.amounts.size == Size::default() {
            0
        } else {
            ((1.0 - (cpu - memory).abs() / 2.0) * 100.0) as i64
        }
    }

    fn image_score(&self, node: &Node) -> i64 {
        let size =
            |node: &Node, image: &Name| node.images.iter().find(|(name, _)| name == image).map(|(_, size)| *size);
        let share = |image| {
            self.nodes.iter().filter(|(_, other)| size(other, image).is_some()).count() as f64 / self.nodes.len() as f64
        };
        let sum: i64 =
            self.pod.images.iter().filter_map(|image| Some((size(node, image)? as f64 * share(image)) as i64)).sum();
        let (least, most) = (23 << 20, (1000 << 20) * self.pod.images.len() as i64);
        100 * (sum.clamp(least, most) - least) / (most - least)
    }

    fn spread_scores(&self, nodes: &[&Node]) -> Vec<i64> {
        let soft = self.constraints(false);
        let group = if self.pod.spread.is_empty() { &[] } else { &soft[..] };
        let is_scored =
            |node: &Node| !soft.is_empty() && group.iter().all(|rule| node.labels.get(&rule.topology_key).is_some());
        let mut sums = vec![0.0; nodes.len()];
        for rule in &soft {
            let (counts, by_host) = (
                self.domain_counts(rule, group, &self.placed, Stage::NotTerminating),
                &*rule.topology_key == HOSTNAME_LABEL,
            );
            let scored = nodes.iter().filter(|node| is_scored(node));
            let domains: BTreeSet<_> = scored
                .map(|node| if by_host { Some(&node.name) } else { node.labels.get(&rule.topology_key) })
                .collect();
            for (sum, node) in sums.iter_mut().zip(nodes) {
                let Some(domain) = node.labels.get(&rule.topology_key) else { continue };
                let own = || {
                    self.placed
                        .iter()
                        .filter(|other| {
                            other.node.name == node.name && self.is_counted(rule, other, Stage::NotTerminating)
                        })
                        .count() as i64
                };
                let count = if by_host { own() } else { counts.get(domain).copied().unwrap_or(0) };
                *sum += count as f64 * libm::log(domains.len() as f64 + 2.0) + f64::from(rule.max_skew - 1);
            }
        }
        let sums: Vec<Option<i64>> =
            sums.iter().zip(nodes).map(|(sum, node): (&f64, _)| is_scored(node).then(|| sum.round() as i64)).collect();
        let (low, high) = (*sums.iter().flatten().min().unwrap_or(&0), *sums.iter().flatten().max().unwrap_or(&0));
        sums.iter()
            .map(|sum| sum.map_or(0, |sum| if high == 0 { 100 } else { 100 * (high + low - sum) / high }))
            .collect()
    }

    fn affinity_sum(&self, node: &Node) -> i64 {
        let mut sum = 0;
        for other in &self.placed {
            for (carrier, pod, required_weight) in
                [(self.pod, other.pod, 0), (other.pod, self.pod, self.profile.hard_pod_affinity_weight)]
            {
                let terms = (carrier.affinity.preferred.iter().map(|(weight, term)| (*weight, term)))
                    .chain(carrier.anti_affinity.preferred.iter().map(|(weight, term)| (-weight, term)))
                    .chain(carrier.affinity.required.iter().map(|term| (required_weight, term)));
                let matching = terms.filter(|(_, term)| {
                    same_domain(other.node, node, &term.topology_key) && self.term_matches(term, carrier, pod)
                });
                sum += matching.map(|(weight, _)| weight).sum::<i64>();
            }
        }
        sum
    }
}
