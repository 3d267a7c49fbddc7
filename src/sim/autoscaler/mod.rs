//! A cluster autoscaler for node groups. Both of its halves try their changes out on the scheduler, then undo them.

mod scale_down;
mod scale_up;

use super::timers::Timer;
use super::world::World;
use crate::model::{Autoscaling, Error, Time};

/// Pods below this priority neither get a node nor keep one, as with the real autoscaler's default cut-off.
const EXPENDABLE_BELOW: i32 = -10;

/// How long other pools are preferred to one whose order failed. It doubles for as long as the pool keeps failing.
const FIRST_DISTRUST: Time = Time::from_seconds(300);

#[derive(Debug, Default)]
pub struct Autoscaler {
    pub next_scan: Option<Time>,
    /// By pool.
    scans: Vec<LastScan>,
    distrust: Vec<Distrust>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Distrust {
    span: Time,
    until: Time,
}

#[derive(Debug, Clone, Copy, Default)]
struct LastScan {
    at: Option<Time>,
    /// The world's activity before it. Until that rises, another scan would decide the same.
    activity: Option<u64>,
    /// When the next underused node will have been so for long enough.
    next_removal: Option<Time>,
}

impl<'a> World<'a> {
    fn autoscaling(&self, pool: usize) -> Option<&'a Autoscaling> {
        self.scenario.node_groups[self.fleet.pools[pool].group].autoscaling.as_ref()
    }

    /// Its nodes that will stay, and those on their way.
    fn target_size(&self, pool: usize) -> u32 {
        let pool = &self.fleet.pools[pool];
        pool.nodes.len() as u32 + pool.on_order - pool.retiring
    }

    /// Scans that could change nothing are left out, so that an idle cluster costs nothing and its run can end.
    fn scan_time(&self, pool: usize) -> Option<Time> {
        let (settings, last, size) = (self.autoscaling(pool)?, self.autoscaler.scans[pool], self.target_size(pool));
        let could_act = size != settings.min_per_zone || (self.queue.waiting > 0 && size < settings.max_per_zone);
        let wanted = if last.activity != Some(self.activity) && could_act { self.now } else { last.next_removal? };
        let earliest = last.at.map_or(Time::ZERO, |at| at + Time(1)).max(self.now);
        Some(wanted.max(earliest).rounded_up(settings.scan_interval))
    }

    /// Once all else in an instant is at rest. Says whether there was a scan.
    pub fn autoscale(&mut self) -> Result<bool, Error> {
        if self.scenario.node_groups.iter().all(|group| group.autoscaling.is_none()) {
            return Ok(false);
        }
        let pools = 0..self.fleet.pools.len();
        self.autoscaler.scans.resize(pools.len(), LastScan::default());
        self.autoscaler.distrust.resize(pools.len(), Distrust::default());
        let next = pools.clone().filter_map(|pool| self.scan_time(pool)).min();
        if next != Some(self.now) {
            if std::mem::replace(&mut self.autoscaler.next_scan, next) != next {
                self.timers.set(next.unwrap_or(Time::NEVER), Timer::Scan);
            }
            return Ok(false);
        }
        let is_due = |&pool: &usize| {
            self.autoscaling(pool).is_some_and(|settings| self.now.rounded_up(settings.scan_interval) == self.now)
                && self.autoscaler.scans[pool].at != Some(self.now)
        };
        let due: Vec<usize> = pools.filter(is_due).collect();
        let scan = LastScan { at: Some(self.now), activity: Some(self.activity), next_removal: None };
        due.iter().for_each(|&pool| self.autoscaler.scans[pool] = scan);
        self.scale_up(&due)?;
        self.scale_down(&due);
        Ok(true)
    }

    fn order_node(&mut self, index: usize) {
        let Some(settings) = self.autoscaling(index) else { return };
        let pool = &mut self.fleet.pools[index];
        let delay = pool.provisioning.delay_in_two_draws(&settings.provision_time);
        let fails = pool.provisioning.unit() < settings.failure_rate;
        pool.on_order += 1;
        // A run is cut off only while a hopeless order is under way, so a failure has to outlast its instant.
        let delay = if fails { delay.max(Time(1)) } else { delay };
        self.timers.set(self.now + delay, Timer::Provisioned { pool: index as u32, fails });
        self.log_pool("node-ordered", index);
    }

    fn log_pool(&mut self, event: &'static str, pool: usize) {
        let pool = &self.fleet.pools[pool];
        let (group, zone) = (self.scenario.node_groups[pool.group].name.clone(), pool.zone.clone());
        self.log(event, None, || Some(format!("group {group}, zone {zone}")));
    }

    pub fn deliver_node(&mut self, pool: usize, fails: bool) -> Result<(), Error> {
        self.fleet.pools[pool].on_order -= 1;
        self.activity += 1;
        if fails || self.zone_is_down(&self.fleet.pools[pool].zone) {
            self.log_pool("node-order-failed", pool);
            let distrust = &mut self.autoscaler.distrust[pool];
            if distrust.until <= self.now {
                distrust.span = FIRST_DISTRUST.max(distrust.span + distrust.span);
                distrust.until = self.now + distrust.span;
            }
            return Ok(());
        }
        self.autoscaler.distrust[pool] = Distrust::default();
        self.grow_pool(pool)
    }

    pub fn pool_can_deliver(&self, pool: usize) -> bool {
        self.autoscaling(pool).is_some_and(|settings| settings.failure_rate < 1.0)
    }
}
