//! A run's workloads: which of them most need a look, and their tables.

use std::cmp::Reverse;

use super::story::per_million;
use super::strings;
use crate::metrics::{Figures, Summary, Unit, WorkloadSummary};
use crate::model::Time;
use crate::output::document::Document;
use crate::output::words::{NONE, amount, count, counted, duration, seconds};

pub const MOST_ZONES: usize = 8;

pub fn excess_skew(workload: &WorkloadSummary) -> u32 {
    let allowed = workload.info.zone_max_skew.unwrap_or(u32::MAX);
    workload.figures.spread.max_skew.unwrap_or(0).saturating_sub(allowed)
}

/// Greater for a workload whose pods served worse. `None` if it neither lost a pod that it wanted nor ends short of one.
pub fn shortfall(workload: &WorkloadSummary) -> Option<impl Ord + use<>> {
    let own = workload.replicas?;
    let at_end = (own.serving < own.wanted).then_some((own.wanted, own.serving));
    let [at_end, fall] = [at_end, own.setbacks.deepest_fall].map(|counts| counts.map(per_million).map(Reverse));
    let (downtime, stuck) = (workload.downtime(), workload.figures.stuck);
    (downtime.is_some() || stuck > 0 || at_end.or(fall).is_some()).then_some((downtime, stuck, at_end, fall))
}

/// Indexes of the workloads that have a `shortfall`, the greatest first.
pub fn least_available(summary: &Summary) -> Vec<usize> {
    let mut ranked: Vec<_> =
        (0..).zip(&summary.workloads).filter_map(|(at, w)| Some((Reverse(shortfall(w)?), at))).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, index)| index).collect()
}

/// Indexes of the workloads that have zones and had pods, by how far their skew went past what they allow.
pub fn most_skewed(summary: &Summary) -> Vec<usize> {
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

/// Downtime first, then what is stuck or Pending, then skew.
fn by_concern(summary: &Summary) -> Vec<&WorkloadSummary> {
    let mut order: Vec<_> = summary.workloads.iter().collect();
    order.sort_by_cached_key(|workload| {
        let Figures { pods, waits, stuck, .. } = workload.figures;
        let wait = waits.max.unwrap_or(0.0).to_bits();
        Reverse((workload.downtime(), stuck, pods.pending, excess_skew(workload), wait, pods.submitted))
    });
    order
}

fn serving_at_end(workload: &WorkloadSummary) -> String {
    workload
        .replicas
        .map_or(NONE.into(), |own| format!("{} of {}", count(own.serving.into()), count(own.wanted.into())))
}

/// Those that were ever down: from when, and for how long.
pub fn down_table(doc: &mut Document, summary: &Summary, most: usize) {
    let down = summary.down();
    let row = |workload: &&WorkloadSummary| {
        let (own, setbacks) = (workload.figures.availability?, workload.replicas?.setbacks);
        let from = match (setbacks.first_down, setbacks.times_down) {
            (None, _) => "never up".into(),
            (Some(time), 1) => duration(time),
            (Some(time), times) => format!("{}, {} times", duration(time), count(times.into())),
        };
        let time = match seconds(own.down.seconds()) {
            _ if own.is_down_for_good => "for good".into(),
            time if own.is_down_at_end => format!("{time} so far"),
            time => time,
        };
        Some(vec![workload.id(), from, time, serving_at_end(workload)])
    };
    if !down.is_empty() {
        doc.heading("Down, with no pod serving");
        doc.table(
            1,
            strings(["Workload", "From", "How long", "Serving at the end"]),
            down.iter().take(most).filter_map(row),
        );
    }
    if down.len() > most {
        doc.text(format!("These are the worst {most} of {}. summary.json has them all.", count(down.len() as u64)));
    }
}

/// Leaves out the first `skipped`, which are told of already.
pub fn table(doc: &mut Document, summary: &Summary, skipped: usize, most: usize) {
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
    let row = |workload: &&WorkloadSummary| {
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
    let (ranked, other) = (by_concern(summary).split_off(skipped), if skipped > 0 { "other " } else { "" });
    let first = if skipped > 0 { "Other workloads" } else { "Workload" };
    let header = [first, "Running", "By zone", "Pending", "Peak skew", "maxSkew", "Time over", "Wait p99"];
    if !ranked.is_empty() {
        doc.table(1, strings(header), ranked.iter().take(most).map(row));
    }
    if ranked.len() > most {
        let all = count(ranked.len() as u64);
        doc.text(format!(
            "These are the {most} of {all} {other}workloads that most need a look. summary.json has them all."
        ));
    }
}
