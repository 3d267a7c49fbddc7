//! The changes to a workload that may mend a finding, smallest first. None is offered before `proof` has tried it.

use serde_json::{Map, Value as Json, json};

use super::drill::Kind;
use super::finding::Severity;
use crate::input::Edit;
use crate::model::{
    Controller, HOSTNAME_LABEL, Hpa, Operator, Selector, SpreadConstraint, TEMPLATE_HASH_LABEL, Workload, WorkloadKind,
    ZONE_LABEL,
};
use crate::sim::WorkloadView;

const SPREAD: &str = "/spec/template/spec/topologySpreadConstraints";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Remedy {
    OneMoreReplica,
    SpreadOverZones,
    SpreadOverNodes,
    HonorTaints,
    MatchLabelKeys,
    NoMinDomains,
    SoftenSpread,
    SurgeFirst,
    OneUnavailable,
    BudgetOfOne,
    EvictUnhealthy,
}

/// Each is a set of remedies, all of which have to apply.
pub fn candidates(drill: Kind, severity: Severity, view: &WorkloadView) -> Vec<Vec<Remedy>> {
    use Remedy::*;
    // A new template rolls out, which by itself can leave the pods skewed unless the constraint has the keys.
    let for_spread: &[&[Remedy]] = &[
        &[HonorTaints],
        &[HonorTaints, MatchLabelKeys],
        &[NoMinDomains],
        &[HonorTaints, NoMinDomains],
        &[HonorTaints, NoMinDomains, MatchLabelKeys],
        &[SoftenSpread],
    ];
    let is_alone = view.replicas == 1;
    let shares_a_node = view.nodes.iter().all(|node| node.name == view.nodes[0].name);
    let has_tight_spread = view.spec.as_ref().is_some_and(|spec| spread_over(spec, ZONE_LABEL).is_none());
    let sets: &[&[Remedy]] = match (severity, drill) {
        // That the pods happen to land in two zones is no fix.
        (Severity::Down, Kind::Zone) if is_alone && has_tight_spread => {
            &[&[OneMoreReplica], &[OneMoreReplica, HonorTaints]]
        }
        (Severity::Down, Kind::Zone) if is_alone => &[&[OneMoreReplica, SpreadOverZones]],
        (Severity::Down, Kind::Zone) => &[&[SpreadOverZones]],
        (Severity::Down, Kind::Node | Kind::Drain | Kind::Upgrade) if is_alone => &[
            &[OneMoreReplica],
            &[OneMoreReplica, SpreadOverNodes],
            &[OneMoreReplica, BudgetOfOne],
            &[OneMoreReplica, SpreadOverNodes, BudgetOfOne],
        ],
        (Severity::Down, Kind::Node | Kind::Drain | Kind::Upgrade) if shares_a_node => {
            &[&[SpreadOverNodes], &[BudgetOfOne], &[SpreadOverNodes, BudgetOfOne]]
        }
        (Severity::Down, Kind::Upgrade) => &[&[BudgetOfOne], &[SpreadOverNodes], &[OneMoreReplica]],
        (Severity::Down, Kind::Rollout) => &[&[SurgeFirst], &[OneUnavailable], &[OneMoreReplica]],
        (Severity::Down, Kind::Rest) | (Severity::Degraded, _) => for_spread,
        (Severity::Down, _) => &[],
        (Severity::Blocked, Kind::Drain | Kind::Upgrade) => &[
            &[BudgetOfOne],
            &[EvictUnhealthy],
            &[HonorTaints],
            &[HonorTaints, MatchLabelKeys],
            &[OneMoreReplica],
            &[OneMoreReplica, BudgetOfOne],
        ],
        (Severity::Blocked, _) => {
            &[&[MatchLabelKeys], &[HonorTaints], &[OneUnavailable], &[OneUnavailable, MatchLabelKeys]]
        }
        (Severity::Skewed, _) => &[&[MatchLabelKeys], &[SpreadOverZones]],
    };
    sets.iter().map(|set| set.to_vec()).collect()
}

/// What to tell the user, and the edits. `None` if a remedy does not apply, or would change nothing.
pub fn plan(remedies: &[Remedy], view: &WorkloadView) -> Option<(String, Vec<Edit>)> {
    let planned: Vec<(String, Vec<Edit>)> = remedies.iter().map(|remedy| remedy.plan(view)).collect::<Option<_>>()?;
    let (words, edits): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
    Some((words.join(", "), edits.concat()))
}

impl Remedy {
    fn plan(self, view: &WorkloadView) -> Option<(String, Vec<Edit>)> {
        let spec = view.spec.as_deref();
        let (words, edits): (String, Vec<Edit>) = match self {
            Remedy::BudgetOfOne => budget_of_one(view)?,
            Remedy::EvictUnhealthy => {
                let [budget] = &view.budgets[..] else { return None };
                let edit = set_in_budget(view, "/spec/unhealthyPodEvictionPolicy", json!("AlwaysAllow"));
                let applies = !budget.always_evict_unhealthy && view.nodes.len() < view.replicas as usize;
                (
                    format!("let the budget {} evict unhealthy pods", budget.name),
                    applies.then_some(edit).into_iter().collect(),
                )
            }
            Remedy::OneMoreReplica => {
                let (spec, replicas) = (spec.filter(|spec| spec.id.kind.has_scale())?, view.replicas.checked_add(1)?);
                // Most claims attach to one node at a time, which is not modelled.
                spec.template.rules.claims.is_empty().then_some(())?;
                match &view.hpa {
                    Some(hpa) => raise_minimum(hpa, replicas),
                    None => (format!("run {replicas} replicas"), vec![set(spec, "/spec/replicas", json!(replicas))]),
                }
            }
            Remedy::SpreadOverZones => ("spread over zones".into(), spread_over(spec?, ZONE_LABEL)?),
            Remedy::SpreadOverNodes => ("spread over nodes".into(), spread_over(spec?, HOSTNAME_LABEL)?),
            Remedy::HonorTaints => {
                let edits =
                    in_constraints(spec?, |own| own.hard && !own.honor_taints, "nodeTaintsPolicy", json!("Honor"));
                ("set nodeTaintsPolicy: Honor".into(), edits)
            }
            Remedy::MatchLabelKeys => {
                let spec = spec.filter(|spec| spec.id.kind == WorkloadKind::Deployment)?;
                let edits = in_constraints(
                    spec,
                    |own| own.match_label_keys.is_empty(),
                    "matchLabelKeys",
                    json!([TEMPLATE_HASH_LABEL]),
                );
                (format!("set matchLabelKeys: [{TEMPLATE_HASH_LABEL}]"), edits)
            }
            Remedy::NoMinDomains => {
                ("drop minDomains".into(), in_constraints(spec?, |own| own.min_domains > 1, "minDomains", Json::Null))
            }
            Remedy::SoftenSpread => {
                let edits = in_constraints(spec?, |own| own.hard, "whenUnsatisfiable", json!("ScheduleAnyway"));
                ("make its spread a preference (ScheduleAnyway)".into(), edits)
            }
            Remedy::SurgeFirst => {
                let spec = spec.filter(|spec| spec.template.rules.claims.is_empty())?;
                ("roll out with maxSurge: 1 and maxUnavailable: 0".into(), roll_with(spec, 1, 0)?)
            }
            Remedy::OneUnavailable => {
                ("roll out with maxSurge: 0 and maxUnavailable: 1".into(), roll_with(spec?, 0, 1)?)
            }
        };
        (!edits.is_empty()).then_some((words, edits))
    }
}

fn set(spec: &Workload, path: &str, value: Json) -> Edit {
    let (namespace, name) = (spec.id.namespace.clone(), spec.id.name.clone());
    Edit::Set { kind: spec.id.kind.as_str(), namespace, name, path: path.into(), value }
}

/// An HPA would undo a change to `replicas`.
fn raise_minimum(hpa: &Hpa, replicas: u32) -> (String, Vec<Edit>) {
    let (kind, name) = hpa.object();
    let [least, most] =
        if hpa.keda.is_some() { ["minReplicaCount", "maxReplicaCount"] } else { ["minReplicas", "maxReplicas"] };
    let fields = if replicas > hpa.max { &[least, most][..] } else { &[least] };
    let edit = |field| {
        let (namespace, path) = (hpa.target.namespace.clone(), format!("/spec/{field}"));
        Edit::Set { kind, namespace, name: name.clone(), path, value: json!(replicas) }
    };
    let owner = if hpa.keda.is_some() { kind } else { "HPA" };
    (format!("raise its {owner}'s {} to {replicas}", fields.join(" and ")), fields.iter().map(edit).collect())
}

/// In the workload's first budget.
fn set_in_budget(view: &WorkloadView, path: &str, value: Json) -> Edit {
    let (namespace, name) = (view.budgets[0].namespace.clone(), view.budgets[0].name.clone());
    Edit::Set { kind: "PodDisruptionBudget", namespace, name, path: path.into(), value }
}

fn in_constraints(spec: &Workload, is_wanted: fn(&SpreadConstraint) -> bool, field: &str, value: Json) -> Vec<Edit> {
    let constraints = spec.template.rules.spread.iter().enumerate().filter(|(_, own)| is_wanted(own));
    constraints.map(|(at, _)| set(spec, &format!("{SPREAD}/{at}/{field}"), value.clone())).collect()
}

/// Adds a hard constraint, or tightens the one that is there. `None` if that is as tight as can be.
fn spread_over(spec: &Workload, key: &str) -> Option<Vec<Edit>> {
    let mut fields = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"});
    let constraints = spec.template.rules.spread.iter().enumerate();
    let known = constraints.filter(|(_, own)| &*own.topology_key == key).max_by_key(|(_, own)| own.hard);
    if spec.id.kind == WorkloadKind::Deployment && known.is_none_or(|(_, own)| own.match_label_keys.is_empty()) {
        fields["matchLabelKeys"] = json!([TEMPLATE_HASH_LABEL]);
    }
    let Some((at, own)) = known else {
        (fields["topologyKey"], fields["labelSelector"]) = (json!(key), label_selector(&spec.selector));
        return Some(vec![set(spec, &format!("{SPREAD}/-"), fields)]);
    };
    let edits =
        fields.as_object()?.iter().map(|(field, value)| set(spec, &format!("{SPREAD}/{at}/{field}"), value.clone()));
    (!own.hard || own.max_skew > 1).then(|| edits.collect())
}

fn roll_with(spec: &Workload, surge: u32, unavailable: u32) -> Option<Vec<Edit>> {
    let field = match spec.controller {
        Controller::Deployment { .. } => "/spec/strategy",
        Controller::DaemonSet { rolling: Some(_) } => "/spec/updateStrategy",
        _ => return None,
    };
    let limits = json!({"maxSurge": surge, "maxUnavailable": unavailable});
    Some(vec![set(spec, field, json!({"type": "RollingUpdate", "rollingUpdate": limits}))])
}

fn budget_of_one(view: &WorkloadView) -> Option<(String, Vec<Edit>)> {
    match &view.budgets[..] {
        [] => {
            let spec = view.spec.as_ref()?;
            let budget = json!({
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": {"name": format!("{}-{}", spec.id.name, spec.id.kind.short_name()), "namespace": spec.id.namespace},
                "spec": {"maxUnavailable": 1, "selector": label_selector(&spec.selector)},
            });
            Some(("add a disruption budget with maxUnavailable: 1".into(), vec![Edit::Create(budget)]))
        }
        [budget] => {
            let edits = vec![
                set_in_budget(view, "/spec/minAvailable", Json::Null),
                set_in_budget(view, "/spec/maxUnavailable", json!(1)),
            ];
            Some((format!("give the budget {} maxUnavailable: 1", budget.name), edits))
        }
        _ => None,
    }
}

fn label_selector(selector: &Selector) -> Json {
    let (mut labels, mut expressions) = (Map::new(), Vec::new());
    for requirement in &selector.0 {
        let key = &*requirement.key;
        match &requirement.operator {
            Operator::In(values) if values.len() == 1 => _ = labels.insert(key.into(), json!(values[0])),
            Operator::In(values) => expressions.push(json!({"key": key, "operator": "In", "values": values})),
            Operator::NotIn(values) => expressions.push(json!({"key": key, "operator": "NotIn", "values": values})),
            Operator::DoesNotExist => expressions.push(json!({"key": key, "operator": "DoesNotExist"})),
            // A pod selector cannot compare numbers.
            Operator::Exists | Operator::Gt(_) | Operator::Lt(_) => {
                expressions.push(json!({"key": key, "operator": "Exists"}))
            }
        }
    }
    let mut selector = json!({"matchLabels": labels});
    if !expressions.is_empty() {
        selector["matchExpressions"] = expressions.into();
    }
    selector
}
