//! When a CronJob fires. Moments here are microseconds since 1970.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Time;

/// 00:00 UTC on Monday 1 January 2024: time 0 where no dump gives the date.
pub const DEFAULT_EPOCH: i64 = 1_704_067_200_000_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    pub recurrence: Recurrence,
    /// The moment of time 0.
    pub epoch: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Recurrence {
    Cron(Box<croner::Cron>, TimeZone),
    /// `@every`, in microseconds. Above 0.
    Every(i64),
}

impl Schedule {
    pub fn moment(&self, time: Time) -> i64 {
        self.epoch.saturating_add_unsigned(time.0)
    }

    /// 0 for a moment before time 0.
    pub fn time(&self, moment: i64) -> Time {
        Time(moment.saturating_sub(self.epoch).max(0) as u64)
    }

    /// The first firing that is later than `after`.
    pub fn next(&self, after: i64) -> Option<i64> {
        let (cron, zone) = match &self.recurrence {
            Recurrence::Every(period) => return after.checked_add(*period),
            Recurrence::Cron(cron, zone) => (cron, zone),
        };
        // One UTC offset at a time. So, as in Kubernetes, an hour that clocks skip is skipped, and one that they repeat fires twice.
        let mut from = Timestamp::from_second(after.div_euclid(1_000_000) + 1).ok()?;
        loop {
            let offset = zone.to_offset(from);
            let found = offset.to_timestamp(cron.find_next_occurrence(&offset.to_datetime(from), true).ok()?).ok()?;
            match zone.following(from).next().map(|change| change.timestamp()) {
                Some(change) if change <= found => from = change,
                _ => return Some(found.as_microsecond()),
            }
        }
    }

    /// What the next firing counts from, once a Job that was `due` is made `now`.
    pub fn latest(&self, due: i64, now: i64) -> i64 {
        if let Recurrence::Every(period) = self.recurrence { now - now.saturating_sub(due) % period } else { now }
    }
}
