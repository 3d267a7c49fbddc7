//! A cluster autoscaler for node groups: when it scans, and the nodes that it has ordered.

mod scale_down;
mod scale_up;

use crate::model::{Autoscaling, Error, Time};
use crate::sim::actor::{Actor, When};
use crate::sim::random::Random;
use crate::sim::store::{Api, Outlook, Store};

/// Pods below this priority neither get a node nor keep one, as with the real autoscaler's default cut-off.
const EXPENDABLE_BELOW: i32 = -10;

/// How long other pools are preferred to one whose order failed. It doubles for as long as the pool keeps failing.
const FIRST_BACKOFF: Time = Time::from_seconds(300);

/// The key of the timer for the next scan. Other keys are `Order`s.
const SCAN: u64 = u64::MAX;

#[derive(Clone)]
struct Autoscaler {
    next_scan: Option<Time>,
    pools: Vec<ScaledPool>,
    /// By node: its uid, and since when it has been under half requested.
    underused: Vec<Option<(u64, Time)>>,
}

/// A pool of a group that has `autoscaling`.
#[derive(Clone)]
struct ScaledPool {
    /// Its place among the store's pools.
    id: usize,
    settings: Autoscaling,
    on_order: u32,
    provisioning: Random,
    backoff: Backoff,
    last_scan: LastScan,
}

#[derive(Debug, Clone, Copy, Default)]
struct Backoff {
    span: Time,
    until: Time,
}

#[derive(Debug, Clone, Copy, Default)]
struct LastScan {
    at: Option<Time>,
    /// The store's version before it. Until that rises, another scan would decide the same.
    version: Option<u64>,
    /// When the next underused node will have been so for long enough.
    next_removal: Option<Time>,
}

/// A node on its way, as a timer's key holds it.
#[derive(Debug, Clone, Copy)]
struct Order {
    pool: usize,
    fails: bool,
}

impl Order {
    fn key(self) -> u64 {
        (self.pool as u64) << 1 | u64::from(self.fails)
    }

    fn of_key(key: u64) -> Option<Order> {
        (key != SCAN).then_some(Order { pool: (key >> 1) as usize, fails: key & 1 == 1 })
    }
}

pub fn start(api: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    let scaled = |id: usize| {
        let (group, zone) = (api.group_of(id), &api.pools()[id].zone);
        Some(ScaledPool {
            id,
            settings: group.autoscaling.clone()?,
            on_order: 0,
            provisioning: Random::new(api.scenario().seed, &format!("provisioning/{}/{zone}", group.name)),
            backoff: Backoff::default(),
            last_scan: LastScan::default(),
        })
    };
    let pools: Vec<ScaledPool> = (0..api.pools().len()).filter_map(scaled).collect();
    (!pools.is_empty()).then(|| Box::new(Autoscaler { next_scan: None, pools, underused: Vec::new() }) as _)
}

impl ScaledPool {
    /// Its nodes that will stay, and those on their way.
    fn target_size(&self, store: &Store) -> u32 {
        let pool = &store.pools()[self.id];
        pool.nodes.len() as u32 + self.on_order - pool.to_be_removed
    }

    fn zone_is_down(&self, store: &Store) -> bool {
        store.zone_is_down(&store.pools()[self.id].zone)
    }

    /// Scans that could change nothing are left out, so that an idle cluster costs nothing and its run can end.
    fn scan_time(&self, store: &Store) -> Option<Time> {
        let (settings, last, size) = (&self.settings, self.last_scan, self.target_size(store));
        let could_act = size != settings.min_per_zone || (store.waiting_pods() > 0 && size < settings.max_per_zone);
        let wanted = if last.version != Some(store.version()) && could_act { store.now() } else { last.next_removal? };
        let earliest = last.at.map_or(Time::ZERO, |at| at + Time(1)).max(store.now());
        Some(wanted.max(earliest).rounded_up(settings.scan_interval))
    }

    fn log(&self, event: &'static str, api: &mut Api<'_>) {
        api.log(event, |store| format!("group {}, zone {}", store.group_of(self.id).name, store.pools()[self.id].zone));
    }
}

impl Autoscaler {
    fn scan(&mut self, api: &mut Api<'_>) -> Result<(), Error> {
        let (now, mut due) = (api.now(), Vec::new());
        for (index, pool) in self.pools.iter_mut().enumerate() {
            if now.rounded_up(pool.settings.scan_interval) == now && pool.last_scan.at != Some(now) {
                pool.last_scan = LastScan { at: Some(now), version: Some(api.version()), next_removal: None };
                due.push(index);
            }
        }
        self.scale_up(&due, api)?;
        self.scale_down(&due, api);
        Ok(())
    }

    fn order_nodes(&mut self, index: usize, count: u32, api: &mut Api<'_>) {
        let pool = &mut self.pools[index];
        for _ in 0..count {
            let delay = pool.provisioning.delay_in_two_draws(&pool.settings.provision_time);
            let fails = pool.provisioning.unit() < pool.settings.failure_rate;
            pool.on_order += 1;
            // A run is cut off only while a hopeless order is under way, so a failure has to outlast its instant.
            let delay = if fails { delay.max(Time(1)) } else { delay };
            api.wake_at(api.now() + delay, Order { pool: index, fails }.key());
            pool.log("node-ordered", api);
        }
    }

    fn deliver(&mut self, order: Order, api: &mut Api<'_>) -> Result<(), Error> {
        let pool = &mut self.pools[order.pool];
        pool.on_order -= 1;
        if !order.fails && !pool.zone_is_down(api) {
            pool.backoff = Backoff::default();
            return api.grow_pool(pool.id);
        }
        pool.log("node-order-failed", api);
        if pool.backoff.until <= api.now() {
            let span = FIRST_BACKOFF.max(pool.backoff.span + pool.backoff.span);
            pool.backoff = Backoff { span, until: api.now() + span };
        }
        // The cluster is as it was, but any pool may now have to step in.
        self.pools.iter_mut().for_each(|pool| pool.last_scan.version = None);
        Ok(())
    }
}

impl Actor for Autoscaler {
    fn act(&mut self, when: When, api: &mut Api<'_>) -> Result<bool, Error> {
        if when != When::AtRest {
            return Ok(false);
        }
        let next = self.pools.iter().filter_map(|pool| pool.scan_time(api)).min();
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
        Order::of_key(key).map_or(Ok(()), |order| self.deliver(order, api))
    }

    fn is_void(&self, key: u64, at: Time, _: &Store) -> bool {
        key == SCAN && self.next_scan != Some(at)
    }

    fn outlook(&self, key: u64, store: &Store) -> Outlook {
        let can_deliver = |order: Order| self.pools[order.pool].settings.failure_rate < 1.0;
        Outlook::Following.if_possible(Order::of_key(key).is_none_or(can_deliver) && !store.nodes_are_looping())
    }
}
