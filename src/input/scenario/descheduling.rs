//! When the descheduler runs: as the scenario says, or else as its CronJob or Deployment does.

use super::ScenarioReader;
use super::scalars::positive_duration;
use crate::input::assembly::Assembly;
use crate::input::document::Value;
use crate::input::kube::Shared;
use crate::input::kube::cron_job::schedule;
use crate::input::kube::descheduler::descheduler_in;
use crate::input::schema::descheduler::{DRY_RUN_FLAG, INTERVAL_FLAG};
use crate::input::schema::field_type::flags;
use crate::input::schema::kinds::Role;
use crate::input::units::duration;
use crate::model::{
    Cadence, DESCHEDULING_INTERVAL, Error, Notice, Object, Recurrence, Scenario, Schedule, Time, WorkloadKind,
};

impl ScenarioReader<'_> {
    pub(super) fn descheduling(
        &mut self,
        assembly: &Assembly,
        shared: &Shared,
        scenario: &Scenario,
    ) -> Result<Cadence, Error> {
        let interval = assembly.scenario.value().get("descheduler").get("interval").optional(positive_duration)?;
        let runner = assembly.manifests.iter().rev().find_map(|manifest| match manifest.kind.role {
            Role::Workload(kind @ (WorkloadKind::CronJob | WorkloadKind::Deployment)) => {
                Some((manifest, kind, descheduler_in(manifest.value())?))
            }
            _ => None,
        });
        if !scenario.all_objects().any(|object| object.as_descheduler_policy().is_some()) {
            if let Some(subject) = runner.map(|(own, ..)| own.to_string()).or(interval.map(|_| "`descheduler`".into()))
            {
                self.findings.warn(
                    "descheduler",
                    "the input has no DeschedulerPolicy that can be read, so no pod is moved",
                    subject,
                );
            }
            return Ok(Cadence::Never);
        }
        if scenario.objects.iter().filter_map(Object::as_descheduler_policy).nth(1).is_some() {
            let text = "one descheduler is modelled, so of several policies only the last counts";
            self.findings.add(&Notice::warning("descheduler", text));
        }
        if let Some(interval) = interval {
            return Ok(Cadence::Every(interval));
        }
        if let Some((manifest, kind, container)) = runner {
            let spec = manifest.value().get("spec");
            let is_dry = flag(container, DRY_RUN_FLAG).is_some_and(|value| value != "false");
            if is_dry || spec.get("suspend").is_true() || spec.get("replicas").raw() == "0" {
                self.findings.note("the descheduler is stopped or a dry run, so it moves no pod", manifest.to_string());
                return Ok(Cadence::Never);
            }
            if kind == WorkloadKind::CronJob {
                return Ok(match schedule(spec, shared)? {
                    Schedule { recurrence: Recurrence::Every(micros), .. } => {
                        Cadence::Every(Time(micros.unsigned_abs()))
                    }
                    schedule => Cadence::Cron(schedule),
                });
            }
            if let Some(Ok(interval)) = flag(container, INTERVAL_FLAG).map(|value| duration(&value))
                && interval > Time::ZERO
            {
                return Ok(Cadence::Every(interval));
            }
        }
        self.assume("descheduler.interval", &DESCHEDULING_INTERVAL.to_string());
        Ok(Cadence::Every(DESCHEDULING_INTERVAL))
    }
}

/// Empty for one that is given with no value.
fn flag(container: Value, name: &str) -> Option<String> {
    let last =
        ["command", "args"].into_iter().flat_map(|key| flags(container.get(key), |own, _| own == name)).last()?;
    Some(last.split_once('=').map_or("", |(_, value)| value).into())
}
