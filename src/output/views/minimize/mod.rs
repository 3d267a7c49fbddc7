//! `plan --minimize`: the winner, against today's input and the runners-up, and how the search went.

mod answer;
mod search;

use serde_json::{Map, Value, json};

use super::study::{self, Replay, values_json, worst_cell};
use super::{closing, flag_warnings};
use crate::output::document::Document;
use crate::output::provenance::Provenance;
use crate::output::words::{NONE, amount};
use crate::study::minimize::{Fate, Minimum};
use crate::study::{Digest, PointDigest};

/// Each with its key in `plan.json`, and its words. The first four were run.
const FATES: [(Fate, &str, &str); 6] = [
    (Fate::Passes, "passes", "passed"),
    (Fate::Fails, "fails", "failed"),
    (Fate::Unranked, "unranked", "without a mean"),
    (Fate::Outdone, "outdone", "too high after some seeds"),
    (Fate::Skipped, "skipped", "too high before any run"),
    (Fate::Invalid, "invalid", "invalid"),
];

pub struct View<'a> {
    pub minimum: &'a Minimum,
    pub seeds: u64,
    pub provenance: &'a Provenance,
}

impl View<'_> {
    pub fn brief(&self, replay: Replay<'_>) -> Document {
        let mut doc = self.answer();
        self.ranking(&mut doc);
        self.search(&mut doc);
        // Not in the report, since it names a place in a file that a replay does not have.
        if let Some(refusal) = &self.minimum.space.first_refusal {
            doc.text(format!("The first invalid point is the one {refusal}"));
        }
        self.nearest_miss(&mut doc, replay);
        doc
    }

    pub fn report(&self, replay: Replay<'_>) -> Document {
        let (mut doc, notices) = (self.answer(), self.minimum.digest.notices());
        flag_warnings(&mut doc, self.provenance, &notices);
        self.ranking(&mut doc);
        doc.charts(self.chart().into_iter().collect());
        self.search(&mut doc);
        self.nearest_miss(&mut doc, replay);
        self.points_run(&mut doc);
        closing(&mut doc, self.provenance, &notices);
        doc
    }

    pub fn json(&self) -> Value {
        let Minimum { space, fates, placed, digest, today, .. } = self.minimum;
        let entry = |index: usize| {
            let mut entry = study::point_json(&space.grid, index, &digest.points[index]);
            entry.insert("verdict".into(), names(fates[index]).0.into());
            entry.insert("figure".into(), json!(digest.points[index].minimized.estimate()));
            entry.insert("failed".into(), study::failures_json(digest, &digest.points[index]));
            entry
        };
        let (winner, now) = (self.minimum.winner(), &today.points[0]);
        let tally = FATES.map(|(fate, key, _)| (key.to_owned(), self.count(fate).into()));
        json!({
            "values": winner.map(|point| values_json(&space.grid, point)),
            "minimize": space.objective,
            "figure": winner.and_then(|point| digest.points[point].minimized.estimate()),
            "seeds": self.seeds,
            "today": {
                "passes": now.misses == 0,
                "figure": now.minimized.estimate(),
                "failed": study::failures_json(today, now),
            },
            "runners_up": placed.iter().skip(1).map(|&point| entry(point)).collect::<Vec<_>>(),
            "points": Map::from_iter(tally),
            "tried": self.run().map(entry).collect::<Vec<_>>(),
        })
    }

    fn count(&self, fate: Fate) -> u64 {
        self.minimum.points_with(fate).count() as u64
    }

    fn run(&self) -> impl Iterator<Item = usize> {
        (0..self.minimum.fates.len()).filter(|&point| self.minimum.digest.points[point].runs > 0)
    }

    fn amount(&self, value: Option<f64>) -> String {
        amount(self.minimum.space.objective.figure().unit, value)
    }

    fn digest_at(&self, point: usize) -> Digest {
        self.minimum.digest.at(point, &self.minimum.trials)
    }

    fn header(&self, first: &str, more: &[&str]) -> Vec<String> {
        let Minimum { space, digest, .. } = self.minimum;
        let paths = space.grid.axes.iter().map(|axis| axis.path.clone());
        let worst = digest.requirements.iter().map(|requirement| format!("Worst {}", requirement.subject));
        let figures = [space.objective.to_string()].into_iter().chain(more.iter().map(|&label| label.into()));
        [first.into()].into_iter().chain(paths).chain(figures).chain(worst).collect()
    }

    /// With no `point`, today's.
    fn row(&self, first: String, point: Option<usize>, more: Option<String>) -> Vec<String> {
        let Minimum { space, digest, today, .. } = self.minimum;
        let (values, own) = match point {
            Some(at) => (space.grid.overrides(at).into_iter().map(|set| set.value).collect(), &digest.points[at]),
            None => (vec![NONE.to_owned(); space.grid.axes.len()], &today.points[0]),
        };
        let worst = own.requirements.iter().zip(&digest.requirements);
        let worst = worst.map(|(worst, requirement)| worst_cell(worst.finding.judged(), requirement.figure.unit));
        [first].into_iter().chain(values).chain([self.amount(mean(own))]).chain(more).chain(worst).collect()
    }

    fn ranking(&self, doc: &mut Document) {
        let Minimum { space, placed, today, .. } = self.minimum;
        if placed.is_empty() {
            return;
        }
        let has_ranges = space.dimensions.iter().any(|dimension| dimension.as_range().is_some());
        doc.heading(match space.has_families() && has_ranges {
            true => "The best points, each with other listed values",
            false => "The best points",
        });
        let rows = placed.iter().enumerate().map(|(at, &point)| self.row((at + 1).to_string(), Some(point), None));
        let now = self.row(if today.all_met() { "today" } else { "today, fails" }.into(), None, None);
        doc.table(1 + space.grid.axes.len(), self.header("Place", &[]), rows.chain([now]));
    }
}

fn mean(point: &PointDigest) -> Option<f64> {
    point.minimized.estimate().map(|estimate| estimate.mean)
}

fn names(fate: Fate) -> (&'static str, &'static str) {
    FATES.iter().find(|(own, ..)| *own == fate).map_or(("", ""), |&(_, key, words)| (key, words))
}
