//! From what refuses a pod, the changes that are worth trying next.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::change::{Change, SpreadChange, terms_like};
use super::fleet::{Fleet, Standing, is_condition};
use super::search::{Scope, Search};
use crate::model::{
    CPU, HOSTNAME_LABEL, LIMITED, MEMORY, NODE_NAME_FIELD, Name, Node, NodeTerm, Operator, PodRules, Requests,
    Requirement, Selector, SpreadConstraint, is_zone_key,
};
use crate::scheduler::cluster::mounts::Mounts;
use crate::scheduler::ids::{NodeId, grown};
use crate::scheduler::{Obstacle, Probe, Rule};
use crate::sim::store::Store;

/// Of steps that differ only in their subjects, as with a taint for each team.
const MOST_ALIKE: usize = 3;
const MODELS_TRIED: usize = 3;
const ZONES_TRIED: usize = 12;

#[derive(Debug, Clone)]
pub struct Step {
    pub changes: Vec<Change>,
    /// How many more it is expected to need.
    pub missing: usize,
}

impl Step {
    pub fn rank(&self) -> (usize, u32) {
        (self.changes.len() + self.missing, self.changes.iter().map(Change::gravity).sum())
    }
}

/// A node's obstacles by their index, each with its gap.
type Refusals = SmallVec<[(usize, i64); 4]>;

/// A pod that fits nowhere, after the changes `made`.
pub struct Impasse<'a> {
    store: &'a Store,
    fleet: &'a Fleet,
    made: &'a [Change],
    obstacles: &'a [Obstacle],
    by_node: Vec<Refusals>,
    pod: &'a PodRules,
    mounts: &'a Mounts,
    requests: &'a Requests,
    is_tied: bool,
    is_gentle: bool,
}

impl<'a> Impasse<'a> {
    pub fn new(
        search: &Search<'a>,
        scope: Scope,
        probe: Probe,
        made: &'a [Change],
        obstacles: &'a [Obstacle],
        store: &'a Store,
    ) -> Impasse<'a> {
        let mut by_node = vec![Refusals::new(); store.cluster().nodes.states.peak()];
        for (index, obstacle) in obstacles.iter().enumerate() {
            obstacle.nodes.iter().for_each(|&(node, gap)| grown(&mut by_node, node.index()).push((index, gap)));
        }
        let (class, requests) = (store.cluster().classes.key(probe.class), store.cluster().shape(probe.shape).requests);
        let (fleet, is_tied, is_gentle) = (search.fleet, search.case.is_tied, scope.is_gentle);
        Impasse {
            store,
            fleet,
            made,
            obstacles,
            by_node,
            pod: &class.rules,
            mounts: &class.mounts,
            requests,
            is_tied,
            is_gentle,
        }
    }

    fn refusals(&self, node: NodeId) -> impl Iterator<Item = (&'a Rule, i64)> + Clone {
        self.by_node[node.index()].iter().map(|&(index, gap)| (&self.obstacles[index].rule, gap))
    }

    /// Towards each set of these nodes that the same rules refuse, by way of the one that is nearest to fitting.
    pub fn steps(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<Step> {
        let mut nearest = IndexMap::<SmallVec<[usize; 4]>, (f64, NodeId), FxBuildHasher>::default();
        for (node, distance) in nodes.filter_map(|node| Some((node, self.distance(node)?))) {
            let rules = self.by_node[node.index()].iter().map(|(index, _)| *index).collect();
            let known = nearest.entry(rules).or_insert((distance, node));
            if distance < known.0 {
                *known = (distance, node);
            }
        }
        let mut steps: Vec<Step> = nearest.values().flat_map(|&(_, node)| self.steps_to(node)).flatten().collect();
        steps.retain(|step| !(self.is_gentle && step.changes.iter().any(Change::is_drastic)));
        steps.sort_by_key(Step::rank);
        let mut alike = IndexMap::<Vec<&str>, usize, FxBuildHasher>::default();
        steps.retain(|step| {
            let count = alike.entry(step.changes.iter().map(Change::kind).collect()).or_default();
            *count += 1;
            *count <= MOST_ALIKE
        });
        steps
    }

    /// `None` if it has none at all of something that the pod asks for, or if nothing is known against it.
    fn distance(&self, node: NodeId) -> Option<f64> {
        let part = |(rule, gap): (&Rule, i64)| match rule {
            Rule::Resource(resource) => {
                let wanted = self.requests.amounts.get(resource);
                (gap < wanted).then(|| gap as f64 / wanted as f64)
            }
            Rule::NodeAffinity(terms) if terms.len() > 1 => {
                nearest_term(terms, self.store.node_spec(node)).map(|(_, unmet)| unmet.len() as f64)
            }
            _ => Some(gap as f64),
        };
        self.refusals(node).map(part).sum::<Option<f64>>().filter(|distance| *distance > 0.0)
    }

    /// Amounts come last, since every other change can alter which nodes count and how far off they are.
    fn steps_to(&self, node: NodeId) -> Option<Vec<Step>> {
        let (mut outright, mut amounts, mut choices) = (Vec::new(), Vec::new(), Vec::new());
        for (rule, gap) in self.refusals(node) {
            match rule {
                Rule::Resource(resource) => amounts.push(self.lower_request(resource, gap)?),
                Rule::Spread(key) | Rule::Gate(key) => {
                    let constraint = self.constraint(key)?;
                    let skew = u32::try_from(i64::from(constraint.max_skew) + gap).ok()?;
                    amounts.push(Change::Spread(key.clone(), SpreadChange::MaxSkew(skew)));
                    choices.extend(other_domains(constraint).map(|change| Change::Spread(key.clone(), change)));
                }
                Rule::PodAffinity => {}
                rule => outright.extend(self.remedy(rule, self.store.node_spec(node))?),
            }
        }
        let step = |changes: &[Change], missing| Step { changes: with(self.made, changes), missing };
        if self.refusals(node).any(|(rule, _)| *rule == Rule::PodAffinity) {
            // A peer has to match all the terms, so any one may be to blame.
            let without = |term: &_| [&outright[..], &[Change::PreferTogether(Clone::clone(term))]].concat();
            return Some(self.pod.affinity.required.iter().map(|term| step(&without(term), amounts.len())).collect());
        }
        if !outright.is_empty() {
            return Some(vec![step(&outright, amounts.len())]);
        }
        let instead = choices.into_iter().map(|choice| step(&[choice], amounts.len() - 1));
        Some(instead.chain([step(&amounts, 0)]).collect())
    }

    /// `None` for a default of the scheduler's profile, which is not the pod's to change.
    fn constraint(&self, key: &Name) -> Option<&'a SpreadConstraint> {
        self.pod.spread.iter().find(|constraint| constraint.hard && constraint.topology_key == *key)
    }

    /// `None` if a LimitRange would refuse so little.
    fn lower_request(&self, resource: &Name, gap: i64) -> Option<Change> {
        let from = self.requests.amounts.get(resource);
        let (to, mut limit) = (from - gap, None);
        let own_limit = LIMITED.iter().zip(self.requests.declared.limits.as_deref().unwrap_or(&[0; 3]));
        let own_limit = own_limit.filter(|(name, _)| **name == &**resource).map(|(_, limit)| *limit).sum();
        for range in &*self.store.scenario().request_ranges {
            if (&range.namespace, &range.resource) == (&self.pod.namespace, resource) {
                let shares = if range.is_per_container { self.pod.images.len() as i64 } else { 1 };
                if to < range.least.saturating_mul(shares) {
                    return None;
                }
                limit = limit.into_iter().chain(range.most_limit_for(to).filter(|most| *most < own_limit)).min();
            }
        }
        Some(Change::LowerRequest { resource: resource.clone(), from, to, limit })
    }

    fn remedy(&self, rule: &Rule, node: &Node) -> Option<Vec<Change>> {
        let change = match rule {
            Rule::Cordon => Change::Uncordon(node.name.clone()),
            Rule::Taint(taint) if !is_condition(taint) => Change::Tolerate(taint.clone()),
            Rule::Selector(key, value) => Change::DropSelector(key.clone(), value.clone()),
            Rule::NodeAffinity(terms) => {
                let (term, unmet) = nearest_term(terms, node)?;
                return unmet.into_iter().map(|requirement| self.loosen(term, requirement, node)).collect();
            }
            // With `hostNetwork` too, where the container has to listen elsewhere.
            Rule::Port(port, protocol) => Change::DropPort(*port, protocol.clone()),
            Rule::SpreadLabel(key) => {
                // The API server takes only one soft constraint for a key.
                let is_taken = self.pod.spread.iter().any(|it| !it.hard && it.topology_key == *key);
                self.constraint(key).filter(|_| !is_taken)?;
                Change::Spread(key.clone(), SpreadChange::ScheduleAnyway)
            }
            Rule::AntiAffinity(term) | Rule::OthersAntiAffinity(term) => Change::PreferApart {
                term: term.clone(),
                in_pod: terms_like(term, self.pod).next().is_some(),
                in_others: self
                    .obstacles
                    .iter()
                    .any(|it| matches!(&it.rule, Rule::OthersAntiAffinity(it) if it == term)),
            },
            _ => return None,
        };
        Some(vec![change])
    }

    fn loosen(&self, term: usize, requirement: Requirement, node: &Node) -> Option<Change> {
        if self.is_tied && &*requirement.key == NODE_NAME_FIELD {
            return None;
        }
        // Naming one more host would only tie the pod down again.
        let further = |it: &Requirement| {
            let takes_more = matches!(it.operator, Operator::In(_)) && &*it.key != HOSTNAME_LABEL;
            node.labels.get(&it.key).filter(|_| takes_more).cloned()
        };
        let all = self.pod.node_affinity.required.as_ref()?.get(term)?.requirements();
        let is_dropped = |it: &Requirement| further(it).is_none() && !NodeTerm::of([it.clone()]).matches(node);
        let is_last = all.last() == Some(&requirement) && all.iter().all(is_dropped);
        Some(Change::LoosenAffinity { term, value: further(&requirement), requirement, is_last })
    }

    /// Copies of the smallest nodes that would leave the least to mend, then of the best model in other zones.
    pub fn steps_to_a_new_node(&self) -> Vec<Step> {
        let nodes = self.store.cluster().nodes.existing().filter(|_| !self.is_tied);
        let mut models: Vec<Model> = nodes.filter_map(|(id, node)| self.model(id, &node.spec)).collect();
        let add = |model: &Model, zone: Option<&Name>, missing| {
            let is_moved = zone != model.node.zone();
            let is_first = zone.is_some_and(|zone| !self.fleet.zones.contains(zone));
            let change = Change::AddNode { like: model.node.name.clone(), zone: zone.cloned(), is_moved, is_first };
            let is_down = zone.is_some_and(|zone| self.store.zone_is_down(zone));
            (!is_down).then(|| Step { changes: with(self.made, &[change]), missing })
        };
        let best = models.iter().filter(|model| model.node.zone().is_some()).min_by_key(|it| (it.anywhere, it.order));
        let zones = self.zones();
        let moved: Vec<Step> = (best.iter())
            .flat_map(|&best| {
                zones.iter().filter(|&&zone| Some(zone) != best.node.zone()).map(move |zone| (best, zone))
            })
            .filter_map(|(best, zone)| add(best, Some(zone), best.anywhere))
            .take(ZONES_TRIED)
            .collect();
        models.sort_by_key(|model| (model.anywhere + model.in_zone, model.order));
        let mut seen = BTreeSet::new();
        let distinct = models.iter().filter(|model| seen.insert((model.node.zone(), model.order)));
        let in_place = distinct.filter_map(|model| add(model, model.node.zone(), model.anywhere + model.in_zone));
        in_place.take(MODELS_TRIED).chain(moved).collect()
    }

    /// `None` if a copy would have none at all of something that the pod asks for, or is out of scope.
    fn model(&self, id: NodeId, node: &'a Node) -> Option<Model<'a>> {
        let member = self.fleet.member(id);
        let (room, mut anywhere, mut in_zone, mut lack) = (member.room_when_new?, 0, 0, 0);
        for (rule, _) in self.refusals(id) {
            match rule {
                Rule::Cordon | Rule::PodSlots | Rule::Port(..) | Rule::Disk(_) | Rule::AttachLimit => {}
                Rule::Taint(taint) if is_condition(taint) => {}
                Rule::Resource(resource) => {
                    let free = match &**resource {
                        CPU => room.millicores,
                        MEMORY => room.bytes,
                        other => node.allocatable.get(other),
                    };
                    let short = self.requests.amounts.get(resource) - Some(free).filter(|free| *free > 0)?;
                    (anywhere, lack) = (anywhere + usize::from(short > 0), short.max(0).saturating_add(lack));
                }
                Rule::Spread(key) | Rule::Gate(key) if &**key == HOSTNAME_LABEL => {}
                Rule::AntiAffinity(term) | Rule::OthersAntiAffinity(term) if &*term.key == HOSTNAME_LABEL => {}
                rule if depends_on_zone(rule) => in_zone += 1,
                Rule::Selector(..) | Rule::NodeAffinity(_) if self.is_gentle => return None,
                _ => anywhere += 1,
            }
        }
        Some(Model { node, anywhere, in_zone, order: (lack, member.standing, room.millicores, room.bytes) })
    }

    /// Those that the pod or its volumes name, then the cluster's.
    fn zones(&self) -> Vec<&'a Name> {
        let of_volumes = self.mounts.bound.iter().map(|reach| &reach.node_affinity);
        let of_claims = self.mounts.waiting.iter().map(|claim| &claim.provisioned_on);
        let terms = of_volumes.chain(of_claims).chain([&self.pod.node_affinity.required]).flatten().flatten();
        let listed = terms.flat_map(|term| &term.labels.0).filter_map(|requirement| match &requirement.operator {
            Operator::In(values) => Some((&requirement.key, &values[..])),
            _ => None,
        });
        let labels =
            self.mounts.bound.iter().flat_map(|reach| &reach.zone_labels).map(|(key, values)| (key, &values[..]));
        let selected = self.pod.node_selector.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
        let named = listed.chain(labels).chain(selected).filter(|(key, _)| key.ends_with("zone"));
        let mut seen = BTreeSet::new();
        named.flat_map(|(_, values)| values).chain(&self.fleet.zones).filter(|zone| seen.insert(*zone)).collect()
    }
}

/// A node to copy, with the count of rules that would still refuse the pod there.
struct Model<'a> {
    node: &'a Node,
    anywhere: usize,
    in_zone: usize,
    order: (i64, Standing, i64, i64),
}

fn depends_on_zone(rule: &Rule) -> bool {
    match rule {
        Rule::Selector(key, _) | Rule::Spread(key) | Rule::Gate(key) => is_zone_key(key),
        Rule::AntiAffinity(term) | Rule::OthersAntiAffinity(term) => is_zone_key(&term.key),
        Rule::NodeAffinity(terms) => terms.iter().flat_map(|term| &term.labels.0).any(|it| is_zone_key(&it.key)),
        Rule::VolumeReach(_) | Rule::VolumeBinding | Rule::PodAffinity => true,
        _ => false,
    }
}

/// The changes to a constraint that alter which domains count.
fn other_domains(constraint: &SpreadConstraint) -> impl Iterator<Item = SpreadChange> {
    let changes = [
        (!constraint.honor_taints).then_some(SpreadChange::HonorTaints),
        (!constraint.honor_affinity).then_some(SpreadChange::HonorAffinity),
        (constraint.min_domains > 1).then_some(SpreadChange::NoMinDomains),
    ];
    changes.into_iter().flatten()
}

/// The term of which the node fails the fewest requirements, with those.
fn nearest_term(terms: &[NodeTerm], node: &Node) -> Option<(usize, Vec<Requirement>)> {
    let unmet = |term: &NodeTerm| {
        let by_label = term.labels.0.iter().filter(|it| !it.operator.accepts(node.labels.get(&it.key).map(|it| &**it)));
        let names = term.names.iter().filter(|operator| !operator.accepts(Some(&node.name))).cloned().collect();
        NodeTerm { labels: Selector(by_label.cloned().collect()), names }.requirements()
    };
    terms.iter().map(unmet).enumerate().filter(|(_, unmet)| !unmet.is_empty()).min_by_key(|(_, unmet)| unmet.len())
}

/// A second `maxSkew` for a constraint takes the place of the first.
fn with(made: &[Change], more: &[Change]) -> Vec<Change> {
    let mut changes = made.to_vec();
    for change in more {
        changes.retain(|old| old != change && !(matches!(old, Change::Spread(..)) && old.topic() == change.topic()));
        changes.push(change.clone());
    }
    changes
}
