//! `compare`: what each variant bought against the baseline, and what it cost.

use serde_json::{Map, Value, json};

use super::study::{self, Replay, mean_cell, signed, telling_figures};
use super::timeline::{Timeline, wait_chart, wait_line, waits_by_cause};
use super::verdict::Verdict;
use super::workloads::{most_skewed, shortfall};
use super::{closing, flag_warnings, opening};
use crate::metrics::Figure;
use crate::output::chart::{Chart, Lines};
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{self, NONE, counted, number};
use crate::study::compare::Comparison;
use crate::study::{Estimate, Grid};

pub struct View<'a> {
    pub comparison: &'a Comparison,
    pub grid: &'a Grid,
    pub provenance: &'a Provenance,
}

impl View<'_> {
    pub fn brief(&self, replay: Replay<'_>) -> Document {
        let mut doc = self.answer();
        self.means(&mut doc);
        self.differences(&mut doc);
        self.troubles(&mut doc, replay);
        doc
    }

    pub fn report(&self, replay: Replay<'_>) -> Document {
        let (mut doc, notices) = (self.answer(), self.comparison.digest.notices());
        flag_warnings(&mut doc, self.provenance, &notices);
        self.troubles(&mut doc, replay);
        self.charts(&mut doc);
        self.means(&mut doc);
        self.differences(&mut doc);
        closing(&mut doc, self.provenance, &notices);
        doc
    }

    pub fn json(&self) -> Value {
        let Comparison { variants, baseline, digest, .. } = self.comparison;
        let variant = |index: usize| {
            let difference =
                |(_, f): (_, &Figure)| (f.name.into(), json!(self.comparison.paired(index, f).difference.estimate()));
            let mut entry = Map::from_iter([("name".into(), variants[index].name.clone().into())]);
            entry.extend(study::point_json(self.grid, index, &digest.points[index]));
            entry.insert("differences".into(), Value::Object(Figure::headlines().map(difference).collect()));
            entry
        };
        json!({
            "seeds": self.seeds(),
            "baseline": variants[*baseline].name,
            "variants": (0..variants.len()).map(variant).collect::<Vec<_>>(),
            "requirements": study::requirements_json(digest, self.grid),
        })
    }

    fn seeds(&self) -> u64 {
        self.comparison.digest.runs / self.comparison.variants.len() as u64
    }

    fn answer(&self) -> Document {
        let paths: Vec<String> = self.grid.axes.iter().map(|axis| axis.path.clone()).collect();
        let subject = if paths.is_empty() { "spread modes".into() } else { words::list(&paths, 4) };
        let mut doc =
            opening(self.provenance, &format!("{subject} compared on {}", study::seeds(self.provenance, self.seeds())));
        for variant in self.comparison.challengers() {
            doc.push(Block::Answer(Verdict { comparison: self.comparison, variant, seeds: self.seeds() }.text()));
        }
        if self.seeds() == 1 {
            doc.text("On one seed, any difference may be luck. Raise --seeds.");
        }
        study::downtime(&self.comparison.digest, self.grid)
            .into_iter()
            .for_each(|text| doc.text(words::capitalized(&text)));
        if paths.is_empty() && self.comparison.variants.iter().all(|variant| variant.scenario.elastic.is_none()) {
            doc.text("The strict gate waits only for elastic instances, and this scenario has no `elastic` capacity.");
        }
        doc
    }

    fn means(&self, doc: &mut Document) {
        let Comparison { variants, digest, .. } = self.comparison;
        let row = |(at, label, figure): (usize, &str, &Figure)| {
            let cells = digest.points.iter().map(|point| mean_cell(figure, &point.headlines[at]));
            std::iter::once(label.into()).chain(cells).collect()
        };
        let header = std::iter::once(String::new()).chain(variants.iter().map(|variant| variant.name.clone()));
        let mut rows: Vec<Vec<String>> = telling_figures(digest).into_iter().map(row).collect();
        if !digest.requirements.is_empty() {
            let met = digest.points.iter().map(|point| format!("{}/{}", point.runs - point.misses, point.runs));
            rows.push(std::iter::once("Seeds that meet the requirements".into()).chain(met).collect());
        }
        if !rows.is_empty() {
            doc.heading(format!("Means over {}", counted(self.seeds(), "seed")));
            doc.table(1, header.collect(), rows);
        }
        if telling_figures(digest).iter().any(|(.., figure)| figure.name == "pods.pending") {
            doc.text("Pods left Pending count with their wait so far, so pending times are lower bounds.");
        }
    }

    fn differences(&self, doc: &mut Document) {
        let Comparison { variants, baseline, digest, .. } = self.comparison;
        let figures = telling_figures(digest);
        let cell = |variant, figure: &Figure| {
            let Some(difference) = self.comparison.paired(variant, figure).difference.estimate() else {
                return NONE.into();
            };
            let mean = signed(figure, difference.mean);
            match difference {
                Estimate { interval: Some([0.0, 0.0]), .. } => "same".into(),
                Estimate { interval: Some([low, high]), .. } if low == high => format!("{mean} on every seed"),
                Estimate { interval: Some([low, high]), .. } => {
                    format!(
                        "{}{mean} ({} to {})",
                        if difference.is_clear() { "" } else { "~ " },
                        number(low),
                        number(high)
                    )
                }
                _ => mean,
            }
        };
        let row = |(_, label, figure): (usize, &str, &Figure)| {
            std::iter::once(label.into()).chain(self.comparison.challengers().map(|v| cell(v, figure))).collect()
        };
        let rows: Vec<Vec<String>> = figures.into_iter().map(row).collect();
        if rows.iter().all(|row| row[1..].iter().all(|cell| cell == "same")) {
            return;
        }
        let any_unclear = rows.iter().flatten().any(|cell| cell.starts_with('~'));
        let names = self.comparison.challengers().map(|variant| variants[variant].name.clone());
        doc.heading(format!("Paired differences from {}, with 95% intervals", variants[*baseline].label));
        doc.table(1, std::iter::once(String::new()).chain(names).collect(), rows);
        if any_unclear {
            doc.text("~ marks a difference that these seeds cannot tell from none.");
        }
    }

    fn troubles(&self, doc: &mut Document, replay: Replay<'_>) {
        study::requirements(doc, &self.comparison.digest, self.grid, replay);
        study::stuck(doc, &self.comparison.digest, self.grid);
    }

    fn charts(&self, doc: &mut Document) {
        let Comparison { variants, baseline, examples, .. } = self.comparison;
        let Some((summary, _)) = examples.get(*baseline) else { return };
        let end = examples.iter().map(|(summary, _)| summary.outcome.end).max().unwrap_or_default();
        let timeline =
            Timeline::new(end, examples.iter().map(|(_, plots)| plots), &variants[*baseline].scenario.events);
        let runs = || variants.iter().map(|variant| variant.name.as_str()).zip(examples).enumerate();
        doc.heading(format!("Side by side, on seed {}", summary.seed));

        // The workload that any variant serves worst.
        let workloads = examples.iter().flat_map(|(summary, _)| &summary.workloads);
        if let Some((_, worst)) = workloads.rev().filter_map(|w| Some((shortfall(w)?, w))).max_by(|a, b| a.0.cmp(&b.0))
        {
            let serving = runs().filter_map(|(_, (name, (summary, plots)))| {
                let index = summary.workloads.iter().position(|other| other.id() == worst.id())?;
                timeline.serving(format!("{name}: {}", worst.id()), plots, index)
            });
            push_on_one_scale(doc, serving.collect());
        }

        // The workload that the baseline spreads worst. Its index may differ from variant to variant.
        let focus = most_skewed(summary).first().map(|&index| &summary.workloads[index]);
        let index_in = |other: &crate::metrics::Summary| {
            other.workloads.iter().position(|w| Some(w.id()) == focus.map(|f| f.id()))
        };
        let whose = focus.map_or("workloads".into(), |workload| workload.id());
        let running = runs().map(|(_, (name, (summary, plots)))| {
            timeline.running(format!("{name}: {whose} by zone"), plots, index_in(summary))
        });
        push_on_one_scale(doc, running.filter(|chart| !chart.lines.is_empty()).collect());

        let skews = runs().filter_map(|(style, (name, (summary, plots)))| {
            Some(timeline.line(name, style, &plots.workloads.get(index_in(summary)?)?.skew))
        });
        let skew = focus.map(|w| timeline.skew(format!("Skew of {whose}"), skews.collect(), w.info.zone_max_skew));
        let waits = runs().map(|(style, (name, (_, plots)))| wait_line(name, style, plots, 0));
        let waits =
            (summary.figures.pods.submitted > 0).then(|| wait_chart("Pending time".into(), waits.collect(), 0.0));
        doc.charts(skew.into_iter().chain(waits).map(Chart::Lines).collect());
        timeline.explain_marks(doc);

        let longest = examples.iter().filter_map(|(summary, _)| summary.figures.waits.max).fold(0.0, f64::max);
        let causes = runs().filter_map(|(_, (name, (s, plots)))| {
            waits_by_cause(format!("{name}: pending time by cause"), s, plots, longest)
        });
        doc.charts(causes.collect());
    }
}

fn push_on_one_scale(doc: &mut Document, charts: Vec<Lines>) {
    let points = charts.iter().flat_map(|chart| &chart.lines).flat_map(|line| &line.points);
    let y_reach = points.fold(0.0, |highest, point| point.1.max(highest));
    doc.charts(charts.into_iter().map(|chart| Chart::Lines(Lines { y_reach, ..chart })).collect());
}
