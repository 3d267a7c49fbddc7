//! Removes the nodes that have been unneeded for long enough, a few at a time.
//!
//! Follows cluster-autoscaler's `core/scaledown/planner`, `unneeded` and `actuation`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::unneeded::{Trial, is_underused, pods_to_move};
use super::{Autoscaler, ScaledPool, Scan, lift_expendable_pods};
use crate::model::{DELETION_CANDIDATE_TAINT, Effect, Error, ScaleDown, TO_BE_DELETED_TAINT, Taint, Time};
use crate::sim::records::{Cause, Removal};
use crate::sim::store::{Api, DrainManner, DrainOrder, NodeHandle, Store, WhatIf};

const SOFT_TAINTS_PER_SCAN: usize = 10;

#[derive(Clone, Default)]
pub struct Shrinking {
    /// Each with since when.
    unneeded: BTreeMap<NodeHandle, Time>,
    blocked: FxHashMap<NodeHandle, Blocked>,
    softly_tainted: Vec<NodeHandle>,
    /// Each with whether it had pods to move.
    removing: Vec<(NodeHandle, bool)>,
    last_removal: Option<Time>,
    last_failure: Option<Time>,
    pub failures_in_a_row: u32,
    has_begun: bool,
}

/// A node that could not go is not tried again for a while.
#[derive(Clone, Copy)]
struct Blocked {
    at: Time,
    /// The store's then. Until it rises, or `ripens` comes, each new try would end the same, and so is left out.
    version: u64,
    ripens: Time,
    /// Unless it has since been too full to be tried, its tries have kept their beat.
    was_skipped: bool,
}

#[derive(Clone, Copy)]
struct Candidate {
    node: NodeHandle,
    pool: usize,
    has_pods: bool,
}

impl Shrinking {
    pub fn is_idle(&self) -> bool {
        self.has_begun && self.unneeded.is_empty() && self.softly_tainted.is_empty() && self.removing.is_empty()
    }

    pub fn forget_unneeded_nodes(&mut self) {
        self.unneeded.clear();
    }
}

impl ScaledPool {
    fn can_shrink(&self, store: &Store) -> bool {
        let (own, least) = (&store.pools()[self.id], *self.settings.total.start());
        own.target_size() > self.settings.min_per_zone && (least == 0 || self.group_size(store) > least)
    }
}

impl Autoscaler {
    /// The first scan takes over what a dump shows half done.
    pub(super) fn follow_removals(&mut self, api: &mut Api<'_>) {
        if !std::mem::replace(&mut self.shrinking.has_begun, true) {
            let members = self.pools.iter().flat_map(|pool| api.pools()[pool.id].nodes.values());
            for node in members.map(|&id| api.node_handle(id)).collect::<Vec<_>>() {
                self.shrinking
                    .softly_tainted
                    .extend(api.node_spec(node.id).has_taint(DELETION_CANDIDATE_TAINT).then_some(node));
                if api.node_spec(node.id).has_taint(TO_BE_DELETED_TAINT) {
                    self.remove(node, true, Removal::Input, api);
                }
            }
        }
        let own = &mut self.shrinking;
        for (node, _) in
            own.removing.extract_if(.., |(node, _)| !api.node_exists(*node) || !api.node(node.id).is_to_be_removed)
        {
            let has_failed = api.node_exists(node);
            own.failures_in_a_row = if has_failed { own.failures_in_a_row + 1 } else { 0 };
            own.last_failure = own.last_failure.max(has_failed.then(|| api.now()));
        }
    }

    fn remove(&mut self, node: NodeHandle, has_pods: bool, removal: Removal, api: &mut Api<'_>) {
        let timeout = self.flags.scale_down.as_ref().map(|flags| flags.longest_termination);
        let (part_of, manner) = ("autoscaler".into(), DrainManner::Autoscaler);
        api.drain_and_remove(node.id, DrainOrder { cause: Cause::Autoscaler, timeout, part_of, manner, removal });
        self.shrinking.unneeded.remove(&node);
        self.shrinking.removing.push((node, has_pods));
        self.shrinking.last_removal = Some(api.now());
    }

    pub(super) fn scale_down(&mut self, scan: &mut Scan, api: &mut Api<'_>) -> Result<(), Error> {
        let flags = self.flags.clone();
        let Some(own) = &flags.scale_down else { return Ok(()) };
        let unneeded = api.what_if(|what_if| self.find_unneeded(own, scan, what_if))?;
        let since = |own: &Candidate| (own.node, self.shrinking.unneeded.get(&own.node).copied().unwrap_or(scan.now));
        self.shrinking.unneeded = unneeded.iter().map(since).collect();
        let mut capacity = self.census.capacity;
        for Candidate { node, pool, has_pods } in unneeded {
            let (removing, left) = (&self.shrinking.removing, capacity.minus(api.node_spec(node.id).capacity));
            let drains = removing.iter().filter(|(_, has_pods)| *has_pods).count() as u32;
            let has_turn =
                (removing.len() as u32) < own.most_at_once && (!has_pods || drains < own.most_drains_at_once);
            let leaves_enough = left.millicores >= flags.millicores.0 && left.bytes >= flags.bytes.0;
            if has_turn
                && leaves_enough
                && self.pools[pool].can_shrink(api)
                && !scan.waits_for(self.ripe_at(node, pool, scan.now, own, api))
                && scan.is_due[pool]
            {
                self.remove(node, has_pods, Removal::Autoscaler, api);
                capacity = left;
            }
        }
        self.update_soft_taints(api);
        Ok(())
    }

    /// When it has been unneeded for long enough, and the pauses are over. A removal in this very scan starts no pause.
    fn ripe_at(&self, node: NodeHandle, pool: usize, now: Time, flags: &ScaleDown, store: &Store) -> Time {
        let own = &self.shrinking;
        let span = if store.node(node.id).is_ready() {
            Some(self.pools[pool].settings.scale_down_after)
        } else {
            flags.unready_time
        };
        let last_scale_up = if flags.delays_are_local { self.pools[pool].last_scale_up } else { self.last_scale_up };
        let pauses = [
            (own.unneeded.get(&node).copied(), span.unwrap_or(Time::NEVER) + Time(1)),
            (last_scale_up, flags.delay_after_add),
            (own.last_failure, flags.delay_after_failure),
            (own.last_removal.filter(|at| *at < now), flags.delay_after_delete),
        ];
        pauses.into_iter().filter_map(|(start, span)| Some(start? + span)).max().unwrap_or_default()
    }

    /// Empty nodes first, then those that were unneeded already, and in a pool the highest index.
    fn find_unneeded(
        &mut self,
        flags: &ScaleDown,
        scan: &mut Scan,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Vec<Candidate>, Error> {
        lift_expendable_pods(self.flags.expendable_below, what_if);
        let mut candidates = Vec::new();
        for (index, pool) in self.pools.iter().enumerate().filter(|(_, pool)| pool.can_shrink(what_if)) {
            for &id in what_if.pools()[pool.id].nodes.values().rev() {
                let (state, entry, node) =
                    (&what_if.cluster().nodes.states[id], what_if.node(id), what_if.node_handle(id));
                if !is_underused(id, flags, what_if) {
                    self.shrinking.blocked.entry(node).and_modify(|own| own.was_skipped = true);
                } else if !(entry.is_to_be_removed || entry.is_interrupted || state.spec.is_kept_from_scale_down)
                    && state.nominees.is_empty()
                    && (entry.is_ready() || flags.unready_time.is_some())
                    && !self.is_still_blocked(node, pool, flags, scan, what_if)
                {
                    candidates.push(Candidate {
                        node,
                        pool: index,
                        has_pods: pods_to_move(id, what_if).next().is_some(),
                    });
                }
            }
        }
        let own = &mut self.shrinking;
        candidates.sort_by_cached_key(|each| (each.has_pods, !own.unneeded.contains_key(&each.node)));
        // It looks no further than it could remove nodes before the list is made anew.
        let (at_once, settings) = (flags.most_at_once as usize, &self.pools[0].settings);
        let scans = (settings.scale_down_after.0 / settings.scan_interval.0).max(1) as usize;
        let most_ever = at_once.saturating_mul(scans.saturating_add(1));
        let most = (own.unneeded.len() + 2 * at_once).min(most_ever);
        let (mut trial, mut unneeded) = (Trial::default(), Vec::new());
        for candidate in candidates {
            what_if.count_work()?;
            if unneeded.len() == most {
                scan.waits_for(if most < most_ever { scan.now + Time(1) } else { Time::NEVER });
                break;
            }
            match trial.remove(candidate.node.id, flags, what_if) {
                Ok(()) => {
                    own.blocked.remove(&candidate.node);
                    unneeded.push(candidate);
                }
                Err(ripens) => {
                    own.blocked.insert(
                        candidate.node,
                        Blocked { at: scan.now, version: what_if.version(), ripens, was_skipped: false },
                    );
                    scan.waits_for(ripens);
                }
            }
        }
        Ok(unneeded)
    }

    fn is_still_blocked(
        &self,
        node: NodeHandle,
        pool: &ScaledPool,
        flags: &ScaleDown,
        scan: &mut Scan,
        store: &Store,
    ) -> bool {
        let Some(blocked) = self.shrinking.blocked.get(&node) else { return false };
        let period = flags.recheck_after.max(Time(1)).rounded_up(pool.settings.scan_interval);
        let worth_it_from = if blocked.version == store.version() { blocked.ripens.max(scan.now) } else { scan.now };
        // A scan that orders nodes tries none either.
        let was_skipped = blocked.was_skipped || self.last_scale_up >= Some(blocked.at + period);
        let wait = if was_skipped { period } else { (worth_it_from - blocked.at).max(period).rounded_up(period) };
        scan.waits_for(blocked.at + wait)
    }

    fn update_soft_taints(&mut self, api: &mut Api<'_>) {
        let Shrinking { unneeded, softly_tainted, .. } = &mut self.shrinking;
        softly_tainted.retain(|&node| api.node_exists(node));
        let needed =
            softly_tainted.extract_if(.., |node| !unneeded.contains_key(node) && !api.node(node.id).is_to_be_removed);
        let needed: Vec<NodeHandle> = needed.take(SOFT_TAINTS_PER_SCAN).collect();
        let new = unneeded.keys().filter(|node| !api.node_spec(node.id).has_taint(DELETION_CANDIDATE_TAINT));
        for node in new.take(SOFT_TAINTS_PER_SCAN - needed.len()).copied().collect::<Vec<_>>() {
            api.change_node(node.id, |node| {
                node.add_taint(Taint::without_value(DELETION_CANDIDATE_TAINT, Effect::PreferNoSchedule))
            });
            softly_tainted.push(node);
        }
        for node in needed {
            api.change_node(node.id, |node| node.taints.retain(|taint| &*taint.key != DELETION_CANDIDATE_TAINT));
        }
    }
}
