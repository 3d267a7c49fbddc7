//! Deployments, ReplicaSets, ReplicationControllers, StatefulSets and DaemonSets, and what they share with Jobs.

use super::job::job_selector;
use super::labels::{DNS_LABEL, VALUE, labels, selector};
use super::objects::Reader;
use super::pod::{Standing, Subject};
use super::requests::Amounts;
use super::status::{complaint, owner};
use super::storage::claim_spec;
use crate::input::document::{Kind, Value};
use crate::input::schema::kinds::pods_maker;
use crate::model::{
    Amount, Controller, Error, PodRules, RollingUpdate, Selector, StatefulSet, Time, Workload, WorkloadKind,
    WorkloadRef,
};

impl<'a> Reader<'a> {
    /// Its `template_id` is left at 0: templates are numbered once all are read.
    pub(super) fn workload(&mut self, object: Value<'a>, id: WorkloadRef, subject: Subject) -> Result<Workload, Error> {
        object.get("spec").required()?;
        let spec = pods_maker(object).get("spec").required()?;
        let (owner, precedents) = (owner(object.get("metadata"))?, &self.context.shared.precedents);
        let of_owner = || {
            let owner = owner.as_ref()?;
            precedents.get(&WorkloadRef { kind: owner.built_in?, name: owner.name.clone(), ..id.clone() })
        };
        let standing = Standing::New(precedents.get(&id).or_else(of_owner));
        let (mut rules, admission, containers) =
            self.pod_parts(spec.get("template").required()?, &id.namespace, standing, subject)?;
        let written = spec.get("selector");
        let selector = match id.kind {
            WorkloadKind::Job | WorkloadKind::CronJob => job_selector(object, &id.name, &mut rules.labels)?,
            WorkloadKind::ReplicationController => Selector::from_labels(&labels(
                written.filled().unwrap_or(spec.get("template").get("metadata").get("labels")),
            )?),
            _ => selector(written.required()?)?,
        };
        if selector.is_empty() {
            return Err(written.error("must not be empty: give it matchLabels"));
        }
        if !selector.matches(&rules.labels) {
            let labels = Selector::from_labels(&rules.labels);
            return Err(written.error(format!("`{selector}` does not match the template's labels, `{labels}`")));
        }
        if id.kind == WorkloadKind::StatefulSet {
            self.check_stateful_set(spec, &mut rules, subject)?;
        }
        let count = |key| spec.get(key).optional(Value::count);
        let (controller, replicas) = match id.kind {
            WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController => {
                (Controller::ReplicaSet, count("replicas")?)
            }
            WorkloadKind::Deployment => (deployment(spec)?, count("replicas")?),
            WorkloadKind::StatefulSet => (Controller::StatefulSet(stateful_set(object)?), count("replicas")?),
            WorkloadKind::DaemonSet => (daemon_set(spec)?, None),
            WorkloadKind::Job => (Controller::Job(self.job(object, &id, subject)?), count("parallelism")?),
            WorkloadKind::CronJob => {
                (Controller::CronJob(self.cron_job(object, &id, subject)?), count("parallelism")?.or(Some(1)))
            }
        };

        Ok(Workload {
            owner,
            is_being_deleted: object.get("metadata").get("deletionTimestamp").exists(),
            reported_refusal: complaint(object.get("status"), "ReplicaFailure", "FailedCreate"),
            id,
            replicas,
            selector,
            template: self.shared(rules, admission),
            meter: containers.meter(spec.get("template").get("spec"))?.into(),
            template_id: 0,
            min_ready: Time::from_seconds(count("minReadySeconds")?.unwrap_or(0).into()),
            controller,
        })
    }

    fn check_stateful_set(&mut self, spec: Value<'a>, rules: &mut PodRules, subject: Subject) -> Result<(), Error> {
        let ranges = self.context.admitters.limit_ranges.get(&*rules.namespace).and_then(|stages| stages.last());
        for claim in spec.get("volumeClaimTemplates").items() {
            // A claim template takes the place of a volume of the same name.
            let volumes = spec.get("template").get("spec").get("volumes").items();
            for volume in volumes.filter(|volume| volume.get("name").raw() == claim.get("metadata").get("name").raw()) {
                rules.claims.retain(|named| &**named != volume.get("persistentVolumeClaim").get("claimName").raw());
            }
            let requests = Amounts::read(claim.get("spec").get("resources").get("requests"))?;
            if ranges.is_some_and(|(_, ranges)| ranges.refuse_claim(requests)) {
                self.findings.warn(
                    "limit-range",
                    "a LimitRange would refuse new claims of these, but they are made",
                    subject(),
                );
            }
        }
        if !matches!(spec.get("updateStrategy").get("rollingUpdate").get("maxUnavailable").raw(), "" | "1") {
            let cause = "a StatefulSet's maxUnavailable is off by default in Kubernetes 1.34, so pods are updated one at a time";
            self.findings.warn("stateful-max-unavailable", cause, subject());
        }
        Ok(())
    }
}

/// A count or a percentage, which `most_percent` bounds.
pub fn amount(value: Value, most_percent: u32) -> Result<Amount, Error> {
    if value.kind() == Kind::Number {
        return value.count().map(Amount::Count);
    }
    value.parse(|text| match text.strip_suffix('%').and_then(|digits| digits.parse::<u32>().ok()) {
        Some(percent) if percent > most_percent => Err(format!("is above {most_percent}%")),
        Some(percent) => Ok(Amount::Percent(percent)),
        None => Err("is neither a whole number without quotes nor a percentage such as 25%".into()),
    })
}

fn rolling_update(value: Value, default: RollingUpdate, most_surge_percent: u32) -> Result<RollingUpdate, Error> {
    let rolling = RollingUpdate {
        max_surge: value.get("maxSurge").or(default.max_surge, |surge| amount(surge, most_surge_percent))?,
        max_unavailable: value.get("maxUnavailable").or(default.max_unavailable, |value| amount(value, 100))?,
    };
    if rolling.max_surge.is_zero() && rolling.max_unavailable.is_zero() {
        return Err(value.error("maxSurge and maxUnavailable cannot both be 0"));
    }
    Ok(rolling)
}

/// The strategy's `rollingUpdate`, unless its type is `other`.
fn rolling_part<'a>(strategy: Value<'a>, other: &str) -> Result<Option<Value<'a>>, Error> {
    let rolls = strategy.get("type").choice_or_first(&[("RollingUpdate", true), (other, false)])?;
    Ok(rolls.then(|| strategy.get("rollingUpdate")))
}

fn refuse_unused(strategy: Value, part: Option<Value>) -> Result<(), Error> {
    match strategy.get("rollingUpdate") {
        unused if part.is_none() && unused.exists() => Err(unused.error("needs the type RollingUpdate")),
        _ => Ok(()),
    }
}

fn deployment(spec: Value) -> Result<Controller, Error> {
    let default = RollingUpdate { max_surge: Amount::Percent(25), max_unavailable: Amount::Percent(25) };
    let part = rolling_part(spec.get("strategy"), "Recreate")?;
    refuse_unused(spec.get("strategy"), part)?;
    let rolling = part.map(|part| rolling_update(part, default, u32::MAX)).transpose()?;
    Ok(Controller::Deployment { rolling, paused: spec.get("paused").is_true() })
}

fn daemon_set(spec: Value) -> Result<Controller, Error> {
    let default = RollingUpdate { max_surge: Amount::Count(0), max_unavailable: Amount::Count(1) };
    let read = |part: Value| match rolling_update(part, default, 100)? {
        rolling if rolling.max_surge.is_zero() || rolling.max_unavailable.is_zero() => Ok(rolling),
        _ => Err(part.error("a DaemonSet with a maxSurge needs maxUnavailable: 0")),
    };
    Ok(Controller::DaemonSet { rolling: rolling_part(spec.get("updateStrategy"), "OnDelete")?.map(read).transpose()? })
}

fn stateful_set(object: Value) -> Result<StatefulSet, Error> {
    let (spec, hash) = (object.get("spec"), |key| VALUE.read_if_filled(object.get("status").get(key)));
    let part = rolling_part(spec.get("updateStrategy"), "OnDelete")?;
    refuse_unused(spec.get("updateStrategy"), part)?;
    let deletes_claims = |when| {
        spec.get("persistentVolumeClaimRetentionPolicy")
            .get(when)
            .choice_or_first(&[("Retain", false), ("Delete", true)])
    };
    Ok(StatefulSet {
        parallel: spec.get("podManagementPolicy").choice_or_first(&[("OrderedReady", false), ("Parallel", true)])?,
        first_ordinal: spec.get("ordinals").get("start").or(0, Value::count)?,
        partition: part.map(|part| part.get("partition").or(0, Value::count)).transpose()?,
        claim_templates: spec
            .get("volumeClaimTemplates")
            .each(|claim| Ok((DNS_LABEL.read(claim.get("metadata").get("name"))?, claim_spec(claim)?)))?,
        delete_claims_when_scaled: deletes_claims("whenScaled")?,
        delete_claims_when_deleted: deletes_claims("whenDeleted")?,
        current_revision: hash("currentRevision")?,
        update_revision: hash("updateRevision")?,
    })
}
