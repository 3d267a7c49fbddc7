//! `compare`: what each variant bought against the baseline, and what it cost.

use serde_json::{Map, Value, json};

use super::study::{self, Replay, mean_cell, telling_figures};
use super::timeline::{Timeline, wait_chart, wait_line, waits_by_cause};
use super::{closing, flag_warnings, opening, run};
use crate::metrics::{Figure, Scope};
use crate::output::chart::{Chart, Lines};
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{self, NONE, amount, counted, number};
use crate::study::compare::Comparison;
use crate::study::{Estimate, Grid};

/// The figures that the answer speaks of. The table has the rest.
const SPOKEN: [&str; 6] =
    ["max_skew", "seconds_over_max_skew", "pending_s.mean", "scale_up_s.to_100", "pods.pending", "cost.total"];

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
                |(_, f): (_, &Figure)| (f.name.into(), json!(self.comparison.difference(index, f).estimate()));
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
        if self.seeds() == 1 {
            doc.push(Block::Answer("One seed cannot tell a difference from luck. Raise --seeds.".into()));
        } else {
            self.comparison.challengers().for_each(|variant| doc.push(Block::Answer(self.verdict(variant))));
        }
        if paths.is_empty() && self.comparison.variants.iter().all(|variant| variant.scenario.elastic.is_none()) {
            doc.text("The strict gate waits only for elastic instances, and this scenario has no `elastic` capacity.");
        }
        doc
    }

    fn verdict(&self, variant: usize) -> String {
        let Comparison { variants, baseline, digest, .. } = self.comparison;
        let (ours, theirs) = (&variants[variant].label, &variants[*baseline].label);
        let (mut spoken, mut others, mut any_differs) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()], false);
        for (at, label, figure) in telling_figures(digest) {
            let (new, old) = (digest.points[variant].headlines[at], digest.points[*baseline].headlines[at]);
            let difference = self.comparison.difference(variant, figure).estimate();
            any_differs |= difference.map_or(new.missing != old.missing, |d| d.interval != Some([0.0, 0.0]));
            let is_worse = match difference {
                Some(difference) if difference.is_clear() => difference.mean > 0.0,
                // A scale-up that never finishes is worse than any that does.
                None if figure.name.starts_with("scale_up") && new.missing != old.missing => new.missing > old.missing,
                _ => continue,
            };
            let (label, new, old) =
                (label[..1].to_lowercase() + &label[1..], mean_cell(figure, &new), mean_cell(figure, &old));
            let lists = if SPOKEN.contains(&figure.name) { &mut spoken } else { &mut others };
            lists[usize::from(is_worse)].push(format!("{label} ({old} → {new})"));
        }
        let [bought, cost] =
            [0, 1].map(|side| words::list(if spoken[side].is_empty() { &others[side] } else { &spoken[side] }, 6));
        let seeds = counted(self.seeds(), "seed");
        match (bought.is_empty(), cost.is_empty()) {
            (true, true) => {
                let why = if any_differs { "any difference may be luck" } else { "these are the same on every seed" };
                format!(
                    "{seeds} cannot tell {ours} from {theirs} by skew, pending time or cost: {why}.{}",
                    self.other_differences(variant)
                )
            }
            (false, true) => format!("Against {theirs}, {ours} lowers {bought}, at no cost that {seeds} can show."),
            (true, false) => format!("Against {theirs}, {ours} raises {cost}, for no gain that {seeds} can show."),
            (false, false) => format!("Against {theirs}, {ours} lowers {bought}. In return it raises {cost}."),
        }
    }

    /// A sentence on the figures outside the table that clearly differ, if any do.
    fn other_differences(&self, variant: usize) -> String {
        let clear = Figure::all(Scope::Run).filter_map(|figure| {
            let mean = self.comparison.difference(variant, figure).estimate().filter(Estimate::is_clear)?.mean;
            Some(format!("{} ({})", figure.name, signed(figure, mean)))
        });
        match words::list(&clear.collect::<Vec<_>>(), 4) {
            none if none.is_empty() => none,
            figures => format!(" It does differ in {figures}."),
        }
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
            let Some(difference) = self.comparison.difference(variant, figure).estimate() else { return NONE.into() };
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

        // The workload that the baseline spreads worst. Its index may differ from variant to variant.
        let focus = run::most_skewed(summary).first().map(|&index| &summary.workloads[index]);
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
        let waits = runs().map(|(style, (name, (summary, plots)))| wait_line(name, style, summary, plots, 0));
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

fn signed(figure: &Figure, difference: f64) -> String {
    format!("{}{}", if difference > 0.0 { "+" } else { "" }, amount(figure.unit, Some(difference)))
}

fn push_on_one_scale(doc: &mut Document, charts: Vec<Lines>) {
    let points = charts.iter().flat_map(|chart| &chart.lines).flat_map(|line| &line.points);
    let y_reach = points.fold(0.0, |highest, point| point.1.max(highest));
    doc.charts(charts.into_iter().map(|chart| Chart::Lines(Lines { y_reach, ..chart })).collect());
}
