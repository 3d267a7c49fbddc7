//! Trial placement. Every change is written down, and undone when the `WhatIf` is dropped.
//!
//! Only the scheduler's picture changes, so `Store::cluster` shows the trial and the store's own pods and nodes don't.

use std::ops::Deref;
use std::sync::Arc;

use super::{RevisionId, Store, Writer};
use crate::model::{Error, Node, PodRules, Requests};
use crate::scheduler::cluster::Resident;
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::cluster::sets::{PodSet, Stage};
use crate::scheduler::ids::{ClassId, NodeId, PodId, ResidentId, SetId, ShapeId};
use crate::scheduler::{Attempt, Preemption, Probe, Sieve};

enum Undo {
    Unhide(NodeId),
    RemoveNode(NodeId),
    RestoreNode(NodeId, Arc<Node>),
    Unbind(ResidentId),
    Rebind(Resident),
}

pub struct WhatIf<'a> {
    writer: Writer<'a>,
    undo: Vec<Undo>,
}

impl Deref for WhatIf<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.writer
    }
}

impl Drop for WhatIf<'_> {
    fn drop(&mut self) {
        self.undo_to(0);
        self.writer.scheduler.cluster.is_what_if = false;
    }
}

impl<'a> WhatIf<'a> {
    pub(super) fn new(mut writer: Writer<'a>) -> WhatIf<'a> {
        debug_assert!(!writer.cluster().is_what_if);
        writer.scheduler.cluster.is_what_if = true;
        WhatIf { writer, undo: Vec::new() }
    }

    /// What `step` changes stays if it gives something, and is undone if it gives `None`.
    pub fn keep_if<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.undo.len();
        let result = step(self);
        if result.is_none() {
            self.undo_to(before);
        }
        result
    }

    /// What `step` changes is undone, whatever it gives.
    pub fn try_out<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.undo.len();
        let result = step(self);
        self.undo_to(before);
        result
    }

    fn undo_to(&mut self, length: usize) {
        let cluster = &mut self.writer.scheduler.cluster;
        for undo in self.undo.drain(length..).rev() {
            match undo {
                Undo::Unhide(node) => cluster.set_hidden(node, false),
                Undo::RemoveNode(node) => cluster.remove_node(node),
                Undo::RestoreNode(node, spec) => cluster.replace_node(node, spec),
                Undo::Unbind(resident) => cluster.unbind(resident),
                Undo::Rebind(resident) => cluster.rebind(resident),
            }
        }
    }

    /// It takes no pod, and is in no topology domain.
    pub fn hide_node(&mut self, node: NodeId) {
        debug_assert!(!self.cluster().nodes.states[node].is_hidden);
        self.writer.scheduler.cluster.set_hidden(node, true);
        self.undo.push(Undo::Unhide(node));
    }

    /// An ordinary node, visited after all the real ones.
    pub fn add_node(&mut self, node: Node) -> NodeId {
        let id = self.writer.scheduler.cluster.add_node(Arc::new(node));
        self.undo.push(Undo::RemoveNode(id));
        id
    }

    /// Anything but its name and zone.
    pub fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let old = self.node_spec(id).clone();
        let mut node = Node::clone(&old);
        change(&mut node);
        self.writer.scheduler.cluster.replace_node(id, Arc::new(node));
        self.undo.push(Undo::RestoreNode(id, old));
    }

    /// The class with other rules.
    pub fn changed_class(&mut self, class: ClassId, change: impl FnOnce(&mut PodRules)) -> ClassId {
        let mut spec = self.cluster().classes.key(class).clone();
        change(Arc::make_mut(&mut spec.rules));
        self.writer.scheduler.cluster.class(spec)
    }

    pub fn shape_of(&mut self, requests: &Requests) -> ShapeId {
        self.writer.scheduler.cluster.shape_of(requests)
    }

    /// As if a pod on a node had always had this class.
    pub fn reclass(&mut self, resident: ResidentId, class: ClassId) {
        let cluster = &mut self.writer.scheduler.cluster;
        let old = cluster.residents[resident];
        let new = cluster.reclass(resident, class);
        self.undo.extend([Undo::Rebind(old), Undo::Unbind(new)]);
    }

    /// No filter is run.
    pub fn place(&mut self, pod: Probe, node: NodeId) {
        let cluster = &mut self.writer.scheduler.cluster;
        let devices = cluster.holding_for(pod.shape, node, &[]);
        let resident = cluster.bind(pod.nominee(), node, Stage::Created, 0, devices);
        self.undo.push(Undo::Unbind(resident));
    }

    /// As if the pod were on no node.
    pub fn lift(&mut self, pod: PodId) {
        if self.pods[pod].holds_room {
            self.lift_resident(self.pods[pod].resident);
        }
    }

    /// The same for one that may itself have been placed on trial.
    pub fn lift_resident(&mut self, resident: ResidentId) {
        let old = self.cluster().residents[resident];
        debug_assert!(self.cluster().nodes.states[old.node].residents.contains(&resident));
        self.undo.push(Undo::Rebind(old));
        self.writer.scheduler.cluster.unbind(resident);
    }

    /// `Cluster::sets` then counts these pods on each node.
    pub fn pods_matching(&mut self, matcher: Matcher) -> SetId {
        let cluster = &mut self.writer.scheduler.cluster;
        let matcher = cluster.matchers.intern(matcher);
        cluster.pod_set(PodSet::Matching(vec![matcher], Stage::NotTerminating))
    }

    /// As `Api::probe_of`.
    pub fn probe_of(&mut self, revision: RevisionId) -> Probe {
        self.writer.probe_of(revision, None)
    }

    /// The pod that would take this one's place. It may be held by volumes that this one was made without.
    pub fn replacement_of(&mut self, pod: PodId) -> Probe {
        Probe { class: self.writer.present_class(pod), ..self.pods[pod].probe(pod) }
    }

    /// The first node that passes the filters, whatever its score.
    pub fn first_fit(&mut self, pod: Probe) -> Option<NodeId> {
        self.writer.scheduler.first_fit(pod, Sieve::ALL, 0)
    }

    /// The same, from a position on and round to it. Gives the position after the node too.
    pub fn next_fit(&mut self, pod: Probe, from: usize) -> Option<(NodeId, usize)> {
        let node = self.writer.scheduler.first_fit(pod, Sieve::ALL, from)?;
        Some((node, self.cluster().nodes.order.position(node)? + 1))
    }

    /// The same, among the nodes that `is_wanted`.
    pub fn next_fit_among(
        &mut self,
        pod: Probe,
        from: usize,
        is_wanted: impl Fn(NodeId, &Store) -> bool,
    ) -> Option<(NodeId, usize)> {
        let first = self.next_fit(pod, from)?;
        let mut found = first;
        while !is_wanted(found.0, self) {
            found = self.next_fit(pod, found.1).filter(|next| *next != first)?;
        }
        Some(found)
    }

    pub fn fits(&mut self, pod: Probe, node: NodeId) -> bool {
        self.writer.scheduler.attempt(pod).accepts(node, Sieve::ALL)
    }

    /// As `Api::could_use`.
    pub fn could_use(&mut self, class: ClassId, node: &Node) -> bool {
        self.writer.scheduler.could_use(class, node)
    }

    /// For any question to the scheduler that chooses no node.
    pub fn attempt(&mut self, pod: Probe) -> Attempt<'_> {
        self.writer.scheduler.attempt(pod)
    }

    /// Whether it waits for a node that some scheduler would give it, and has no claim on any.
    pub fn wants_any_node(&mut self, pod: Probe) -> bool {
        pod.pinned.or(pod.nominated).is_none()
            && self.writer.scheduler.is_considered(pod.class)
            && !self.is_placed_by_provider(pod)
    }

    /// As `Api::is_placed_by_provider`.
    pub fn is_placed_by_provider(&mut self, pod: Probe) -> bool {
        self.writer.client().is_placed_by_provider(pod)
    }

    /// For a pod that fits nowhere. It uses up none of the run's luck.
    pub fn preemption(&mut self, pod: Probe) -> Preemption {
        let store = &mut *self.writer;
        if !store.scheduler.is_considered(pod.class) || store.scheduler.is_gated(pod) {
            return Preemption::Impossible;
        }
        let luck = store.ties.luck.clone();
        let preemption = store.find_victims(pod);
        store.ties.luck = luck;
        preemption
    }

    /// As `Api::count_work`.
    pub fn count_work(&mut self) -> Result<(), Error> {
        self.writer.count_work()
    }
}
