//! A CronJob and its schedule.

use croner::parser::{CronParser, Seconds};
use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::descheduler::descheduler_in;
use super::job::seconds;
use super::objects::{Reader, Shared};
use super::pod::Subject;
use super::status::timestamp;
use crate::input::document::Value;
use crate::model::{Concurrency, CronJob, Error, Recurrence, Schedule, WorkloadRef};

impl Reader<'_> {
    pub(super) fn cron_job(&mut self, object: Value, id: &WorkloadRef, subject: Subject) -> Result<CronJob, Error> {
        let spec = object.get("spec");
        let policies =
            [("Allow", Concurrency::Allow), ("Forbid", Concurrency::Forbid), ("Replace", Concurrency::Replace)];
        let last = object.get("status").get("lastScheduleTime").filled();
        Ok(CronJob {
            schedule: schedule(spec, self.context.shared)?,
            concurrency: spec.get("concurrencyPolicy").choice_or_first(&policies)?,
            // The descheduler's passes are simulated, and its own Jobs would keep every run from settling.
            suspended: spec.get("suspend").is_true() || descheduler_in(object).is_some(),
            starting_deadline: seconds(spec.get("startingDeadlineSeconds"))?,
            history_limits: [
                spec.get("successfulJobsHistoryLimit").or(3, Value::count)?,
                spec.get("failedJobsHistoryLimit").or(1, Value::count)?,
            ],
            last_scheduled: last.unwrap_or(object.get("metadata").get("creationTimestamp")).optional(timestamp)?,
            job: self.job(object, id, subject)?,
        })
    }
}

pub fn schedule(spec: Value, shared: &Shared) -> Result<Schedule, Error> {
    let zone = spec.get("timeZone").or(TimeZone::UTC, |name| name.parse(time_zone))?;
    let recurrence = spec.get("schedule").non_empty()?.parse(|text| recurrence(text, &zone))?;
    Ok(Schedule { recurrence, epoch: shared.dumped_at })
}

/// A cron expression in UTC.
pub fn utc_schedule(value: Value, shared: &Shared) -> Result<Schedule, Error> {
    Ok(Schedule { recurrence: value.parse(|text| recurrence(text, &TimeZone::UTC))?, epoch: shared.dumped_at })
}

fn time_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| "names no time zone such as Europe/Berlin".into())
}

fn recurrence(text: &str, zone: &TimeZone) -> Result<Recurrence, String> {
    let text = text.trim();
    // New CronJobs may no longer begin with their zone, but old ones do.
    let prefixed = ["CRON_TZ=", "TZ="].into_iter().find_map(|prefix| text.strip_prefix(prefix)?.split_once(' '));
    let (zone, text) = match prefixed {
        Some((name, rest)) => (time_zone(name)?, rest.trim_start()),
        None => (zone.clone(), text),
    };
    if let Some(period) = text.strip_prefix("@every ") {
        let period: SignedDuration = period.trim().parse().map_err(|_| "has no period such as 1h30m")?;
        return Ok(Recurrence::Every(period.as_secs().max(1).saturating_mul(1_000_000)));
    }
    let pattern = if text == "@midnight" { "@daily".into() } else { text.replace('?', "*") };
    match CronParser::builder().seconds(Seconds::Disallowed).sloppy_ranges(true).build().parse(&pattern) {
        Ok(cron) => Ok(Recurrence::Cron(Box::new(cron), zone)),
        Err(_) => Err("is not a schedule of minute, hour, day, month and weekday, such as \"30 2 * * 1-5\"".into()),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn schedules_fire_when_kubernetes_would() {
        for (schedule, after, firings) in [
            ("*/20 9-17 * * MON-FRI", "2024-01-05T17:30:00Z", ["2024-01-05T17:40:00Z", "2024-01-08T09:00:00Z"]),
            ("5/30 * * * ?", "2024-01-01T00:05:00Z", ["2024-01-01T00:35:00Z", "2024-01-01T01:05:00Z"]),
            // A day and a weekday: either will do.
            ("0 0 13 * 5", "2024-01-11T00:00:00Z", ["2024-01-12T00:00:00Z", "2024-01-13T00:00:00Z"]),
            ("0 0 29 feb *", "2024-01-01T00:00:00Z", ["2024-02-29T00:00:00Z", "2028-02-29T00:00:00Z"]),
            ("@weekly", "2024-01-01T00:00:00Z", ["2024-01-07T00:00:00Z", "2024-01-14T00:00:00Z"]),
            ("@every 1h30m", "2024-01-01T00:07:00Z", ["2024-01-01T01:37:00Z", "2024-01-01T03:07:00Z"]),
            (
                "CRON_TZ=Asia/Kolkata @midnight",
                "2024-01-01T00:00:00Z",
                ["2024-01-01T18:30:00Z", "2024-01-02T18:30:00Z"],
            ),
            ("TZ=Europe/Berlin 30 2 * * *", "2024-03-30T00:00:00Z", ["2024-03-30T01:30:00Z", "2024-04-01T00:30:00Z"]),
            ("TZ=Europe/Berlin 30 2 * * *", "2024-10-27T00:00:00Z", ["2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"]),
        ] {
            let moment = |text: &str| text.parse::<Timestamp>().unwrap().as_microsecond();
            let parsed = Schedule { recurrence: recurrence(schedule, &TimeZone::UTC).unwrap(), epoch: 0 };
            let got = std::iter::successors(Some(moment(after)), |&last| parsed.next(last));
            assert_eq!(got.skip(1).take(2).collect::<Vec<_>>(), firings.map(moment), "{schedule}");
        }
        let never = Schedule { recurrence: recurrence("0 0 30 2 *", &TimeZone::UTC).unwrap(), epoch: 0 };
        assert_eq!(never.next(0), None);
        for wrong in ["* * * *", "0 0 * * * *", "61 * * * *", "@every soon", "TZ=Mars/Olympus * * * * *"] {
            assert!(recurrence(wrong, &TimeZone::UTC).is_err(), "{wrong}");
        }
    }
}
