//! One run: where the pods went, how long they waited, and why some still do.

use std::cmp::Reverse;

use super::timeline::{Timeline, waits_by_cause};
use super::{closing, flag_warnings, opening, strings};
use crate::metrics::{Figure, Figures, Plots, Reason, Scope, Summary, Unit, WorkloadSummary};
use crate::model::{Event, Phase, Time};
use crate::output::chart::Chart;
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{self, NONE, amount, count, counted, seconds};
use crate::sim::EndReason;

const MOST_ZONES: usize = 8;
const MOST_WORKLOADS_DRAWN: usize = 6;

/// `replay` is the command line that runs it again.
pub fn brief(summary: &Summary, provenance: &Provenance, replay: &str) -> Document {
    let mut doc = answer(summary, provenance);
    workloads(&mut doc, summary, 10);
    facts(&mut doc, summary);
    troubles(&mut doc, summary, 8);
    requirements(&mut doc, summary, provenance, replay);
    doc
}

pub fn report(
    summary: &Summary,
    plots: Option<&Plots>,
    events: &[Event],
    provenance: &Provenance,
    replay: &str,
) -> Document {
    let mut doc = answer(summary, provenance);
    flag_warnings(&mut doc, provenance, &summary.outcome.notices);
    facts(&mut doc, summary);
    requirements(&mut doc, summary, provenance, replay);
    troubles(&mut doc, summary, 30);
    if let Some(plots) = plots {
        charts(&mut doc, summary, plots, events);
    }
    if !summary.workloads.is_empty() {
        doc.heading("Workloads");
        workloads(&mut doc, summary, 500);
    }
    closing(&mut doc, provenance, &summary.outcome.notices);
    doc
}

fn charts(doc: &mut Document, summary: &Summary, plots: &Plots, events: &[Event]) {
    let timeline = Timeline::new(summary.outcome.end, std::iter::once(plots), events);
    let drawn: Vec<usize> = most_skewed(summary).into_iter().take(MOST_WORKLOADS_DRAWN).collect();
    let of_workload = |&index: &usize| {
        let (workload, own) = (&summary.workloads[index], plots.workloads.get(index)?);
        let skew = vec![timeline.line("skew", 0, &own.skew)];
        Some([
            timeline.running(format!("Running pods of {}, by zone", workload.id()), plots, Some(index)),
            timeline.skew(format!("Skew of {}", workload.id()), skew, workload.info.zone_max_skew),
        ])
    };
    let total = timeline.running("Running pods of all workloads, by zone".into(), plots, None);
    let total =
        Some(total).filter(|chart| !chart.lines.is_empty() && (summary.workloads.len() > 1 || drawn.is_empty()));
    let whole = total.into_iter().chain(timeline.nodes(plots)).map(Chart::Lines);
    let whole: Vec<_> = whole.chain(waits_by_cause("Pending time by cause".into(), summary, plots, 0.0)).collect();
    if !drawn.is_empty() {
        doc.heading(match summary.workloads.len() > drawn.len() {
            true => "Spread over time, of the most skewed workloads",
            false => "Spread over time",
        });
        drawn.iter().filter_map(of_workload).for_each(|pair| doc.charts(pair.map(Chart::Lines).into()));
        timeline.explain_marks(doc);
    }
    if !whole.is_empty() {
        doc.heading("The whole run");
        doc.charts(whole);
    }
    if drawn.is_empty() {
        timeline.explain_marks(doc);
    }
}

/// Indexes of the workloads that have zones and had pods, by how far their skew went past what they allow.
pub(super) fn most_skewed(summary: &Summary) -> Vec<usize> {
    let has_spread = |w: &WorkloadSummary| {
        w.figures.pods.submitted > 0 && (!w.zones.is_empty() || w.figures.spread.max_zone_share.is_some())
    };
    let mut order: Vec<usize> = (0..summary.workloads.len()).filter(|&at| has_spread(&summary.workloads[at])).collect();
    order.sort_by_cached_key(|&index| {
        let workload = &summary.workloads[index];
        let Figures { spread, pods, .. } = workload.figures;
        Reverse((excess_skew(workload), spread.over_max_skew, spread.max_skew, pods.submitted))
    });
    order
}

fn answer(summary: &Summary, provenance: &Provenance) -> Document {
    let mut doc = opening(provenance, &format!("{} spread, seed {}", summary.spread.as_str(), summary.seed));
    let (pods, end) = (summary.figures.pods, rounded(summary.outcome.end));
    let when = match summary.outcome.end_reason {
        EndReason::Until => format!("After {end}"),
        EndReason::Settled => format!("Settled after {end}"),
        EndReason::CutOff => format!("Cut off after {end}"),
    };
    let others = [(pods.pending, "Pending"), (pods.succeeded, "succeeded"), (pods.failed, "failed")];
    let others = others.into_iter().chain([(pods.deleted, "deleted")]).filter(|(pods, _)| *pods > 0);
    let mut phases = vec![format!("{} running", counted(pods.running, "pod"))];
    phases.extend(others.map(|(pods, phase)| format!("{} {phase}", count(pods))));
    let mut answer = format!("{when}: {}.", words::list(&phases, 5));
    let constrained = summary.workloads.iter().filter_map(|w| Some((w, w.figures.spread.over_max_skew?)));
    match constrained.rev().max_by_key(|(w, over)| (*over, w.figures.spread.max_skew)) {
        Some((worst, over)) if over > Time::ZERO => answer.push_str(&format!(
            " The zone skew of {} reached {}, and was above its maxSkew for {}.",
            worst.id(),
            worst.figures.spread.max_skew.unwrap_or(0),
            seconds(over.seconds())
        )),
        Some(_) if summary.workloads.iter().any(|w| excess_skew(w) > 0) => {
            answer.push_str(" Zone skew was above maxSkew at the end.");
        }
        Some(_) => answer.push_str(" Zone skew stayed within maxSkew."),
        None => {}
    }
    doc.push(Block::Answer(answer));
    doc
}

fn rounded(time: Time) -> Time {
    let step = if time < Time::from_seconds(60) { 1000 } else { Time::MICROS_PER_SECOND };
    Time(time.0.saturating_add(step / 2) / step * step)
}

fn excess_skew(workload: &WorkloadSummary) -> u32 {
    let allowed = workload.info.zone_max_skew.unwrap_or(u32::MAX);
    workload.figures.spread.max_skew.unwrap_or(0).saturating_sub(allowed)
}

/// Indexes into the summary's workloads: those that most need looking at come first.
fn by_concern(summary: &Summary) -> Vec<usize> {
    let mut order: Vec<usize> = (0..summary.workloads.len()).collect();
    order.sort_by_cached_key(|&index| {
        let workload = &summary.workloads[index];
        let (pods, wait) = (workload.figures.pods, workload.figures.waits.max.unwrap_or(0.0));
        Reverse((pods.pending, excess_skew(workload), wait.to_bits(), pods.submitted))
    });
    order
}

fn workloads(doc: &mut Document, summary: &Summary, most: usize) {
    if summary.workloads.is_empty() {
        return;
    }
    let zones: Vec<_> = summary.running_by_zone.keys().collect();
    let by_zone = |workload: &WorkloadSummary| match workload.zones.len() {
        0 => NONE.into(),
        _ if zones.len() > MOST_ZONES => format!("in {}", counted(workload.zones.len() as u64, "zone")),
        _ => {
            let running = |zone| workload.zones.iter().find(|count| &count.zone == zone).map(|count| count.running);
            let counts = zones.iter().map(|&zone| running(zone).map_or(NONE.into(), |pods| pods.to_string()));
            counts.collect::<Vec<_>>().join("/")
        }
    };
    let row = |index: usize| {
        let workload = &summary.workloads[index];
        let (pods, spread) = (workload.figures.pods, workload.figures.spread);
        vec![
            workload.id(),
            count(pods.running),
            by_zone(workload),
            count(pods.pending),
            amount(Unit::Count, spread.max_skew.map(f64::from)),
            amount(Unit::Count, workload.info.zone_max_skew.map(f64::from)),
            amount(Unit::Seconds, spread.over_max_skew.map(Time::seconds)),
            amount(Unit::Seconds, workload.figures.waits.p99),
        ]
    };
    let header = ["Workload", "Running", "By zone", "Pending", "Peak skew", "maxSkew", "Time over", "Wait p99"];
    doc.table(1, strings(header), by_concern(summary).into_iter().take(most).map(row));
    if summary.workloads.len() > most {
        let all = count(summary.workloads.len() as u64);
        doc.text(format!("These are the {most} of {all} workloads that most need a look. summary.json has them all."));
    }
}

fn facts(doc: &mut Document, summary: &Summary) {
    let value = |name| Figure::named(Scope::Run, name).and_then(|figure| figure.of(&summary.figures));
    let show = |name| amount(Figure::named(Scope::Run, name).map_or(Unit::Number, |figure| figure.unit), value(name));
    let listed = |parts: &[(&str, &'static str)]| {
        let parts = parts.iter().map(|(label, name)| format!("{label} {}", show(name)));
        parts.collect::<Vec<_>>().join(", ")
    };
    let mut facts: Vec<(&str, String)> = Vec::new();
    if !summary.running_by_zone.is_empty() {
        let zones = summary.running_by_zone.iter().map(|(zone, &pods)| format!("{zone} {}", count(pods)));
        facts.push(("Running by zone", words::list(&zones.collect::<Vec<_>>(), MOST_ZONES)));
    }
    if summary.figures.pods.submitted > 0 {
        let (p50, p90, p99) = (("p50", "pending_s.p50"), ("p90", "pending_s.p90"), ("p99", "pending_s.p99"));
        let mut waits = listed(&[p50, p90, p99, ("max", "pending_s.max")]);
        if summary.figures.pods.never_ran > 0 {
            let endless = if summary.figures.endless_waits.is_some() { "; the Pending never will" } else { "" };
            waits.push_str(&format!(" (with {} that never ran{endless})", show("pending_s.never_ran")));
        }
        facts.push(("Pending time", waits));
        let (no_node, gated) = (("no node", "mean_wait_s.no_node"), ("gated", "mean_wait_s.gated"));
        let causes = listed(&[no_node, gated, ("creating or starting", "mean_wait_s.starting")]);
        facts.push(("Mean wait", format!("{}: {causes}", show("pending_s.mean"))));
    }
    if value("scale_up_s.to_50") > Some(0.0) || value("scale_up_s.to_100") > Some(0.0) {
        let steps = [("50%", "scale_up_s.to_50"), ("90%", "scale_up_s.to_90"), ("100%", "scale_up_s.to_100")];
        let step = |(share, name)| match value(name) {
            Some(time) => format!("{share} running after {}", seconds(time)),
            None => format!("{share} not reached"),
        };
        facts.push(("Slowest scale-up", steps.map(step).join(", ")));
    }
    if value("nodes.peak") > Some(0.0) {
        let nodes = listed(&[("peak", "nodes.peak"), ("mean", "nodes.mean")]);
        let used = listed(&[("cpu", "cpu_use.mean"), ("memory", "memory_use.mean")]);
        facts.push(("Nodes", format!("{nodes}; requested on average: {used}")));
    }
    if value("instances.peak") > Some(0.0) {
        let billed = format!("{} vCPU-seconds", show("instances.vcpu_seconds"));
        facts.push(("Elastic instances", format!("peak {}, {billed}", show("instances.peak"))));
    }
    if value("cost.nodes") > Some(0.0) || value("cost.elastic") > Some(0.0) {
        let parts = [("total", "cost.total"), ("nodes", "cost.nodes"), ("elastic", "cost.elastic")];
        let part = |(label, name)| format!("{label} {}", value(name).map_or("not priced".into(), words::number));
        facts.push(("Cost", parts.map(part).join(", ")));
    }
    doc.push(Block::Facts(facts.into_iter().map(|(label, text)| (label.into(), text)).collect()));
}

fn troubles(doc: &mut Document, summary: &Summary, most: usize) {
    let of_workloads = summary.workloads.iter().flat_map(|w| w.reasons.iter().map(move |reason| (Some(w), reason)));
    let mut reasons: Vec<_> = of_workloads.chain(summary.bare_reasons.iter().map(|reason| (None, reason))).collect();
    reasons.sort_by_key(|(_, reason)| (reason.phase != Phase::Pending, Reverse(reason.pods)));
    let line = |(workload, reason): (Option<&WorkloadSummary>, &Reason)| {
        let who = match (workload, reason.pods) {
            (Some(workload), pods) => format!("{} of {}", counted(pods, "pod"), workload.id()),
            (None, 1) => format!("pod {}", reason.first_pod),
            (None, pods) => format!("pod {} and {} more", reason.first_pod, count(pods - 1)),
        };
        format!("{who}, {}: {}", reason.phase.as_str(), reason.text)
    };
    doc.list("Why pods are not running", reasons.into_iter().map(line).collect(), most);
    doc.list("Stuck", summary.outcome.stuck.clone(), most);
}

fn requirements(doc: &mut Document, summary: &Summary, provenance: &Provenance, replay: &str) {
    let mut all_met = true;
    let lines = provenance.require.iter().map(|requirement| {
        let value = requirement.judged(summary);
        let met = requirement.is_met_by(value);
        all_met &= met;
        format!("{requirement} is {}: {}", if met { "met" } else { "NOT MET" }, super::finding(requirement, value))
    });
    doc.list("Requirements", lines.collect(), usize::MAX);
    if !all_met {
        doc.text("To run it again:");
        doc.command(replay);
    }
}

/// The key figures of some runs that differ in their spread mode alone.
pub fn side_by_side(doc: &mut Document, runs: &[&Summary]) {
    let header = std::iter::once("").chain(runs.iter().map(|run| run.spread.as_str())).map(String::from).collect();
    let rows = Figure::headlines().filter_map(|(label, figure)| {
        let values: Vec<_> = runs.iter().map(|run| figure.of(&run.figures)).collect();
        let cells = values.iter().map(|&value| amount(figure.unit, value));
        values.iter().any(|&value| value > Some(0.0)).then(|| std::iter::once(label.into()).chain(cells).collect())
    });
    doc.table(1, header, rows);
}
