//! The winner in words: against today's input, and with all that casts doubt on it.

use super::{View, mean};
use crate::output::document::{Block, Document};
use crate::output::views::study::{self, no_mean};
use crate::output::views::{finding, opening};
use crate::output::words::{self, count, counted};
use crate::study::minimize::{Fate, Minimum};

impl View<'_> {
    pub(super) fn answer(&self) -> Document {
        let Minimum { space, digest, .. } = self.minimum;
        let objective = &space.objective;
        let mut doc = opening(self.provenance, &format!("a plan for the lowest {objective}"));
        let goal = study::goal(self.provenance, self.seeds);
        let verdict = match self.minimum.winner() {
            Some(point) => format!(
                "{} has the lowest mean {objective}, {}, of the points that meet {goal}.",
                space.grid.label(point),
                self.amount(mean(&digest.points[point]))
            ),
            None if self.count(Fate::Unranked) > 0 => format!("No point both has a mean {objective} and meets {goal}."),
            None => format!("No point meets {goal}."),
        };
        doc.push(Block::Answer(verdict));
        doc.text(self.against_today());
        let doubts = [self.unranked(), self.unasked_trouble(), self.uneven_ends(), self.edges()];
        doubts.into_iter().flatten().for_each(|doubt| doc.text(format!("⚠ {doubt}")));
        doc
    }

    fn against_today(&self) -> String {
        let Minimum { space, digest, today, .. } = self.minimum;
        let now = &today.points[0];
        let failures = study::failures(today, now).map(|(requirement, worst)| {
            let (misses, seeds) = (count(worst.misses), counted(now.runs, "seed"));
            format!("{requirement} on {misses} of {seeds} ({})", finding(requirement, &worst.finding))
        });
        let verdict = match now.misses {
            0 => "passes".into(),
            _ => format!("fails {}", words::list(&failures.collect::<Vec<_>>(), 3)),
        };
        let (opening, objective) = (format!("Today, with nothing varied, the input {verdict}."), &space.objective);
        let Some(before) = mean(now) else {
            return format!("{opening} Its {objective} is {}.", no_mean(objective.figure()));
        };
        let change = self.minimum.winner().and_then(|point| mean(&digest.points[point])).map(|after| {
            let (size, side) = ((after - before).abs(), if after < before { "less" } else { "more" });
            match size {
                0.0 => ", and the answer's is the same".into(),
                _ if before == 0.0 => format!(", and the answer's is {} {side}", self.amount(Some(size))),
                _ => {
                    let percent = words::number(100.0 * size / before);
                    format!(", and the answer's is {} ({percent}%) {side}", self.amount(Some(size)))
                }
            }
        });
        format!("{opening} Its {objective} is {}{}.", self.amount(Some(before)), change.unwrap_or_default())
    }

    fn unranked(&self) -> Option<String> {
        let (space, first) = (&self.minimum.space, self.minimum.points_with(Fate::Unranked).next()?);
        Some(format!(
            "{} is {} at {} that passed the seeds run, such as {}. Such a point is not ranked, though it \
             might be the best.",
            space.objective,
            no_mean(space.objective.figure()),
            counted(self.count(Fate::Unranked), "point"),
            space.grid.label(first)
        ))
    }

    fn unasked_trouble(&self) -> Option<String> {
        let trouble = study::unasked_trouble(&self.digest_at(self.minimum.winner()?), &self.minimum.space.grid)?;
        Some(format!("It passes, but {trouble}"))
    }

    /// A cost grows with the length of its run.
    fn uneven_ends(&self) -> Option<String> {
        let Minimum { space, fates, trials, .. } = self.minimum;
        let name = space.objective.figure().name;
        let grows = name.starts_with("cost.") || name == "nodes.hours" || name.ends_with("seconds");
        let ends = || trials.iter().filter(|trial| fates[trial.point] != Fate::Fails).map(|trial| trial.end_seconds());
        let (first, last) = (ends().reduce(f64::min)?, ends().reduce(f64::max)?);
        let when = match (first == last, words::seconds(first), words::seconds(last)) {
            (true, ..) if last > 0.0 => return None,
            (true, ..) => "The runs take no time".into(),
            (false, first, last) => format!("The runs end at different times, from {first} to {last}"),
        };
        grows.then(|| format!("{when}, and {name} grows with time. Give them one length with --until."))
    }

    fn edges(&self) -> Option<String> {
        let space = &self.minimum.space;
        let indexes = space.dimensions.iter().zip(space.grid.indexes(self.minimum.winner()?));
        let edges = indexes.filter_map(|(dimension, index)| {
            let span = dimension.as_range().filter(|span| span.low < span.high)?;
            let step = span.low + index as u64;
            let is_edge = step == span.high || step == span.low && step > 0;
            is_edge.then(|| format!("{}={}", span.path, span.value(step)))
        });
        let edges: Vec<String> = edges.collect();
        (!edges.is_empty())
            .then(|| format!("A value outside a range may do better: the answer is at an end, {}.", edges.join(", ")))
    }
}
