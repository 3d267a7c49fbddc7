//! Karpenter's NodePools, NodeClaims and EC2NodeClasses.
//!
//! Follows Karpenter's `pkg/apis/v1`.

use super::cron_job::utc_schedule;
use super::labels::{KEY, OPERATORS, SUBDOMAIN, labels, requirement};
use super::node::taints;
use super::objects::Shared;
use super::requests::{Amounts, in_units};
use super::status::{condition_status, time_before, true_since};
use crate::input::document::Value;
use crate::input::units::duration;
use crate::model::{
    Amount, Consolidation, DisruptionReason, Error, Lifespan, Name, NodeBudget, NodeClaim, NodeClass, NodePool,
    NodeTemplate, Operator, Requirement, Time,
};

const EXPIRE_AFTER: Time = Time::from_seconds(720 * 3_600);

fn duration_or_never(value: Value) -> Result<Time, Error> {
    if value.raw() == "Never" { Ok(Time::NEVER) } else { value.parse(duration) }
}

fn lifespan(spec: Value) -> Result<Lifespan, Error> {
    Ok(Lifespan {
        expire_after: spec.get("expireAfter").or(EXPIRE_AFTER, duration_or_never)?,
        grace: spec.get("terminationGracePeriod").optional(|time| time.parse(duration))?,
    })
}

pub fn node_pool(object: Value, name: Name, shared: &Shared) -> Result<NodePool, Error> {
    let spec = object.get("spec").required()?;
    if spec.get("replicas").exists() {
        return Err(spec.get("replicas").error("makes it a static pool, which is not modelled"));
    }
    let (template, disruption) = (spec.get("template"), spec.get("disruption"));
    let of_node = template.get("spec");
    let policies = [
        ("WhenEmptyOrUnderutilized", Consolidation::WhenEmptyOrUnderutilized),
        ("WhenEmpty", Consolidation::WhenEmpty),
        ("Balanced", Consolidation::Balanced),
    ];
    let limits = Amounts::read(spec.get("limits"))?;
    let usual_budget = NodeBudget { nodes: Amount::Percent(10), reasons: Vec::new(), window: None };
    Ok(NodePool {
        name,
        template: NodeTemplate {
            labels: labels(template.get("metadata").get("labels"))?,
            taints: taints(of_node.get("taints"))?,
            startup_taints: taints(of_node.get("startupTaints"))?,
            node_class: of_node.get("nodeClassRef").get("name").raw().into(),
            lifespan: lifespan(of_node)?,
        },
        requirements: of_node.get("requirements").each(pool_requirement)?,
        limits: limits.iter().map(|(name, thousandths)| (name.into(), in_units(name, thousandths))).collect(),
        weight: spec.get("weight").or(0, |weight| weight.integer(0..=100))?,
        consolidation: disruption.get("consolidationPolicy").choice_or_first(&policies)?,
        consolidate_after: disruption.get("consolidateAfter").or(Time::ZERO, duration_or_never)?,
        budgets: disruption.get("budgets").or(vec![usual_budget], |list| list.each(|own| budget(own, shared)))?,
    })
}

/// Karpenter has `Gte` and `Lte` beside Kubernetes' operators.
fn pool_requirement(value: Value) -> Result<(Requirement, u32), Error> {
    let with_bound = |operator: fn(i64) -> Operator, shift: i64| {
        let bound = value.get("values").items().next().unwrap_or(value.get("values"));
        let operator = operator(bound.integer(0..=i64::MAX - 1)? + shift);
        Ok(Requirement { key: KEY.read(value.get("key"))?, operator })
    };
    let requirement = match value.get("operator").raw() {
        "Gte" => with_bound(Operator::Gt, -1),
        "Lte" => with_bound(Operator::Lt, 1),
        _ => requirement(value, &OPERATORS),
    };
    Ok((requirement?, value.get("minValues").or(0, |least| least.integer(1..=50))?))
}

fn budget(value: Value, shared: &Shared) -> Result<NodeBudget, Error> {
    let nodes = |text: &str| match text.strip_suffix('%') {
        Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Amount::Percent),
        None => text.parse().ok().map(Amount::Count),
    };
    let reasons = [
        ("Empty", DisruptionReason::Empty),
        ("Drifted", DisruptionReason::Drifted),
        ("Underutilized", DisruptionReason::Underutilized),
    ];
    let (schedule, span) = (value.get("schedule"), value.get("duration"));
    Ok(NodeBudget {
        nodes: value.get("nodes").or(Amount::Percent(10), |own| {
            own.parse(|text| nodes(text).ok_or_else(|| "is neither a count nor a percentage up to 100%".into()))
        })?,
        reasons: value.get("reasons").each(|reason| reason.choice(&reasons))?,
        window: match schedule.exists() || span.exists() {
            true => Some((utc_schedule(schedule, shared)?, span.parse(duration)?)),
            false => None,
        },
    })
}

pub fn node_class(object: Value, name: Name) -> Result<NodeClass, Error> {
    let spec = object.get("spec");
    let terms = spec.get("amiSelectorTerms").items().flat_map(|term| ["alias", "id", "name"].map(|key| term.get(key)));
    Ok(NodeClass {
        name,
        max_pods: spec.get("kubelet").get("maxPods").optional(Value::count)?.map(i64::from),
        image: terms.chain([spec.get("amiFamily")]).map(Value::raw).collect::<Vec<_>>().join(" "),
    })
}

pub fn node_claim(object: Value, shared: &Shared) -> Result<NodeClaim, Error> {
    let (metadata, status) = (object.get("metadata"), object.get("status"));
    let ago = |moment| time_before(moment, shared.dumped_at);
    let drifted = true_since(status, "Drifted").map(|since| Time(shared.dumped_at.saturating_sub(since).max(0) as u64));
    Ok(NodeClaim {
        node: SUBDOMAIN.read_if_filled(status.get("nodeName"))?,
        labels: labels(metadata.get("labels"))?,
        age: metadata.get("creationTimestamp").or(Time::ZERO, ago)?,
        last_pod_event: status.get("lastPodEventTime").optional(ago)?,
        drifted: drifted.or((condition_status(status, "Drifted") == "True").then_some(Time::ZERO)),
        lifespan: lifespan(object.get("spec"))?,
        is_being_deleted: metadata.get("deletionTimestamp").exists(),
    })
}
