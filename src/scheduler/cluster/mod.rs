//! The scheduler's picture of the cluster, and the counts that are kept up to date as it changes.

pub mod classes;
pub mod columns;
pub mod counters;
pub mod devices;
pub mod images;
pub mod matchers;
mod members;
pub mod mounts;
pub mod nodes;
pub mod order;
pub mod rules;
pub mod sets;
pub mod tally;
pub mod topology;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::classes::{Class, ClassSpec};
use self::columns::Columns;
use self::counters::{Counter, Scope};
use self::devices::Held;
use self::images::Images;
use self::matchers::{Matcher, Matchers};
use self::nodes::{Nodes, Nominee, Shape};
use self::rules::{NodeRule, RuleAnswers};
use self::sets::{PodSet, SetCounts, Stage};
use self::tally::Tally;
use self::topology::{Topology, TopologyKey};
use super::ids::*;
use crate::model::{Budget, Labels, Name, Node, Requests, ResourcePolicy, Selector, Service};

/// A pod on a node.
#[derive(Debug, Clone, Copy)]
pub struct Resident {
    pub pod: PodId,
    pub class: ClassId,
    pub shape: ShapeId,
    pub node: NodeId,
    pub stage: Stage,
    pub devices: HoldingId,
    /// In microseconds, and negative before time 0. Preemption spares the older pod.
    pub started: i64,
    /// It is terminating because it was preempted.
    pub preempted: bool,
    index_in_node: u32,
    index_in_class: u32,
}

/// What has happened that might let a waiting pod in. The caller empties it.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// Nodes that a pod or a nomination has left.
    pub freed: Vec<NodeId>,
    /// Nodes that were added, changed or removed.
    pub nodes: Vec<NodeId>,
    /// Tokens given to `Scheduler::watch`, whose counts have changed.
    pub woken: Vec<u32>,
    /// The rules themselves have changed for some pod.
    pub rules: bool,
}

/// Namespaced objects that select pods, to be found by name and by matcher.
#[derive(Debug, Clone)]
pub struct Selecting<T> {
    matcher_by_name: FxHashMap<(Name, Name), MatcherId>,
    by_matcher: Vec<Vec<(Name, T)>>,
    /// Rises with every change.
    pub version: usize,
}

impl<T> Default for Selecting<T> {
    fn default() -> Self {
        Selecting { matcher_by_name: FxHashMap::default(), by_matcher: Vec::new(), version: 0 }
    }
}

impl<T> Selecting<T> {
    /// Returns the matcher of the object that it replaces.
    pub fn insert(&mut self, namespace: &Name, name: &Name, matcher: MatcherId, object: T) -> Option<MatcherId> {
        self.version += 1;
        let old = self.matcher_by_name.insert((namespace.clone(), name.clone()), matcher);
        if let Some(old) = old {
            self.by_matcher[old.index()].retain(|(other, _)| other != name);
        }
        grown(&mut self.by_matcher, matcher.index()).push((name.clone(), object));
        old
    }

    pub fn selecting<'a>(&'a self, matchers: &'a Matchers, class: ClassId) -> impl Iterator<Item = &'a T> {
        let lists = matchers.matching(class).iter().filter_map(|matcher| self.by_matcher.get(matcher.index()));
        lists.flatten().map(|(_, object)| object)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub nodes: Nodes,
    pub columns: Columns,
    pub images: Images,
    pub residents: Slots<ResidentId, Resident>,
    /// How many pods are nominated to each node.
    pub nominations: Tally,
    pub classes: Interned<ClassId, ClassSpec, Class>,
    shapes: Interned<ShapeId, Requests, Vec<(usize, i64)>>,
    holdings: Interned<HoldingId, Vec<Held>, ()>,
    pub matchers: Matchers,
    pub services: Selecting<Arc<Service>>,
    policies: Selecting<Arc<ResourcePolicy>>,
    /// Each with the caller's index for it.
    pub budgets: Selecting<(usize, Arc<Budget>)>,
    pub rules: Interned<RuleId, NodeRule, RuleAnswers>,
    pub topologies: Interned<TopologyId, TopologyKey, Topology>,
    pub sets: Interned<SetId, PodSet, SetCounts>,
    sets_by_matcher: Vec<Vec<SetId>>,
    scopes: Interned<ScopeId, (TopologyId, RuleId), Scope>,
    pub counters: Interned<CounterId, (SetId, ScopeId), Counter>,
    /// Classes whose plans have to be made again.
    pub outdated_classes: Vec<ClassId>,
    pub plans_made: usize,
    pub changes: Changes,
    /// Changes are being tried out and will be undone, so they wake nobody.
    pub is_what_if: bool,
    /// Some shape asks for more than cpu and memory.
    pub has_other_requests: bool,
    /// Nodes say whether they are sold out.
    pub sees_stock: bool,
}

impl Cluster {
    pub fn add_node(&mut self, spec: Arc<Node>) -> NodeId {
        let id = self.nodes.add(spec, self.is_what_if);
        self.images.add(id, &self.nodes.states[id].spec);
        self.note_node_change(id);
        id
    }

    pub fn replace_node(&mut self, id: NodeId, spec: Arc<Node>) {
        let old = &self.nodes.states[id].spec;
        if old.images != spec.images {
            self.images.remove(id, old);
            self.images.add(id, &spec);
        }
        self.nodes.replace(id, spec);
        self.columns.update(&self.nodes, id);
        self.note_node_change(id);
    }

    /// For trying out the cluster without the node.
    pub fn set_hidden(&mut self, id: NodeId, hidden: bool) {
        self.nodes.set_hidden(id, hidden);
        self.nodes.stamp(id);
        self.columns.update(&self.nodes, id);
    }

    /// Its pods and nominations have to go first.
    pub fn remove_node(&mut self, id: NodeId) {
        self.images.remove(id, &self.nodes.states[id].spec);
        self.nodes.remove(id);
        self.note_node_change(id);
    }

    fn note_node_change(&mut self, id: NodeId) {
        self.nodes.stamp(id);
        if !self.is_what_if {
            self.changes.nodes.push(id);
        }
    }

    fn note_freed(&mut self, id: NodeId) {
        if !self.is_what_if {
            self.changes.freed.push(id);
        }
    }

    pub fn set_namespace(&mut self, name: &Name, labels: &Labels) {
        if self.matchers.set_namespace(name, labels) {
            self.recount();
        }
    }

    pub fn set_service(&mut self, service: &Arc<Service>) {
        let selector = (!service.selector.is_empty()).then(|| Selector::from_labels(&service.selector));
        let matcher = self.matchers.intern(Matcher::within(&service.namespace, selector));
        let old = self.services.insert(&service.namespace, &service.name, matcher, service.clone());
        self.outdate(matcher, old);
    }

    pub fn set_policy(&mut self, policy: &Arc<ResourcePolicy>) {
        let matcher = self.matchers.intern(Matcher::within(&policy.namespace, Some(policy.selector.clone())));
        let old = self.policies.insert(&policy.namespace, &policy.name, matcher, policy.clone());
        self.outdate(matcher, old);
    }

    #[inline]
    pub fn has_policies(&self) -> bool {
        self.policies.version > 0
    }

    /// Of several that select the class, the first by name. With none, the one that its annotation stands for.
    pub fn policy_of(&self, class: ClassId) -> Option<&ResourcePolicy> {
        let own = self.policies.selecting(&self.matchers, class).min_by_key(|policy| &policy.name);
        own.map(Arc::as_ref).or_else(|| self.classes.key(class).rules.eci.as_ref()?.burst.map(ResourcePolicy::of_burst))
    }

    fn outdate(&mut self, matcher: MatcherId, old: Option<MatcherId>) {
        for matcher in old.into_iter().chain([matcher]) {
            self.outdated_classes.extend(self.matchers.classes(matcher));
        }
    }

    pub fn class(&mut self, spec: ClassSpec) -> ClassId {
        let (id, new) = self.classes.intern(spec, |spec| Class { priority: spec.rules.priority, ..Class::default() });
        if new {
            self.matchers.add_class(&self.classes.key(id).rules);
            self.enrol_class(id);
        }
        id
    }

    /// In no order, and with those that a trial has put there.
    pub fn pods_on(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        self.nodes.states[node].residents.iter().map(|&id| self.residents[id].pod)
    }

    pub fn shape_of(&mut self, requests: &Requests) -> ShapeId {
        self.has_other_requests |= !requests.amounts.others.is_empty();
        self.shapes.intern(requests.clone(), |requests| self.nodes.resource_names.indexed(&requests.amounts)).0
    }

    pub fn shape(&self, id: ShapeId) -> Shape<'_> {
        let (requests, others) = self.shapes.entry(id);
        Shape { requests, others }
    }

    pub fn rule(&mut self, rule: NodeRule) -> RuleId {
        self.rules.intern(rule, |_| RuleAnswers::default()).0
    }

    /// Brings the visiting order, and what every attempt reads in that order, up to date.
    pub fn arrange(&mut self) {
        self.nodes.order.arrange();
        self.columns.align(&self.nodes);
        self.nominations.align(&self.nodes.order);
    }

    pub fn sync_rule(&mut self, id: RuleId) {
        self.arrange();
        let (rule, answers) = self.rules.entry_mut(id);
        answers.sync(rule, &self.nodes);
    }

    pub fn bind(&mut self, pod: Nominee, node: NodeId, stage: Stage, started: i64, devices: HoldingId) -> ResidentId {
        let Nominee { pod, class, shape } = pod;
        let index_in_node = self.nodes.states[node].residents.len() as u32;
        let index_in_class = self.classes[class].residents.len() as u32;
        let resident = Resident {
            pod,
            class,
            shape,
            node,
            stage,
            devices,
            started,
            preempted: false,
            index_in_node,
            index_in_class,
        };
        let id = self.residents.insert(resident);
        self.nodes.states[node].residents.push(id);
        self.classes[class].residents.push(id);
        self.add_load(node, shape, devices, 1);
        self.move_between_stages(class, shape, node, None, Some(stage));
        id
    }

    pub fn set_stage(&mut self, id: ResidentId, stage: Stage) {
        let Resident { class, shape, node, stage: old, .. } = self.residents[id];
        self.residents[id].stage = stage;
        self.nodes.stamp(node);
        self.move_between_stages(class, shape, node, Some(old), Some(stage));
    }

    pub fn unbind(&mut self, id: ResidentId) {
        let Resident { class, shape, node, stage, devices, index_in_node, index_in_class, .. } = self.residents[id];
        if let Some(moved) = swap_out(&mut self.nodes.states[node].residents, index_in_node) {
            self.residents[moved].index_in_node = index_in_node;
        }
        if let Some(moved) = swap_out(&mut self.classes[class].residents, index_in_class) {
            self.residents[moved].index_in_class = index_in_class;
        }
        self.residents.release(id);
        self.add_load(node, shape, devices, -1);
        self.move_between_stages(class, shape, node, Some(stage), None);
        self.note_freed(node);
    }

    /// The pod stays on its node and its devices.
    pub fn reclass(&mut self, id: ResidentId, class: ClassId) -> ResidentId {
        let Resident { pod, shape, node, stage, started, devices, .. } = self.residents[id];
        self.unbind(id);
        self.bind(Nominee { pod, class, shape }, node, stage, started, devices)
    }

    /// Undoes the `unbind` that came last, down to the pod's id and its places among the others.
    pub fn rebind(&mut self, old: Resident) {
        let id = self.bind(
            Nominee { pod: old.pod, class: old.class, shape: old.shape },
            old.node,
            old.stage,
            0,
            old.devices,
        );
        let Resident { index_in_node, index_in_class, .. } = self.residents[id];
        let (on_node, in_class) = (&mut self.nodes.states[old.node].residents, &mut self.classes[old.class].residents);
        on_node.swap(old.index_in_node as usize, index_in_node as usize);
        in_class.swap(old.index_in_class as usize, index_in_class as usize);
        self.residents[on_node[index_in_node as usize]].index_in_node = index_in_node;
        self.residents[in_class[index_in_class as usize]].index_in_class = index_in_class;
        self.residents[id] = old;
    }

    fn add_load(&mut self, node: NodeId, shape: ShapeId, devices: HoldingId, sign: i64) {
        self.hold_devices(node, devices, sign);
        let (requests, others) = self.shapes.entry(shape);
        self.nodes.states[node].load.add(Shape { requests, others }, sign);
        self.nodes.stamp(node);
        self.columns.update(&self.nodes, node);
    }

    pub fn nominate(&mut self, nominee: Nominee, node: NodeId) {
        self.nodes.states[node].nominees.push(nominee);
        self.nodes.stamp(node);
        self.nominations.step(&self.nodes.order, node, true);
    }

    pub fn withdraw_nomination(&mut self, pod: PodId, node: NodeId) {
        self.nodes.states[node].nominees.retain(|nominee| nominee.pod != pod);
        self.nodes.stamp(node);
        self.nominations.set(&self.nodes.order, node, self.nodes.states[node].nominees.len() as u32);
        self.note_freed(node);
    }
}

/// Removes the item at `index`, and returns the one that took its place.
pub fn swap_out<T: Copy>(items: &mut Vec<T>, index: u32) -> Option<T> {
    items.swap_remove(index as usize);
    items.get(index as usize).copied()
}
