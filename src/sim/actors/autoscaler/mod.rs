//! cluster-autoscaler: when it scans, what a scan does, and the nodes that it has ordered.
//!
//! Follows `core/static_autoscaler.go` of cluster-autoscaler 1.34.5.

mod estimate;
mod expanders;
mod explain;
mod health;
mod prospects;
mod scale_down;
mod scale_up;
mod template;
mod unneeded;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::health::{Backoff, Census};
use self::scale_down::Shrinking;
use crate::model::{Autoscaling, ClusterAutoscaler, Error, Offering, Time};
use crate::scheduler::Probe;
use crate::sim::actor::{Actor, When};
use crate::sim::random::Random;
use crate::sim::store::{Api, Outlook, PoolOrder, Store, Supply, WhatIf};

/// The key of the timer for the next scan. Other keys are those of `orders`.
const SCAN: u64 = 0;
/// After this many failures in a row, a run with no `until` does not wait for another try.
const HOPELESS_AFTER: u32 = 8;

#[derive(Clone)]
struct Autoscaler {
    flags: Arc<ClusterAutoscaler>,
    pools: Vec<ScaledPool>,
    clocks: Vec<Clock>,
    next_scan: Option<Time>,
    /// Each with whether its node will come.
    orders: FxHashMap<u64, (PoolOrder, bool)>,
    last_key: u64,
    /// Of any pool.
    last_scale_up: Option<Time>,
    ties: Random,
    census: Census,
    shrinking: Shrinking,
    /// The last scan left pods to a pool that keeps failing.
    waits_in_vain: bool,
}

/// A pool of a group that has `autoscaling`.
#[derive(Clone)]
struct ScaledPool {
    /// Its place among the store's pools.
    id: usize,
    settings: Arc<Autoscaling>,
    provisioning: Random,
    backoff: Backoff,
    last_scale_up: Option<Time>,
}

/// For the pools of one scan interval.
#[derive(Debug, Clone, Copy)]
struct Clock {
    interval: Time,
    last_scan: Option<Time>,
    /// The store's version before that. Until it rises, or `ripens` comes, another scan would decide the same.
    version: Option<u64>,
    ripens: Time,
}

struct Scan {
    now: Time,
    /// By pool. The others are left as they are, but the nodes that they have on order count.
    is_due: Vec<bool>,
    /// The first moment at which time alone could change what it decided.
    ripens: Time,
}

impl Scan {
    /// Says whether that moment is still to come, and has another scan follow if so.
    fn waits_for(&mut self, moment: Time) -> bool {
        if moment > self.now {
            self.ripens = self.ripens.min(moment);
        }
        moment > self.now
    }
}

pub fn start(api: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    let scenario = api.scenario();
    let settings: Vec<_> = scenario.node_groups.iter().map(|group| group.autoscaling.clone().map(Arc::new)).collect();
    let scaled = |id: usize| {
        let (name, pool) = (&api.group_of(id).name, &api.pools()[id]);
        let provisioning = Random::new(scenario.seed, &format!("provisioning/{name}/{}", pool.zone));
        Some(ScaledPool {
            id,
            settings: settings[pool.group].clone()?,
            provisioning,
            backoff: Backoff::default(),
            last_scale_up: None,
        })
    };
    let pools: Vec<ScaledPool> = (0..api.pools().len()).filter_map(scaled).collect();
    let intervals: std::collections::BTreeSet<Time> = pools.iter().map(|pool| pool.settings.scan_interval).collect();
    let clock = |interval| Clock { interval, last_scan: None, version: None, ripens: Time::NEVER };
    intervals.first()?;
    Some(Box::new(Autoscaler {
        flags: scenario.cluster_autoscaler.clone().into(),
        pools,
        clocks: intervals.into_iter().map(clock).collect(),
        next_scan: None,
        orders: FxHashMap::default(),
        last_key: SCAN,
        last_scale_up: None,
        ties: Random::new(scenario.seed, "expander"),
        census: Census::default(),
        shrinking: Shrinking::default(),
        waits_in_vain: false,
    }))
}

impl ScaledPool {
    fn size(&self, store: &Store) -> u32 {
        store.pools()[self.id].target_size()
    }

    /// The store's pools of its group.
    fn siblings(&self, store: &Store) -> std::ops::Range<usize> {
        let first = self.id - store.pools()[self.id].zone_index;
        first..first + store.group_of(self.id).zones.len()
    }

    fn group_size(&self, store: &Store) -> u32 {
        store.pools()[self.siblings(store)].iter().map(|pool| pool.target_size()).sum()
    }

    fn keeps_failing(&self, store: &Store) -> bool {
        self.settings.failure_rate >= 1.0
            || self.backoff.failures_in_a_row >= HOPELESS_AFTER
            || self.backoff.failures_in_a_row > 0
                && store.supply(&Offering::of(&store.pool_node(self.id, 0))) == Supply::None
    }
}

/// The real one does not see them at all.
fn lift_expendable_pods(below: i32, what_if: &mut WhatIf<'_>) {
    let classes = &what_if.cluster().classes;
    let expendable = classes.ids().map(|class| &classes[class]).filter(|class| class.priority < below);
    let residents: Vec<_> = expendable.flat_map(|class| class.residents.iter().copied()).collect();
    residents.into_iter().for_each(|resident| what_if.lift_resident(resident));
}

impl Autoscaler {
    /// Scans that could change nothing are left out, so that an idle cluster costs nothing and its run can end.
    fn scan_time(&self, clock: &Clock, store: &Store) -> Option<Time> {
        let is_at_rest =
            |pool: &ScaledPool| pool.size(store) == pool.settings.min_per_zone && *pool.settings.total.start() == 0;
        let could_act = || store.waiting_pods() > 0 || !self.shrinking.is_idle() || !self.pools.iter().all(is_at_rest);
        let wanted = if clock.version != Some(store.version()) && could_act() { store.now() } else { clock.ripens };
        let earliest = clock.last_scan.map_or(Time::ZERO, |at| at + Time(1)).max(store.now());
        (wanted < Time::NEVER).then(|| wanted.max(earliest).rounded_up(clock.interval))
    }

    fn scan(&mut self, api: &mut Api<'_>) -> Result<(), Error> {
        let (now, version) = (api.now(), Some(api.version()));
        let ticks = |interval| now.rounded_up(interval) == now;
        let is_due = self.pools.iter().map(|pool| ticks(pool.settings.scan_interval)).collect();
        let mut scan = Scan { now, is_due, ripens: Time::NEVER };
        self.waits_in_vain = false;
        self.follow_removals(api);
        self.census.update(api);
        if self.census.is_unhealthy(&self.flags) {
            self.halt(api);
        } else if !self.scale_up(&mut scan, api)? {
            self.scale_down(&mut scan, api)?;
        }
        for clock in self.clocks.iter_mut().filter(|clock| ticks(clock.interval)) {
            *clock = Clock { last_scan: Some(now), version, ripens: scan.ripens, ..*clock };
        }
        Ok(())
    }

    /// As many as the cloud has.
    fn order_nodes(&mut self, index: usize, count: u32, api: &mut Api<'_>) -> Result<(), Error> {
        let (pool, now) = (&mut self.pools[index], api.now());
        for _ in 0..count {
            api.count_work()?;
            let Some(order) = api.order_for_pool(pool.id) else {
                pool.backoff.begin(now, &self.flags);
                break;
            };
            let delay = pool.provisioning.delay_in_two_draws(&pool.settings.provision_time);
            let comes =
                pool.provisioning.unit() >= pool.settings.failure_rate && delay <= self.flags.max_provision_time;
            // A run is cut off only while a hopeless order is under way, so a failure has to outlast its instant.
            let delay = if comes { delay } else { delay.clamp(Time(1), self.flags.max_provision_time) };
            (self.last_key, self.last_scale_up, pool.last_scale_up) = (self.last_key + 1, Some(now), Some(now));
            self.orders.insert(self.last_key, (order, comes));
            api.wake_at(now + delay, self.last_key);
        }
        Ok(())
    }

    fn index_of(&self, pool: usize) -> Option<usize> {
        self.pools.binary_search_by_key(&pool, |own| own.id).ok()
    }
}

impl Actor for Autoscaler {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        if when != When::AtRest {
            return Ok(false);
        }
        let next = self.clocks.iter().filter_map(|clock| self.scan_time(clock, api)).min();
        if next == Some(api.now()) {
            return self.scan(api).map(|()| true);
        }
        if std::mem::replace(&mut self.next_scan, next) != next {
            api.wake_at(next.unwrap_or(Time::NEVER), SCAN);
        }
        Ok(false)
    }

    /// A scan's timer only makes the instant: the scan comes once all else in it is at rest.
    fn wake(&mut self, key: u64, api: &mut Api<'_>) -> Result<(), Error> {
        let Some((order, comes)) = self.orders.remove(&key) else { return Ok(()) };
        let Some(backoff) = self.index_of(order.pool).map(|index| &mut self.pools[index].backoff) else {
            return Ok(());
        };
        if api.end_pool_order(&order, comes)? {
            backoff.failures_in_a_row = 0;
        } else {
            backoff.begin(api.now(), &self.flags);
        }
        Ok(())
    }

    fn is_void(&self, key: u64, at: Time, _: &Store) -> bool {
        key == SCAN && self.next_scan != Some(at)
    }

    fn outlook(&self, key: u64, store: &Store) -> Outlook {
        let is_in_vain = match self.orders.get(&key) {
            Some((order, comes)) => {
                !comes && self.index_of(order.pool).is_some_and(|index| self.pools[index].keeps_failing(store))
            }
            None => self.waits_in_vain || self.shrinking.failures_in_a_row >= HOPELESS_AFTER,
        };
        Outlook::Following.if_possible(!is_in_vain && !store.nodes_are_looping())
    }

    fn explain_launch(&self, pod: Probe, api: &mut Api<'_>) -> Option<String> {
        Some(self.explain(pod, api))
    }
}
