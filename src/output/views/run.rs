//! One run: what went down, where the pods went, how long they waited, and why some still do.

use std::cmp::Reverse;

use super::timeline::{Timeline, waits_by_cause};
use super::workloads::{self, MOST_ZONES, excess_skew, least_available, most_skewed};
use super::{bill, closing, flag_warnings, load, opening, story};
use crate::metrics::{Figure, Plots, Reason, Scope, Summary, Unit, WorkloadSummary};
use crate::model::{Event, Phase, SpreadMode, Time};
use crate::output::chart::Chart;
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{self, amount, count, counted, seconds};
use crate::sim::EndReason;
use crate::study::Finding;

const MOST_WORKLOADS_DRAWN: usize = 6;

/// `replay` is the command line that runs it again.
pub fn brief(summary: &Summary, events: &[Event], provenance: &Provenance, replay: &str) -> Document {
    let mut doc = answer(summary, events, provenance);
    workloads::down_table(&mut doc, summary, 20);
    load::table(&mut doc, summary, 5);
    // Where only some went down, the room goes to those that have not been named.
    let down = Some(summary.down().len()).filter(|_| summary.workloads.len() > 10).unwrap_or(0);
    workloads::table(&mut doc, summary, down, if down > 0 { 5 } else { 10 });
    facts(&mut doc, summary);
    bill::table(&mut doc, summary, 6);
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
    let mut doc = answer(summary, events, provenance);
    flag_warnings(&mut doc, provenance, &summary.outcome.notices);
    facts(&mut doc, summary);
    bill::table(&mut doc, summary, 200);
    requirements(&mut doc, summary, provenance, replay);
    workloads::down_table(&mut doc, summary, 500);
    let timeline = plots.map(|plots| (plots, Timeline::new(summary.outcome.end, std::iter::once(plots), events)));
    timeline.iter().for_each(|(plots, timeline)| serving_charts(&mut doc, summary, plots, timeline));
    if !load::notable(summary).is_empty() {
        doc.heading("Keeping up with the load");
        load::table(&mut doc, summary, 500);
        timeline.iter().for_each(|(plots, timeline)| load_charts(&mut doc, summary, plots, timeline));
    }
    troubles(&mut doc, summary, 30);
    timeline.iter().for_each(|(plots, timeline)| charts(&mut doc, summary, plots, timeline));
    if !summary.workloads.is_empty() {
        doc.heading("Workloads");
        workloads::table(&mut doc, summary, 0, 500);
    }
    closing(&mut doc, provenance, &summary.outcome.notices);
    doc
}

fn serving_charts(doc: &mut Document, summary: &Summary, plots: &Plots, timeline: &Timeline<'_>) {
    // Workloads that fared just alike share a chart.
    let (mut groups, mut are_all_drawn) = (Vec::<(usize, u64)>::new(), true);
    let steps = |index: usize| {
        plots.workloads.get(index).map(|own| [&own.wanted, &own.serving].map(|series| Vec::from_iter(series.steps())))
    };
    let with_demand: Vec<_> =
        load::notable(summary).into_iter().take(MOST_WORKLOADS_DRAWN).map(|(at, ..)| at).collect();
    for index in least_available(summary).into_iter().filter(|index| !with_demand.contains(index)) {
        let own = steps(index);
        match groups.iter().position(|(first, _)| steps(*first) == own) {
            Some(at) => groups[at].1 += 1,
            None if groups.len() < MOST_WORKLOADS_DRAWN => groups.push((index, 0)),
            None => are_all_drawn = false,
        }
    }
    if !groups.is_empty() {
        doc.heading(match are_all_drawn {
            true => "Wanted and serving pods",
            false => "Wanted and serving pods, of the workloads that most need a look",
        });
        let chart = |&(index, others): &(usize, u64)| {
            let alike = if others > 0 { format!(", and {} more alike", count(others)) } else { String::new() };
            timeline.serving(format!("{}{alike}", summary.workloads[index].id()), plots, index).map(Chart::Lines)
        };
        doc.charts(groups.iter().filter_map(chart).collect());
        timeline.explain_marks(doc);
    }
}

fn load_charts(doc: &mut Document, summary: &Summary, plots: &Plots, timeline: &Timeline<'_>) {
    let drawn = load::notable(summary).into_iter().take(MOST_WORKLOADS_DRAWN);
    doc.charts(
        drawn
            .filter_map(|(index, own, load)| timeline.demand(own.id(), plots, index, load))
            .map(Chart::Lines)
            .collect(),
    );
    doc.text("Demand is in pods: those that the load needs at the HPA's target or, with no HPA, at their cpu request.");
    timeline.explain_marks(doc);
}

fn charts(doc: &mut Document, summary: &Summary, plots: &Plots, timeline: &Timeline<'_>) {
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
    let whole = total.into_iter().chain(timeline.nodes(plots)).chain(timeline.cost(plots)).map(Chart::Lines);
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

fn answer(summary: &Summary, events: &[Event], provenance: &Provenance) -> Document {
    let has_mode = summary.has_elastic || summary.spread != SpreadMode::Lenient;
    let details = [
        has_mode.then(|| format!("{} spread", summary.spread.as_str())),
        Some(format!("seed {}", summary.seed)),
        (summary.warm_up > Time::ZERO).then(|| format!("figures from {} on", words::duration(summary.warm_up))),
    ];
    let mut doc = opening(provenance, &Vec::from_iter(details.into_iter().flatten()).join(", "));
    match [story::tell(summary, events), load::tell(summary)]
        .into_iter()
        .flatten()
        .reduce(|one, next| one + " " + &next)
    {
        Some(story) => {
            doc.push(Block::Answer(story));
            doc.text(final_state(summary));
        }
        None => doc.push(Block::Answer(final_state(summary))),
    }
    doc
}

fn final_state(summary: &Summary) -> String {
    let (pods, end) = (summary.figures.pods, words::duration(summary.outcome.end));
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
    answer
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
        let causes = match summary.has_elastic {
            true => listed(&[no_node, gated, ("creating or starting", "mean_wait_s.starting")]),
            false => listed(&[no_node, ("starting", "mean_wait_s.starting")]),
        };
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
    for (name, own) in summary.resources.iter().filter(|(name, own)| name.contains('/') && own.peak_use > 0.0).take(5) {
        let share = |value| amount(Unit::Share, Some(value));
        let used = format!("requested: mean {}, at the end {}", share(own.mean_use), share(own.final_use));
        let stranded = format!("stranded: mean {}, at the end {}", share(own.mean_stranded), share(own.final_stranded));
        facts.push((
            name,
            if own.mean_stranded + own.final_stranded > 0.0 { format!("{used}; {stranded}") } else { used },
        ));
    }
    if value("instances.peak") > Some(0.0) {
        let billed = format!("{} vCPU-seconds", show("instances.vcpu_seconds"));
        facts.push(("Elastic instances", format!("peak {}, {billed}", show("instances.peak"))));
    }
    if value("cost.nodes") > Some(0.0) || value("cost.elastic") > Some(0.0) {
        let parts = [("total", "cost.total"), ("nodes", "cost.nodes"), ("elastic", "cost.elastic")];
        let price = |name| value(name).map_or("not priced".into(), words::number);
        let parts = parts.map(|(label, name)| format!("{label} {}", price(name))).join(", ");
        facts.push(("Cost", if summary.has_elastic { parts } else { price("cost.total") }));
    }
    doc.push(Block::Facts(facts.into_iter().map(|(label, text)| (label.into(), text)).collect()));
}

fn troubles(doc: &mut Document, summary: &Summary, most: usize) {
    let of_workloads = summary.workloads.iter().flat_map(|w| w.reasons.iter().map(move |reason| (Some(w), reason)));
    let mut reasons: Vec<_> = of_workloads.chain(summary.bare_reasons.iter().map(|reason| (None, reason))).collect();
    reasons.sort_by_key(|(workload, reason)| {
        let is_down = workload.is_some_and(|w| w.figures.availability.is_some_and(|own| own.is_down_at_end));
        (!is_down, reason.phase != Phase::Pending, Reverse(reason.pods))
    });
    let line = |(workload, reason): (Option<&WorkloadSummary>, &Reason)| {
        let who = match (workload, reason.pods) {
            (Some(workload), pods) => format!("{} of {}", counted(pods, "pod"), workload.id()),
            (None, 1) => format!("pod {}", reason.first_pod),
            (None, pods) => format!("pod {} and {} more", reason.first_pod, count(pods - 1)),
        };
        format!("{who}, {}: {}", reason.phase.as_str(), reason.text)
    };
    doc.list("Stuck", summary.outcome.stuck.clone(), most);
    doc.list("Why pods are not running", reasons.into_iter().map(line).collect(), most);
    // The opening has told of a single one.
    if summary.outcome.holds.len() > 1 {
        let mut holds: Vec<_> = summary.outcome.holds.iter().collect();
        holds.sort_by_key(|hold| Reverse(hold.time));
        doc.list("Held by disruption budgets", holds.into_iter().map(story::held).collect(), most);
    }
}

fn requirements(doc: &mut Document, summary: &Summary, provenance: &Provenance, replay: &str) {
    let mut all_met = true;
    let lines = provenance.require.iter().map(|requirement| {
        let finding = Finding::new(requirement, summary);
        let met = requirement.is_met_by(finding.judged());
        all_met &= met;
        format!("{requirement} is {}: {}", if met { "met" } else { "NOT MET" }, super::finding(requirement, &finding))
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
        // Start-up is told by the pending times.
        let tells =
            figure.name != "missing_pod_seconds" && values.iter().flatten().any(|&value| value != figure.best());
        tells.then(|| std::iter::once(label.into()).chain(cells).collect())
    });
    doc.table(1, header, rows);
}
