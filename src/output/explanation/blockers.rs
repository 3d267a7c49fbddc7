//! What is in a pod's way, in words.

use serde_json::{Value, json};

use super::{Detail, some_of};
use crate::model::{Selector, written_amount};
use crate::output::terminal::wrapped;
use crate::output::words::{count, counted, list};
use crate::scheduler::cluster::mounts::ClaimFault;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::{Aversion, Rule};
use crate::sim::explain::{Advice, Blocker, Hold, marks_a_lost_node};

const THINGS_NAMED: usize = 3;

pub fn json(advice: &Advice, detail: Detail) -> Value {
    let holds = advice.holds.iter().map(|hold| json!({ "rule": kind_of_hold(hold), "text": text_of_hold(hold) }));
    let rules = advice.blockers.iter().map(|blocker| {
        let (rule, text) = (kind(&blocker.rule), text(blocker, advice));
        let mut object = json!({ "rule": rule, "text": text, "count": blocker.count, "alone": blocker.alone });
        if detail == Detail::Full {
            object["nodes"] = json!(blocker.nodes);
        }
        object
    });
    holds.chain(rules).collect()
}

pub fn holds(advice: &Advice) -> Vec<String> {
    advice.holds.iter().flat_map(|hold| wrapped(&format!("Held: {}.", text_of_hold(hold)), "", "  ")).collect()
}

pub fn rules(advice: &Advice, detail: Detail) -> Vec<String> {
    if advice.blockers.is_empty() {
        return Vec::new();
    }
    let (shown, rest) =
        advice.blockers.split_at(advice.blockers.len().min(if detail == Detail::Full { 20 } else { 6 }));
    let mut lines = Vec::new();
    if let Some(node) = &advice.own_node {
        lines.push(format!("It is tied to {node}. Every rule that refuses it there:"));
        lines.extend(shown.iter().flat_map(|blocker| wrapped(&text(blocker, advice), "  - ", "    ")));
    } else {
        lines.push("  nodes  alone  every rule that refuses it".to_string());
        let (indent, deeper) = (" ".repeat(16), " ".repeat(18));
        for blocker in shown {
            let counts = format!("{:>7}{:>7}  ", count(blocker.count as u64), count(blocker.alone as u64));
            lines.extend(wrapped(&text(blocker, advice), &counts, &indent));
            if detail == Detail::Full {
                lines.extend(wrapped(&format!("on {}", some_of(blocker.nodes.iter())), &deeper, &deeper));
            }
        }
    }
    if !rest.is_empty() {
        lines.push(format!("  and {}, which `--output json` lists", counted(rest.len() as u64, "more rule")));
    }
    lines
}

pub fn kind_of_hold(hold: &Hold) -> &'static str {
    match hold {
        Hold::Admission(reason) if reason.starts_with("exceeded quota") || reason.starts_with("failed quota") => {
            "quota"
        }
        Hold::Admission(_) => "admission",
        Hold::NoScheduler(_) => "scheduler-name",
        Hold::Gates(_) => "scheduling-gates",
        Hold::Claim(..) => "claim",
    }
}

fn text_of_hold(hold: &Hold) -> String {
    match hold {
        Hold::Admission(reason) => format!("admission refuses it: {reason}"),
        Hold::NoScheduler(name) => format!("it asks for the scheduler {name}, and the input has no such profile"),
        Hold::Gates(gates) => format!("it is not scheduled while it has scheduling gates: {}", gates.join(", ")),
        Hold::Claim(claim, fault) => {
            let claim = if claim.is_empty() { "an ephemeral claim".to_string() } else { format!("its claim {claim}") };
            match fault {
                ClaimFault::NotFound(_) => format!("{claim} does not exist"),
                ClaimFault::Lost { volume, .. } => format!("{claim} is bound to the volume {volume}, which is gone"),
                ClaimFault::BeingDeleted(_) => format!("{claim} is being deleted"),
                ClaimFault::UnboundImmediate => {
                    format!("{claim} has no volume, and needs one before the pod is scheduled")
                }
            }
        }
    }
}

pub fn kind(rule: &Rule) -> &'static str {
    match rule {
        Rule::Cordon => "cordon",
        Rule::Taint(_) => "taint",
        Rule::Selector(..) => "node-selector",
        Rule::NodeAffinity(_) => "node-affinity",
        Rule::EnforcedAffinity(_) => "enforced-affinity",
        Rule::Port(..) => "host-port",
        Rule::PodSlots => "pod-slots",
        Rule::Resource(_) => "resource",
        Rule::Disk(_) => "disk-in-use",
        Rule::ClaimInUse(_) => "claim-in-use",
        Rule::AttachLimit => "attach-limit",
        Rule::VolumeReach(_) => "volume-location",
        Rule::VolumeBinding => "volume-binding",
        Rule::SpreadLabel(_) => "spread-label",
        Rule::Spread(_) => "spread",
        Rule::Gate(_) => "strict-gate",
        Rule::PodAffinity => "pod-affinity",
        Rule::AntiAffinity(_) => "anti-affinity",
        Rule::OthersAntiAffinity(_) => "others-anti-affinity",
        Rule::Policy => "resource-policy",
        Rule::NoStock => "no-stock",
    }
}

fn text(blocker: &Blocker, advice: &Advice) -> String {
    let about = list(&blocker.about, THINGS_NAMED);
    // A pod that is only nominated to a node is in the way too, but has no name here.
    let pods = if about.is_empty() { "a pod that is nominated there" } else { &about };
    let claim = if about.is_empty() { "its claims".to_string() } else { format!("claim {about}") };
    let demand = |rule: &NodeRule| rule.demand().unwrap_or_default();
    match &blocker.rule {
        Rule::Cordon => "the node is cordoned".to_string(),
        Rule::Taint(taint) if marks_a_lost_node(taint) => format!("the node is down or going, with the taint {taint}"),
        Rule::Taint(taint) => format!("it does not tolerate {taint}"),
        Rule::Selector(key, value) if about.is_empty() => {
            format!("nodeSelector: it needs {key}={value}, and these nodes have no such key")
        }
        Rule::Selector(key, value) => format!("nodeSelector: it needs {key}={value}, and these nodes have {about}"),
        Rule::NodeAffinity(terms) if terms.iter().all(|term| term.requirements().is_empty()) => {
            "node affinity: an empty term matches no node".to_string()
        }
        Rule::NodeAffinity(terms) => {
            format!("node affinity: it needs {}", demand(&NodeRule::MatchesNoTerm(terms.clone())))
        }
        Rule::EnforcedAffinity(rule) => format!("the scheduler profile's addedAffinity needs {}", demand(rule)),
        Rule::Port(port, protocol) => format!("host port {port}/{protocol} is held by {pods}"),
        Rule::PodSlots => "the node has as many pods as it takes".to_string(),
        Rule::Resource(resource) => {
            let [wanted, free] =
                [advice.requests.get(resource), blocker.most_free].map(|it| written_amount(resource, it));
            let is_device = advice.devices.iter().any(|device| device.resource == *resource);
            let how = if is_device { " on one device, or in whole ones," } else { "" };
            format!("too little {resource}: it needs {wanted}, and the most that any of these has free{how} is {free}")
        }
        Rule::Disk(disk) => format!("the disk {disk} is in use by {pods}"),
        Rule::ClaimInUse(claim) => format!("its ReadWriteOncePod claim {claim} is in use by {pods}"),
        Rule::AttachLimit => "the node cannot attach so many more volumes".to_string(),
        Rule::VolumeReach(rule) => format!("the volume of {claim} attaches only where {}", demand(rule)),
        Rule::VolumeBinding => format!("no volume is free for {claim}, and none can be made there"),
        Rule::SpreadLabel(key) => format!("spread over {key}: the node lacks that label"),
        Rule::Spread(key) => format!("spread over {key}: one more pod there would exceed maxSkew"),
        Rule::Gate(key) => format!("spread over {key}: the strict gate waits for creations elsewhere"),
        Rule::PodAffinity => format!("pod affinity: it needs {about}"),
        Rule::AntiAffinity(term) => {
            let mutual = if blocker.is_mutual { ", with the same term in turn" } else { "" };
            format!("anti-affinity {} keeps it from {pods}{mutual}", aversion(term))
        }
        Rule::OthersAntiAffinity(term) => format!("it is kept away by the anti-affinity {} of {pods}", aversion(term)),
        Rule::Policy => {
            "the node is in no ResourcePolicy unit, or its unit is at its cap or has to wait its turn".to_string()
        }
        Rule::NoStock => "the zone has no elastic instance in stock".to_string(),
    }
}

pub fn aversion(term: &Aversion) -> String {
    format!("to {} over {}", pods_matching(term.matcher.selector.as_ref()), term.key)
}

pub fn pods_matching(selector: Option<&Selector>) -> String {
    selector
        .map_or("no pod".into(), |selector| if selector.is_empty() { "every pod".into() } else { selector.to_string() })
}
