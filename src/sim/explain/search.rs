//! Looks for the fewest changes with which a pod fits. Each set of changes is made in a `WhatIf`, and the scheduler asked.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::blockers::Case;
use super::change::{Change, Effects, change_cluster, changed_pod};
use super::fleet::{Fleet, Standing};
use super::steps::{Impasse, Step};
use crate::model::Name;
use crate::scheduler::ids::{NodeId, PodId};
use crate::scheduler::{Aversion, Probe};
use crate::sim::store::{Store, WhatIf};

/// For one search. Steps are tried in the order of their promise, so the last seldom matter.
const MOST_TRIALS: usize = 48;

/// Changes with which the pod fits.
#[derive(Debug, Clone)]
pub struct Fix {
    pub changes: Vec<Change>,
    pub place: Place,
    carriers: Vec<(Aversion, Vec<String>)>,
}

impl Fix {
    /// The pods on nodes in which the term has to change too, sorted.
    pub fn carriers_of(&self, term: &Aversion) -> &[String] {
        self.carriers.iter().find(|(own, _)| own == term).map_or(&[], |(_, pods)| pods)
    }
}

/// Where the scheduler puts a pod.
#[derive(Debug, Clone)]
pub struct Place {
    /// `None`: the one that is added.
    pub node: Option<Name>,
    pub zone: Option<Name>,
    /// How many nodes have its score, itself included.
    pub tied: usize,
    pub standing: Standing,
    /// How many pods of the group there is room for. `None` if that depends on claims that have yet to be bound.
    pub room_for: Option<usize>,
}

pub struct Search<'a> {
    pub case: &'a Case,
    /// All the pods that are like it, itself first.
    pub group: &'a [Probe],
    pub fleet: &'a Fleet,
}

/// What a search may resort to.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Of the node that the pod ends up on.
    pub worst: Standing,
    /// No drastic change.
    pub is_gentle: bool,
}

fn topics(changes: &[Change]) -> BTreeSet<(&str, &str)> {
    changes.iter().map(Change::topic).collect()
}

enum Trial {
    Fits(Fix),
    Next(Vec<Step>),
}

impl Search<'_> {
    /// Smallest and mildest first. `release` lifts the pod's holds.
    pub fn fixes(&self, release: &[Change], what_if: &mut WhatIf<'_>) -> Vec<Fix> {
        let usual = Scope { worst: Standing::Worker, is_gentle: false };
        let mut fixes = self.within(usual, release, what_if);
        // To leave the nodes that it was meant for is one change, but may be no cure. So a gentler way is shown too.
        if fixes.iter().flat_map(|fix| &fix.changes).any(Change::is_drastic) {
            let mut gentle = self.within(Scope { is_gentle: true, ..usual }, release, what_if);
            if gentle.is_empty() {
                // Some pods are meant for the control plane, and are let in already.
                gentle = self.within(Scope { is_gentle: true, worst: Standing::ControlPlane }, release, what_if);
                gentle.retain(|fix| !fix.changes.iter().any(|change| matches!(change, Change::Tolerate(_))));
            }
            gentle.retain(|new| !fixes.iter().any(|old| topics(&old.changes) == topics(&new.changes)));
            fixes.extend(gentle);
        }
        if fixes.is_empty() {
            fixes = self.within(Scope { worst: Standing::ControlPlane, ..usual }, release, what_if);
        }
        fixes.sort_by_key(|fix| {
            (fix.place.standing, fix.changes.len(), fix.changes.iter().map(Change::gravity).sum::<u32>())
        });
        fixes
    }

    /// The smallest fixes with the nodes that there are, and with one more if that takes no more changes.
    fn within(&self, scope: Scope, release: &[Change], what_if: &mut WhatIf<'_>) -> Vec<Fix> {
        let mut fixes = self.smallest(vec![Step { changes: release.to_vec(), missing: 0 }], usize::MAX, scope, what_if);
        let most = fixes.first().map_or(usize::MAX, |fix| fix.changes.len());
        if most > release.len() {
            let pod = changed_pod(self.case.probe, release, what_if);
            let obstacles = what_if.attempt(pod).obstacles();
            let mut steps = Impasse::new(self, scope, pod, release, &obstacles, what_if).steps_to_a_new_node();
            steps.retain(|step| step.rank().0 <= most);
            fixes.extend(self.smallest(steps, most, scope, what_if));
        }
        fixes
    }

    /// All of one size, which is at most `most`.
    fn smallest(&self, mut open: Vec<Step>, mut most: usize, scope: Scope, what_if: &mut WhatIf<'_>) -> Vec<Fix> {
        let is_same = |a: &[Change], b: &[Change]| a.len() == b.len() && a.iter().all(|change| b.contains(change));
        let (mut fixes, mut tried) = (Vec::<Fix>::new(), Vec::<Vec<Change>>::new());
        while let Some(next) = (0..open.len()).min_by_key(|&at| open[at].rank()).filter(|_| tried.len() < MOST_TRIALS) {
            let changes = open.remove(next).changes;
            let is_known = |fix: &Fix| fix.changes.len() == changes.len() && topics(&fix.changes) == topics(&changes);
            if changes.len() > most || fixes.iter().any(is_known) || tried.iter().any(|old| is_same(old, &changes)) {
                continue;
            }
            match what_if.try_out(|what_if| self.trial(&changes, changes.len() < most, scope, what_if)) {
                Trial::Next(steps) => open.extend(steps),
                Trial::Fits(fix) => {
                    most = changes.len();
                    fixes.retain(|fix| fix.changes.len() == most);
                    fixes.push(fix);
                }
            }
            tried.push(changes);
        }
        fixes
    }

    fn trial(&self, changes: &[Change], may_grow: bool, scope: Scope, what_if: &mut WhatIf<'_>) -> Trial {
        let effects = change_cluster(changes, self.fleet, what_if);
        let pod = changed_pod(self.case.probe, changes, what_if);
        // The scheduler's word would then count for nothing.
        if what_if.is_placed_by_provider(pod) {
            return Trial::Next(Vec::new());
        }
        if let Some(place) = self.place(changes, &effects, scope.worst, what_if) {
            let names = |pods: &[PodId]| pods.iter().map(|&pod| what_if.full_name(pod)).collect::<BTreeSet<_>>();
            let carriers = effects.carriers.into_iter().map(|(term, pods)| (term, Vec::from_iter(names(&pods))));
            return Trial::Fits(Fix { changes: changes.to_vec(), place, carriers: carriers.collect() });
        }
        if !may_grow {
            return Trial::Next(Vec::new());
        }
        let obstacles = what_if.attempt(pod).obstacles();
        let is_aim = |node: &NodeId| {
            effects.new_node.map_or(self.fleet.member(*node).standing <= scope.worst, |new| new == *node)
        };
        let nodes = what_if.cluster().nodes.existing().map(|(node, _)| node).filter(is_aim);
        Trial::Next(Impasse::new(self, scope, pod, changes, &obstacles, what_if).steps(nodes))
    }

    /// Where the pod goes as it is.
    pub fn present_place(&self, what_if: &mut WhatIf<'_>) -> Option<Place> {
        self.place(&[], &Effects::default(), Standing::Lost, what_if)
    }

    /// `None` if it fits nowhere, or the scheduler would send it to a node that is worse than `worst`.
    fn place(&self, changes: &[Change], effects: &Effects, worst: Standing, what_if: &mut WhatIf<'_>) -> Option<Place> {
        let pod = changed_pod(self.case.probe, changes, what_if);
        let best = what_if.attempt(pod).best_nodes();
        let standing = |node: NodeId| self.fleet.member(node).standing;
        let node = best.iter().copied().min_by_key(|&node| standing(node))?;
        if standing(node) > worst || worst < Standing::Lost && best.iter().any(|&it| standing(it) == Standing::Lost) {
            return None;
        }
        let spec = what_if.node_spec(node).clone();
        Some(Place {
            node: (Some(node) != effects.new_node).then(|| spec.name.clone()),
            zone: spec.zone().cloned(),
            tied: best.len(),
            standing: standing(node),
            room_for: what_if.try_out(|what_if| self.room(changes, (pod, node), what_if)),
        })
    }

    /// Places the first pod on its node, and each of the others on the first that takes it.
    fn room(&self, changes: &[Change], (first, node): (Probe, NodeId), what_if: &mut WhatIf<'_>) -> Option<usize> {
        let others = self.group.get(1..).unwrap_or_default();
        if !others.is_empty() && self.shares_unbound_storage(what_if) {
            return None;
        }
        what_if.place(first, node);
        // `None` once such a pod has found no node.
        let mut changed = FxHashMap::default();
        let mut placed = 1;
        for &pod in others {
            let known =
                changed.entry((pod.class, pod.pinned)).or_insert_with(|| Some(changed_pod(pod, changes, what_if)));
            let Some(pod) = known.map(|like| Probe { pod: pod.pod, ..like }) else { continue };
            match what_if.first_fit(pod).filter(|&node| self.fleet.member(node).standing < Standing::Lost) {
                Some(node) => {
                    what_if.place(pod, node);
                    placed += 1;
                }
                None => *known = None,
            }
        }
        Some(placed)
    }

    /// Whether one pod's volume could change where the next may go. A trial binds no claim.
    fn shares_unbound_storage(&self, store: &Store) -> bool {
        let cluster = store.cluster();
        let mut seen = BTreeSet::new();
        let mut claims = self.group.iter().flat_map(|pod| &store.rules(pod.class).claims);
        self.group.iter().any(|pod| !cluster.classes.key(pod.class).mounts.waiting.is_empty())
            && (claims.any(|claim| !seen.insert(claim))
                || cluster.nodes.existing().any(|(_, node)| !node.spec.free_volumes.is_empty()))
    }
}
