//! `plan`: the value that it found, and the values that it tried.

use serde_json::{Value, json};

use super::study::{self, Replay, varied_value, with_unit, worst_cell};
use super::{closing, flag_warnings, opening};
use crate::output::chart::{Chart, Line, Lines, Style};
use crate::output::document::{Block, Document};
use crate::output::provenance::Provenance;
use crate::output::words::{self, counted};
use crate::study::plan::Plan;
use crate::study::{Digest, PointDigest};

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
            json!({"value": varied_value(&self.value(index)), "runs": point.runs, "misses": point.misses})
        });
        json!({
            "value": self.plan.answer.map(|index| varied_value(&self.value(index))),
            "path": self.plan.span.path,
            "seeds": self.seeds,
            "untried_below": self.plan.untried(),
            "tried": tried.collect::<Vec<_>>(),
        })
    }

    fn value(&self, point: usize) -> String {
        self.plan.span.value(self.plan.steps[point])
    }

    fn answer(&self) -> Document {
        let Plan { span, answer, digest, .. } = self.plan;
        let mut doc = opening(self.provenance, &format!("a plan for {span}"));
        let needs: Vec<String> = digest.requirements.iter().map(ToString::to_string).collect();
        let goal = format!("meets {} on {}", words::list(&needs, 8), study::seeds(self.provenance, self.seeds));
        let untried = self.plan.untried();
        let tried = if untried > 0 { " tried" } else { "" };
        doc.push(Block::Answer(match answer {
            Some(point) => format!("{}={} is the lowest value{tried} that {goal}.", span.path, self.value(*point)),
            None => format!("No value{tried} from {} to {} {goal}.", span.value(span.low), span.value(span.high)),
        }));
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
        let row = |(index, point): (usize, &PointDigest)| {
            let verdict = match point.misses {
                0 if *answer == Some(index) => "the answer",
                0 => "passes",
                _ => "fails",
            };
            let worst =
                point.requirements.iter().zip(&digest.requirements).map(|(w, r)| worst_cell(w.value, r.figure.unit));
            [self.value(index), verdict.into(), point.runs.to_string(), point.misses.to_string()]
                .into_iter()
                .chain(worst)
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

    /// Why the value just below the answer will not do or, without an answer, the highest.
    fn nearest_miss(&self, doc: &mut Document, replay: Replay<'_>) {
        let Plan { answer, digest, grid, trials, .. } = self.plan;
        let Some(point) = answer.unwrap_or(digest.points.len()).checked_sub(1) else { return };
        let trials: Vec<_> = trials.iter().filter(|trial| trial.point == point).cloned().collect();
        let there = Digest::of(digest.points.len(), &digest.requirements, &trials);
        doc.heading(format!("Why not {}", self.value(point)));
        for (at, trial) in there.worst_misses.iter().enumerate().filter_map(|(at, t)| Some((at, t.as_ref()?))) {
            study::miss(doc, &there, at, trial, grid, replay);
        }
        study::stuck(doc, &there, grid);
    }

    fn chart(&self, at: usize) -> Chart {
        let Plan { span, steps, answer, digest, .. } = self.plan;
        let requirement = &digest.requirements[at];
        let x = |point: usize| span.number(steps[point]).parse().unwrap_or(0.0);
        let worst =
            |(index, point): (usize, &PointDigest)| (x(index), point.requirements[at].value.unwrap_or(f64::INFINITY));
        // The high end is left out when it would squeeze all the rest into a corner.
        let shown = answer.filter(|&point| x(steps.len() - 1) - x(0) > 4.0 * (x(point) - x(0) + 1.0));
        let points =
            digest.points.iter().enumerate().take(shown.map_or(usize::MAX, |point| point + 2)).map(worst).collect();
        Chart::Lines(Lines {
            title: requirement.to_string(),
            x_label: if span.unit.is_empty() { span.path.clone() } else { format!("{} ({})", span.path, span.unit) },
            y_label: with_unit(requirement.figure.name, requirement.figure.unit),
            lines: vec![Line { name: "worst of the seeds run".into(), points, ..Line::default() }],
            style: Style::Dots,
            marks: answer.iter().map(|&point| (x(point), format!("answer: {}", self.value(point)))).collect(),
            limit: Some((requirement.bound, "required".into())),
            ..Lines::default()
        })
    }
}
