//! The pods that a drain has still to evict, in a line for each budget. A budget that refuses one ready pod refuses
//! them all, so a try need not ask for each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use crate::model::Name;
use crate::sim::store::{Api, PodHandle, Store};

/// A pod, with its place in the order of the whole drain.
type Queued = (usize, PodHandle);

#[derive(Clone, Default)]
pub struct Lines {
    /// By name. None is empty.
    lines: Vec<Line>,
    /// The version of the budgets by which the pods are lined up.
    lined_up_at: Option<usize>,
}

#[derive(Clone, Default)]
struct Line {
    budgets: Name,
    first_budget: Option<usize>,
    pods: VecDeque<Queued>,
    /// While `basis` gives this, its pods are all ready and wanted, and the first speaks for the rest.
    alike_at: Option<(u64, u64)>,
}

impl Line {
    /// Changes if one of its pods goes or loses readiness, or a node is uncordoned.
    fn basis(&self, store: &Store) -> Option<(u64, u64)> {
        Some((store.healthy_pods_lost(self.first_budget?), store.node_version()))
    }

    fn is_alike(&self, store: &Store) -> bool {
        self.alike_at.is_some() && self.alike_at == self.basis(store)
    }

    fn spokesmen(&self, store: &Store) -> impl Iterator<Item = PodHandle> {
        self.pods.iter().take(if self.is_alike(store) { 1 } else { usize::MAX }).map(|&(_, pod)| pod)
    }

    fn are_all_ready(&self, store: &Store) -> bool {
        self.pods.iter().all(|(_, pod)| store.pod(pod.id).is_ready())
    }
}

impl Lines {
    pub fn new(pods: Vec<PodHandle>) -> Lines {
        let line = (!pods.is_empty()).then(|| Line { pods: pods.into_iter().enumerate().collect(), ..Line::default() });
        Lines { lines: line.into_iter().collect(), lined_up_at: None }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    fn queued(&self) -> Vec<Queued> {
        let mut pods: Vec<Queued> = self.lines.iter().flat_map(|line| &line.pods).copied().collect();
        pods.sort_unstable_by_key(|&(place, _)| place);
        pods
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = PodHandle> {
        self.lines.iter().flat_map(|line| &line.pods).map(|&(_, pod)| pod)
    }

    pub fn in_order(&self) -> impl Iterator<Item = PodHandle> + use<> {
        self.queued().into_iter().map(|(_, pod)| pod)
    }

    /// Each of the other pods is wanted, and as free to go as one of these.
    pub fn spokesmen(&self, store: &Store) -> impl Iterator<Item = PodHandle> {
        self.lines.iter().flat_map(|line| line.spokesmen(store))
    }

    /// The budgets that refuse some pod.
    pub fn refusing(&self, store: &Store) -> impl Iterator<Item = &Name> {
        let refuses = |line: &&Line| line.spokesmen(store).any(|pod| store.veto(pod.id).is_some());
        self.lines.iter().filter(refuses).map(|line| &line.budgets)
    }

    pub fn retain(&mut self, keeps: impl Fn(PodHandle) -> bool) {
        self.lines.iter_mut().for_each(|line| line.pods.retain(|&(_, pod)| keeps(pod)));
        self.lines.retain(|line| !line.pods.is_empty());
    }

    /// Has the next try ask for every pod.
    pub fn scatter(&mut self) {
        self.lined_up_at = None;
    }

    /// Drops the pods that are no longer wanted, and those for which `evict` succeeds, asking in the drain's order.
    pub fn try_each(
        &mut self,
        api: &mut Api<'_>,
        is_wanted: impl Fn(PodHandle, &Store) -> bool,
        mut evict: impl FnMut(PodHandle, &mut Api<'_>) -> bool,
    ) {
        if self.lined_up_at != Some(api.cluster().budgets.version) {
            let mut pods = self.queued();
            pods.retain(|&(_, pod)| is_wanted(pod, api) && !evict(pod, api));
            return self.line_up(pods, api);
        }
        for line in self.lines.iter_mut().filter(|line| !line.is_alike(api)) {
            line.pods.retain(|&(_, pod)| is_wanted(pod, api));
            line.alike_at = line.basis(api).filter(|_| line.are_all_ready(api));
        }
        debug_assert!(
            self.lines
                .iter()
                .filter(|line| line.is_alike(api))
                .all(|line| { line.are_all_ready(api) && line.pods.iter().all(|&(_, pod)| is_wanted(pod, api)) })
        );
        // Each entry is the place of a line's first pod, the line, and how many of its pods have not been asked for.
        let turn = |index, line: &Line, left| Some(Reverse((line.pods.front().filter(|_| left > 0)?.0, index, left)));
        let mut turns: BinaryHeap<_> =
            self.lines.iter().enumerate().filter_map(|(index, line)| turn(index, line, line.pods.len())).collect();
        while let Some(Reverse((_, index, left))) = turns.pop() {
            let line = &mut self.lines[index];
            if evict(line.pods[0].1, api) {
                line.pods.pop_front();
                line.alike_at = line.alike_at.and(line.basis(api));
            } else if line.alike_at.is_some() {
                continue;
            } else {
                line.pods.rotate_left(1);
            }
            turns.extend(turn(index, line, left - 1));
        }
        self.lines.retain(|line| !line.pods.is_empty());
    }

    fn line_up(&mut self, pods: Vec<Queued>, store: &Store) {
        let mut by_name: BTreeMap<Name, Line> = BTreeMap::new();
        for (place, pod) in pods {
            let start = |budgets: &Name| Line {
                budgets: budgets.clone(),
                first_budget: store.budgets_of(pod.id).next(),
                ..Line::default()
            };
            by_name.entry(store.names_of_budgets(pod.id)).or_insert_with_key(start).pods.push_back((place, pod));
        }
        *self = Lines { lines: by_name.into_values().collect(), lined_up_at: Some(store.cluster().budgets.version) };
    }
}
