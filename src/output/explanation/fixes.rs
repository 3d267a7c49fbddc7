//! The changes that let a pod fit, in words.

use serde_json::{Value, json};

use super::Detail;
use super::blockers::{aversion, pods_matching};
use crate::model::{LIMITED, Operator, Selector, Taint, written_amount};
use crate::output::terminal::wrapped;
use crate::output::words::{count, list};
use crate::scheduler::Rule;
use crate::sim::explain::{Advice, Change, Fix, PREFERRED_WEIGHT, Place, SpreadChange, Standing};

pub fn json(fix: &Fix) -> Value {
    let change = |change: &Change| {
        let mut object = json!({ "kind": change.kind(), "text": text(change, fix) });
        for (key, value) in fields(change, fix).as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        object
    };
    let mut object = json!({ "changes": fix.changes.iter().map(change).collect::<Vec<_>>() });
    add_place(&fix.place, &mut object);
    object
}

pub fn add_place(place: &Place, object: &mut Value) {
    object["node"] = json!(place.node);
    object["zone"] = json!(place.zone);
    object["tied"] = json!(place.tied);
    object["control_plane"] = json!(place.standing == Standing::ControlPlane);
    object["room_for"] = json!(place.room_for);
}

/// What a script needs to make the change.
fn fields(change: &Change, fix: &Fix) -> Value {
    match change {
        Change::UseScheduler(name) => json!({ "name": name }),
        Change::RemoveGates(gates) => json!({ "gates": gates }),
        Change::Spread(key, SpreadChange::MaxSkew(skew)) => json!({ "key": key, "to": skew }),
        Change::Spread(key, _) => json!({ "key": key }),
        Change::Uncordon(node) => json!({ "node": node }),
        Change::LowerRequest { resource, from, to, limit } => {
            let [from, to, limit] =
                [Some(*from), Some(*to), *limit].map(|it| it.map(|it| written_amount(resource, it)));
            json!({ "resource": resource, "from": from, "to": to, "limit": limit })
        }
        Change::PreferApart { term, in_pod, .. } => {
            let (selector, others) = (pods_matching(term.matcher.selector.as_ref()), fix.carriers_of(term));
            json!({ "key": term.key, "selector": selector, "in_pod": in_pod, "in_others": others })
        }
        Change::PreferTogether(term) => {
            json!({ "key": term.topology_key, "selector": pods_matching(term.selector.as_ref()) })
        }
        Change::LoosenAffinity { term, requirement, value, .. } => {
            let (operator, values) = match &requirement.operator {
                Operator::In(values) => ("In", json!(values)),
                Operator::NotIn(values) => ("NotIn", json!(values)),
                Operator::Exists => ("Exists", json!([])),
                Operator::DoesNotExist => ("DoesNotExist", json!([])),
                Operator::Gt(bound) => ("Gt", json!([bound.to_string()])),
                Operator::Lt(bound) => ("Lt", json!([bound.to_string()])),
            };
            json!({ "term": term, "key": requirement.key, "operator": operator, "values": values, "value": value })
        }
        Change::DropSelector(key, value) => json!({ "key": key, "value": value }),
        Change::Tolerate(Taint { key, value, effect }) => {
            json!({ "key": key, "value": value, "effect": format!("{effect:?}") })
        }
        Change::DropPort(port, protocol) => json!({ "port": port, "protocol": protocol }),
        Change::AddNode { like, zone, .. } => json!({ "like": like, "zone": zone }),
    }
}

/// `pods` is the size of the group.
pub fn lines(advice: &Advice, pods: usize, detail: Detail) -> Vec<String> {
    let Some(fixes) = &advice.fixes else { return Vec::new() };
    if fixes.is_empty() {
        return vec![match advice.holds.is_empty() {
            true => "No change that was tried lets it fit.".to_string(),
            false => "No change to its placement helps while it is held.".to_string(),
        }];
    }
    let is_gated = advice.blockers.iter().any(|blocker| matches!(blocker.rule, Rule::Gate(_)) && blocker.alone > 0);
    let how = match advice.preemption.is_some() || advice.nominated.is_some() {
        true => " without preemption",
        false if is_gated => " without waiting for the gate",
        false => "",
    };
    let which = if fixes.len() > 1 { "any one of these" } else { "this" };
    let mut lines = vec![format!("In simulation, it fits{how} with {which}:")];
    let most = if detail == Detail::Full { 6 } else { 3 };
    for (index, fix) in fixes.iter().take(most).enumerate() {
        for (at, change) in fix.changes.iter().enumerate() {
            let start = if at == 0 { format!("  {}. ", index + 1) } else { "     AND ".to_string() };
            lines.extend(wrapped(&text(change, fix), &start, "       "));
        }
        lines.extend(wrapped(&destination(&fix.place, pods), "     -> ", "        "));
    }
    if fixes.len() > most {
        lines.push(format!("  and {} more, which `--output json` lists", fixes.len() - most));
    }
    lines
}

pub fn destination(place: &Place, pods: usize) -> String {
    let mut text = format!("goes to {}", place.node.as_deref().unwrap_or("the new node"));
    text.extend(place.zone.as_ref().filter(|_| place.node.is_some()).map(|zone| format!(" in zone {zone}")));
    text += match place.standing {
        Standing::Worker => "",
        Standing::ControlPlane => ", a control-plane node",
        Standing::Lost => ", which is down or going",
    };
    text.extend((place.tied > 1).then(|| format!(" (one of {} nodes that tie)", count(place.tied as u64))));
    text.extend((pods > 1).then(|| match place.room_for {
        Some(2) if pods == 2 => "; room for both pods".to_string(),
        Some(room) if room == pods => format!("; room for all {} pods", count(pods as u64)),
        Some(room) => format!("; room for {} of the {} pods", count(room as u64), count(pods as u64)),
        None => "; only the first pod was tried".to_string(),
    }));
    text
}

fn text(change: &Change, fix: &Fix) -> String {
    let text = match change {
        Change::UseScheduler(name) => format!("set schedulerName to {name}"),
        Change::RemoveGates(gates) => format!("remove its scheduling gates ({})", gates.join(", ")),
        Change::Spread(key, change) => {
            let what = match change {
                SpreadChange::HonorTaints => "set nodeTaintsPolicy: Honor in".to_string(),
                SpreadChange::HonorAffinity => "set nodeAffinityPolicy: Honor in".to_string(),
                SpreadChange::NoMinDomains => "remove minDomains from".to_string(),
                SpreadChange::MaxSkew(skew) => format!("raise maxSkew to {skew} in"),
                SpreadChange::ScheduleAnyway => {
                    "set whenUnsatisfiable: ScheduleAnyway, with no minDomains, in".to_string()
                }
            };
            format!("{what} the spread over {key}")
        }
        Change::Uncordon(node) => format!("uncordon {node}"),
        Change::LowerRequest { resource, from, to, limit } => {
            // The others cannot be overcommitted.
            let what = if LIMITED.contains(&&**resource) { "request" } else { "request and limit" };
            let amount = |amount: &i64| written_amount(resource, *amount);
            let limit =
                limit.as_ref().map(|most| format!(", and for a LimitRange its limit to {} or less", amount(most)));
            format!(
                "lower the pod's total {resource} {what} from {} to {}{}",
                amount(from),
                amount(to),
                limit.unwrap_or_default()
            )
        }
        Change::PreferApart { term, in_pod, .. } => {
            let others = list(fix.carriers_of(term), 2);
            let whose = match (in_pod, !others.is_empty()) {
                (true, true) => format!(", in this pod and in {others}, which must be replaced for that"),
                (false, true) => format!(" in {others}, which must be replaced for that"),
                (_, false) => String::new(),
            };
            format!("make the anti-affinity {} a preference (weight {PREFERRED_WEIGHT}){whose}", aversion(term))
        }
        Change::PreferTogether(term) => {
            let (pods, key) = (pods_matching(term.selector.as_ref()), &term.topology_key);
            format!("make the pod affinity to {pods} over {key} a preference (weight {PREFERRED_WEIGHT})")
        }
        Change::LoosenAffinity { term, requirement, value, is_last } => {
            let asked = Selector(vec![requirement.clone()]);
            let place = if *term == 0 { String::new() } else { format!("term {} of ", term + 1) };
            match value {
                Some(value) => format!("allow {value} too where {place}its node affinity asks for {asked}"),
                None if *is_last => format!("remove its required node affinity, whose term is empty without {asked}"),
                None => format!("drop {asked} from {place}its node affinity"),
            }
        }
        Change::DropSelector(key, value) => format!("drop {key}={value} from its nodeSelector"),
        Change::Tolerate(taint) => format!("tolerate {taint}"),
        Change::DropPort(port, protocol) => format!("do without host port {port}/{protocol}"),
        Change::AddNode { like, zone: None, .. } => format!("add a node like {like}"),
        Change::AddNode { like, zone: Some(zone), is_moved, is_first } => {
            let (but, yet) =
                (if *is_moved { ", but" } else { "" }, if *is_first { ", which has no node yet" } else { "" });
            format!("add a node like {like}{but} in zone {zone}{yet}")
        }
    };
    if change.changes_platform() { text + ", if its images run on that platform" } else { text }
}
