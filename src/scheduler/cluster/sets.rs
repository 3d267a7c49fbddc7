//! Sets of pods that some rule counts, each with its count on every node. A bind touches only its own class's sets.

use rustc_hash::FxHashSet;

use super::classes::term_matcher;
use super::nodes::Shape;
use super::tally::Tally;
use super::{Cluster, Resident};
use crate::model::{ClaimKey, Disk, HostPort, Name};
use crate::scheduler::ids::{ClassId, CounterId, MatcherId, NodeId, SetId, ShapeId, grown};

/// How far a pod has to have come, and not gone, to be counted. Each stage lies within the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    OnNode,
    NotTerminating,
    /// Its instance exists, too.
    Created,
}

/// What an affinity term of a pod on a node means for the pods that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Influence {
    Forbids,
    Requires,
    /// Negative for anti-affinity.
    Prefers(i64),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum PodSet {
    /// Pods that all the matchers match. There is at least one.
    Matching(Vec<MatcherId>, Stage),
    /// Pods that carry this affinity term. `repeat` tells apart the equal terms of one pod, each of which counts.
    Carrying {
        matcher: MatcherId,
        key: Name,
        influence: Influence,
        repeat: usize,
    },
    /// Pods that hold the port on exactly this address.
    Holding(HostPort),
    HoldingAnyAddress {
        port: u16,
        protocol: Name,
    },
    /// Pods that mount this `ReadWriteOncePod` claim.
    Claiming(ClaimKey),
    /// Pods that name this disk, in this way.
    Mounting(Disk),
    /// Pods with volumes of this driver. A pod counts once for each, though it may share them.
    Attaching(Name),
}

#[derive(Debug, Clone)]
pub struct SetCounts {
    stage: Stage,
    /// Of the classes that have ever been in it.
    pub lowest_priority: i32,
    pub tally: Tally,
    pub counters: Vec<CounterId>,
    /// The caller's tokens, handed back at the next change.
    pub watchers: FxHashSet<u32>,
}

impl Cluster {
    pub fn pod_set(&mut self, set: PodSet) -> SetId {
        let stage = if let PodSet::Matching(_, stage) = set { stage } else { Stage::OnNode };
        let counts = |_: &_| SetCounts {
            stage,
            lowest_priority: i32::MAX,
            tally: Tally::default(),
            counters: Vec::new(),
            watchers: FxHashSet::default(),
        };
        let (id, new) = self.sets.intern(set, counts);
        match *self.sets.key(id) {
            PodSet::Matching(ref matchers, _) if new => {
                let first = matchers[0];
                grown(&mut self.sets_by_matcher, first.index()).push(id);
                for class in self.matchers.classes(first).to_vec() {
                    self.enrol_if_matching(class, id);
                }
            }
            PodSet::Carrying { matcher, .. } if new => {
                grown(&mut self.sets_by_matcher, matcher.index()).push(id);
                self.outdated_classes.extend(self.matchers.classes(matcher));
            }
            _ => {}
        }
        id
    }

    /// The sets whose first or only matcher matches the class.
    pub fn sets_about(&self, class: ClassId) -> Vec<SetId> {
        let matchers = self.matchers.matching(class).iter();
        matchers.filter_map(|matcher| self.sets_by_matcher.get(matcher.index())).flatten().copied().collect()
    }

    /// Looks through every class, so it is not for the hot path.
    pub fn residents_in(&self, set: SetId) -> impl Iterator<Item = &Resident> {
        let classes =
            self.classes.ids().map(|class| &self.classes[class]).filter(move |class| class.sets.contains(&set));
        let residents = classes.flat_map(|class| &class.residents).map(|&id| &self.residents[id]);
        residents.filter(move |resident| resident.stage >= self.sets[set].stage)
    }

    /// Puts a class that is in no set into all that it belongs to.
    pub(super) fn enrol_class(&mut self, class: ClassId) {
        for set in self.sets_about(class) {
            self.enrol_if_matching(class, set);
        }
        for set in self.own_sets(class) {
            let set = self.pod_set(set);
            self.enrol(class, set);
        }
    }

    fn own_sets(&mut self, class: ClassId) -> Vec<PodSet> {
        let pod = self.classes.key(class).rules.clone();
        let terms = (pod.anti_affinity.required.iter().map(|term| (term, Influence::Forbids)))
            .chain(pod.affinity.required.iter().map(|term| (term, Influence::Requires)))
            .chain(pod.affinity.preferred.iter().map(|(weight, term)| (term, Influence::Prefers(*weight))))
            .chain(pod.anti_affinity.preferred.iter().map(|(weight, term)| (term, Influence::Prefers(-weight))));
        let mut sets = indexmap::IndexSet::<PodSet, rustc_hash::FxBuildHasher>::default();
        for (term, influence) in terms {
            let matcher = self.matchers.intern(term_matcher(term, &pod));
            let mut repeat = 0;
            while !sets.insert(PodSet::Carrying { matcher, key: term.topology_key.clone(), influence, repeat }) {
                repeat += 1;
            }
        }
        for port in &pod.host_ports {
            sets.insert(PodSet::Holding(port.clone()));
            sets.insert(PodSet::HoldingAnyAddress { port: port.port, protocol: port.protocol.clone() });
        }
        let mounts = &self.classes.key(class).mounts;
        sets.extend(mounts.exclusive.iter().map(|claim| PodSet::Claiming((pod.namespace.clone(), claim.clone()))));
        sets.extend(pod.disks.iter().cloned().map(PodSet::Mounting));
        sets.into_iter()
            .chain(mounts.attachments.iter().map(|volume| PodSet::Attaching(volume.driver.clone())))
            .collect()
    }

    fn enrol_if_matching(&mut self, class: ClassId, set: SetId) {
        if let PodSet::Matching(matchers, _) = self.sets.key(set)
            && matchers[1..].iter().all(|matcher| self.matchers.matching(class).contains(matcher))
        {
            self.enrol(class, set);
        }
    }

    fn enrol(&mut self, class: ClassId, set: SetId) {
        self.classes[class].sets.push(set);
        self.sets[set].lowest_priority = self.sets[set].lowest_priority.min(self.classes[class].priority);
        for index in 0..self.classes[class].residents.len() {
            let Resident { node, shape, stage, .. } = self.residents[self.classes[class].residents[index]];
            if stage >= self.sets[set].stage {
                self.count(set, shape, node, true);
            }
        }
    }

    /// Counts everything afresh, after a change to what the matchers match.
    pub(super) fn recount(&mut self) {
        for class in self.classes.ids() {
            for resident in self.classes[class].residents.clone() {
                let Resident { node, shape, stage, .. } = self.residents[resident];
                self.move_between_stages(class, shape, node, Some(stage), None);
            }
            self.classes[class].sets.clear();
            self.enrol_class(class);
            self.outdated_classes.push(class);
        }
    }

    /// `None` is off the node.
    pub(super) fn move_between_stages(
        &mut self,
        class: ClassId,
        shape: ShapeId,
        node: NodeId,
        from: Option<Stage>,
        to: Option<Stage>,
    ) {
        for index in 0..self.classes[class].sets.len() {
            let set = self.classes[class].sets[index];
            let needed = Some(self.sets[set].stage);
            if (from >= needed) != (to >= needed) {
                self.count(set, shape, node, to >= needed);
            }
        }
    }

    fn count(&mut self, id: SetId, shape: ShapeId, node: NodeId, up: bool) {
        let set = &mut self.sets[id];
        set.tally.step(&self.nodes.order, node, up);
        if !set.watchers.is_empty() && !self.is_what_if {
            self.changes.woken.extend(set.watchers.drain());
        }
        for index in 0..set.counters.len() {
            let own = self.sets[id].counters[index];
            let counter = &self.counters[own];
            // A counter that is behind the nodes starts again from the tally when it is next read.
            if counter.version == self.nodes.version() && self.rules[counter.excluded].tally.of(node) == 0 {
                self.step_counter(own, node, up);
                if let Some(load) = &mut self.counters[own].load {
                    let (requests, others) = self.shapes.entry(shape);
                    load.add(Shape { requests, others }, if up { 1 } else { -1 });
                }
            }
        }
    }
}
