//! `plan`: the value that it found, and the values that it tried.

use serde_json::{Value, json};

use super::study::{self, GRAVE, Replay, mean_cell, telling_figures, varied_value, with_unit, worst_cell};
use super::{closing, finding, flag_warnings, opening};
use crate::output::chart::{Chart, Line, Lines, Style};
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{self, count, counted};
use crate::study::plan::Plan;
use crate::study::{Digest, PointDigest, Requirement, Worst};

pub struct View<'a> {
    pub plan: &'a Plan,
    pub seeds: u64,
    pub provenance: &'a Provenance,
}

impl View<'_> {
    pub fn brief(&self, replay: Replay<'_>) -> Document {
        let mut doc = self.answer();
        self.table(&mut doc, 12);
        self.nearest_miss(&mut doc, replay);
        doc
    }

    pub fn report(&self, replay: Replay<'_>) -> Document {
        let (mut doc, notices) = (self.answer(), self.plan.digest.notices());
        flag_warnings(&mut doc, self.provenance, &notices);
        doc.charts((0..self.provenance.require.len()).map(|at| self.chart(at)).collect());
        self.table(&mut doc, usize::MAX);
        self.nearest_miss(&mut doc, replay);
        closing(&mut doc, self.provenance, &notices);
        doc
    }

    pub fn json(&self) -> Value {
        let tried = self.plan.digest.points.iter().enumerate().map(|(index, point)| {
            json!({
                "value": varied_value(&self.value(index)),
                "runs": point.runs,
                "misses": point.misses,
                "failed": study::failures_json(&self.plan.digest, point),
                "figures": study::means_json(point),
            })
        });
        json!({
            "value": self.plan.answer.map(|index| varied_value(&self.value(index))),
            "path": self.plan.span.path,
            "seeds": self.seeds,
            "untried_below": self.plan.untried(),
            "tried": tried.collect::<Vec<_>>(),
            "values": self.plan.answer.map(|index| study::values_json(&self.plan.grid, index)),
        })
    }

    fn value(&self, point: usize) -> String {
        self.plan.span.value(self.plan.steps[point])
    }

    /// The value just below the answer or, without an answer, the highest.
    fn nearest_failure(&self) -> Option<usize> {
        self.plan.answer.unwrap_or(self.plan.steps.len()).checked_sub(1)
    }

    fn digest_at(&self, point: usize) -> Digest {
        self.plan.digest.at(point, &self.plan.trials)
    }

    fn what_fails(&self, at: usize) -> String {
        let point = &self.plan.digest.points[at];
        let sentence = |(requirement, worst): (&Requirement, &Worst)| {
            let (misses, seeds) = (count(worst.misses), counted(point.runs, "seed"));
            format!(
                " At {}, {requirement} fails on {misses} of {seeds}: {}.",
                self.value(at),
                finding(requirement, &worst.finding)
            )
        };
        study::failures(&self.plan.digest, point).map(sentence).collect()
    }

    fn answer(&self) -> Document {
        let Plan { span, answer, digest, .. } = self.plan;
        let mut doc = opening(self.provenance, &format!("a plan for {span}"));
        let goal = study::goal(self.provenance, self.seeds);
        let untried = self.plan.untried();
        let tried = if untried > 0 { " tried" } else { "" };
        let verdict = match answer {
            Some(point) => {
                format!("{}={} is the lowest value{tried} that meets {goal}.", span.path, self.value(*point))
            }
            None => format!("No value{tried} from {} to {} meets {goal}.", span.value(span.low), span.value(span.high)),
        };
        doc.push(Block::Answer(
            verdict + &self.nearest_failure().map(|point| self.what_fails(point)).unwrap_or_default(),
        ));
        if let Some(trouble) = answer.and_then(|point| study::unasked_trouble(&self.digest_at(point), &self.plan.grid))
        {
            doc.text(format!("⚠ It passes, but {trouble}"));
        }
        let mut caveats = vec![match (untried, answer) {
            (0, Some(0)) => "It is the low end of the span, so a lower value may do too.".into(),
            (0, Some(_)) => "Every lower value was tried, and fails.".into(),
            (0, None) => "Every value was tried.".into(),
            _ => format!(
                "The span is wide, so {} between failing ones went untried, on the assumption that they fail too. \
                 A narrower span is tried in full.",
                counted(untried, "value")
            ),
        }];
        let above = answer.map_or(0..0, |point| point + 1..digest.points.len());
        let values = |fail: bool| {
            let points = above.clone().filter(|&point| (digest.points[point].misses > 0) == fail);
            words::list(&points.map(|point| self.value(point)).collect::<Vec<_>>(), 4)
        };
        match (values(true), values(false)) {
            (failing, _) if !failing.is_empty() => {
                caveats.push(format!("More is NOT always better: it fails at {failing}."))
            }
            (_, passing) if !passing.is_empty() => {
                caveats.push(format!("Above it, {passing} passed; no other was tried."))
            }
            _ => {}
        }
        doc.text(caveats.join(" "));
        doc
    }

    /// The last `most` rows, which are those around the answer.
    fn table(&self, doc: &mut Document, most: usize) {
        let Plan { span, answer, digest, .. } = self.plan;
        let mut header = vec![span.path.clone(), "Verdict".into(), "Seeds run".into(), "Missed".into()];
        header.extend(digest.requirements.iter().map(|requirement| format!("Worst {}", requirement.subject)));
        let mut outages = telling_figures(digest);
        outages.retain(|&(at, _, figure)| {
            let cell = |point: &PointDigest| mean_cell(figure, &point.headlines[at]);
            let varies = digest.points.windows(2).any(|pair| cell(&pair[0]) != cell(&pair[1]));
            (figure.name == "seconds_down" || varies && GRAVE.contains(&figure.name))
                && digest.requirements.iter().all(|own| own.subject != figure.name)
        });
        header.extend(outages.iter().map(|(_, label, _)| (*label).into()));
        let row = |(index, point): (usize, &PointDigest)| {
            let failed: Vec<_> =
                study::failures(digest, point).map(|(requirement, _)| requirement.figure.name.into()).collect();
            let verdict = match point.misses {
                0 if *answer == Some(index) => "the answer".into(),
                0 => "passes".into(),
                _ if digest.requirements.len() == 1 => "fails".into(),
                _ => format!("fails {}", words::list(&failed, 2)),
            };
            let worst = point.requirements.iter().zip(&digest.requirements);
            [self.value(index), verdict, point.runs.to_string(), point.misses.to_string()]
                .into_iter()
                .chain(worst.map(|(worst, own)| worst_cell(worst.finding.judged(), own.figure.unit)))
                .chain(outages.iter().map(|&(at, _, figure)| mean_cell(figure, &point.headlines[at])))
                .collect()
        };
        let hidden = digest.points.len().saturating_sub(most);
        doc.heading(if hidden > 0 {
            format!("Values tried, after {hidden} lower ones that fail")
        } else {
            "Values tried".into()
        });
        doc.table(2, header, digest.points.iter().enumerate().skip(hidden).map(row));
    }

    fn nearest_miss(&self, doc: &mut Document, replay: Replay<'_>) {
        if let Some(point) = self.nearest_failure() {
            study::why_not(doc, &self.value(point), &self.digest_at(point), &self.plan.grid, replay);
        }
    }

    fn chart(&self, at: usize) -> Chart {
        let Plan { span, steps, answer, digest, .. } = self.plan;
        let requirement = &digest.requirements[at];
        let x = |point: usize| span.position(steps[point]);
        let worst = |(index, point): (usize, &PointDigest)| {
            (x(index), point.requirements[at].finding.judged().unwrap_or(f64::INFINITY))
        };
        // The high end is left out when it would squeeze all the rest into a corner.
        let shown = answer.filter(|&point| x(steps.len() - 1) - x(0) > 4.0 * (x(point) - x(0) + 1.0));
        let points =
            digest.points.iter().enumerate().take(shown.map_or(usize::MAX, |point| point + 2)).map(worst).collect();
        Chart::Lines(Lines {
            title: requirement.to_string(),
            x_label: span.path_with_unit(),
            y_label: with_unit(requirement.figure.name, requirement.figure.unit),
            lines: vec![Line { name: "worst of the seeds run".into(), points, ..Line::default() }],
            style: Style::Dots,
            marks: answer.iter().map(|&point| (x(point), format!("answer: {}", self.value(point)))).collect(),
            limit: Some((requirement.bound, "required".into())),
            ..Lines::default()
        })
    }
}
