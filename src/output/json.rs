//! `summary.json`.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::provenance::Provenance;
use crate::metrics::{Figure, Figures, RESOURCES, Scope, Summary, Unit, WorkloadSummary, split_notices};
use crate::model::Time;
use crate::study::Finding;

pub fn write_pretty(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    // Through a buffer of its own, since a call through `dyn` for every token is slow.
    let mut buffered = io::BufWriter::new(out);
    serde_json::to_writer_pretty(&mut buffered, value)?;
    buffered.write_all(b"\n").and_then(|()| buffered.flush())
}

/// A count is written without a fraction, and a figure that is missing or infinite as null.
pub fn figure_value(unit: Unit, value: Option<f64>) -> serde_json::Value {
    match value {
        Some(count) if unit == Unit::Count && count.is_finite() => (count as u64).into(),
        other => other.into(),
    }
}

pub struct SummaryJson<'a>(pub &'a Summary, pub &'a Provenance);

impl Serialize for SummaryJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let SummaryJson(summary, provenance) = *self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("seed", &summary.seed)?;
        map.serialize_entry("spread", summary.spread.as_str())?;
        map.serialize_entry("end_reason", summary.end_reason())?;
        map.serialize_entry("scorer", &provenance.scorer)?;
        Layout::of(Scope::Run).write(&mut map, &summary.figures)?;
        map.serialize_entry(RESOURCES, &ResourcesJson(summary))?;
        let requirements = provenance.require.iter().map(|requirement| {
            let finding = Finding::new(requirement, summary);
            let met = requirement.is_met_by(finding.judged());
            json!({"condition": requirement, "met": met, "workload": finding.workload})
        });
        map.serialize_entry("requirements", &requirements.collect::<Vec<_>>())?;
        map.serialize_entry("stuck", &summary.outcome.stuck)?;
        let upgrades = summary.outcome.upgrades.iter().map(|own| {
            json!({
                "subject": own.subject,
                "began_s": own.began.seconds(),
                "ended_s": own.ended.map(Time::seconds),
                "nodes": own.nodes,
                "nodes_done": own.nodes_done,
            })
        });
        map.serialize_entry("upgrades", &upgrades.collect::<Vec<_>>())?;
        let holds = summary.outcome.holds.iter();
        let holds =
            holds.map(|own| json!({"subject": own.subject, "budget": own.budget, "held_s": own.time.seconds()}));
        map.serialize_entry("holds", &holds.collect::<Vec<_>>())?;
        let groups = summary.bill.iter().map(|own| {
            json!({
                "group": own.group,
                "capacity_type": own.capacity_type.as_str(),
                "launched": own.launched,
                "removed": own.removed,
                "nodes_at_end": own.at_end,
                "node_hours": own.node_hours,
                "cost": own.cost,
            })
        });
        map.serialize_entry("groups", &groups.collect::<Vec<_>>())?;
        let (warnings, _) = split_notices(&summary.outcome.notices);
        map.serialize_entry("warnings", &[&provenance.warnings[..], &warnings].concat())?;
        let layout = Layout::of(Scope::Workload);
        let workloads: Vec<_> = summary.workloads.iter().map(|workload| WorkloadJson(workload, &layout)).collect();
        map.serialize_entry("workloads", &workloads)?;
        map.end()
    }
}

struct ResourcesJson<'a>(&'a Summary);

impl Serialize for ResourcesJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let layout = Layout::of(Scope::Resource);
        let entries =
            self.0.resources.iter().map(|(name, own)| (name, FiguresJson(Figures::of_resource(*own), &layout)));
        serializer.collect_map(entries)
    }
}

struct FiguresJson<'a>(Figures, &'a Layout);

impl Serialize for FiguresJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.1.write(&mut map, &self.0)?;
        map.end()
    }
}

struct WorkloadJson<'a>(&'a WorkloadSummary, &'a Layout);

impl Serialize for WorkloadJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let WorkloadJson(workload, layout) = *self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("namespace", &workload.info.namespace)?;
        map.serialize_entry("kind", &workload.info.kind)?;
        map.serialize_entry("name", &workload.info.name)?;
        layout.write(&mut map, &workload.figures)?;
        map.end()
    }
}

/// Each figure with its name split at the dot: the key of its object, and its key in it if it has one.
struct Layout(Vec<Entry>);
type Entry = (&'static str, &'static str, &'static Figure);

impl Layout {
    fn of(scope: Scope) -> Layout {
        let entry = |figure: &'static Figure| {
            let (outer, inner) = figure.name.split_once('.').unwrap_or((figure.name, ""));
            (outer, inner, figure)
        };
        // That key has the list, of which the figure is the length.
        Layout::grouped(Figure::all(scope).filter(|figure| figure.name != "stuck").map(entry).collect())
    }

    /// New figures come last, for the sake of tables' columns, but here they have to join their object.
    fn grouped(entries: Vec<Entry>) -> Layout {
        let mut sorted = entries.clone();
        sorted.sort_by_key(|entry| entries.iter().position(|first| first.0 == entry.0));
        Layout(sorted)
    }

    fn write<M: SerializeMap>(&self, map: &mut M, figures: &Figures) -> Result<(), M::Error> {
        self.0.chunk_by(|a, b| a.0 == b.0).try_for_each(|group| map.serialize_entry(group[0].0, &Group(group, figures)))
    }
}

struct Group<'a>(&'a [Entry], &'a Figures);

impl Serialize for Group<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = |figure: &Figure| figure_value(figure.unit, figure.of(self.1));
        match self.0 {
            [(_, "", figure)] => value(figure).serialize(serializer),
            group => serializer.collect_map(group.iter().map(|(_, key, figure)| (key, value(figure)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_that_is_added_last_joins_its_object() {
        let figure = Figure::named(Scope::Run, "pods.running").unwrap();
        let layout = Layout::grouped(vec![("pods", "old", figure), ("other", "", figure), ("pods", "new", figure)]);
        let mut serializer = serde_json::Serializer::new(Vec::new());
        let mut map = serializer.serialize_map(None).unwrap();
        layout.write(&mut map, &Figures::default()).unwrap();
        map.end().unwrap();
        assert_eq!(serializer.into_inner(), br#"{"pods":{"old":0,"new":0},"other":0}"#);
    }
}
