//! How the search went: what it ran and skipped, and why a lower point would not do.

use super::{FATES, View, mean, names};
use crate::output::chart::{Chart, Line, Lines, Style};
use crate::output::document::Document;
use crate::output::views::study::{self, Replay, with_unit};
use crate::output::words::{self, count, counted};
use crate::study::minimize::{Fate, Minimum};

const MOST_ROWS: usize = 1000;

impl View<'_> {
    pub(super) fn search(&self, doc: &mut Document) {
        let Minimum { space, digest, .. } = self.minimum;
        let told = |fates: &[(Fate, &str, &str)]| {
            let met = fates.iter().filter(|(fate, ..)| self.count(*fate) > 0);
            let parts: Vec<_> = met.map(|(fate, _, words)| format!("{} {words}", count(self.count(*fate)))).collect();
            if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
        };
        let (all, run) = (space.grid.points as u64, self.run().count() as u64);
        doc.heading("The search");
        doc.text(format!(
            "Of {}, it ran {}{} and skipped {}{}. That took {} of a sweep's {}, and assumes nothing: a point is left \
             only when it fails or is proved too high.",
            counted(all, "point"),
            count(run),
            told(&FATES[..4]),
            count(all - run),
            told(&FATES[4..]),
            count(digest.runs),
            counted(all * self.seeds, "run"),
        ));
        let hopeless = self.hopeless_values();
        if !hopeless.is_empty() {
            doc.text(format!("No point passes with {}.", words::list(&hopeless, 6)));
        }
    }

    /// The listed values with which every point fails, where others do better.
    fn hopeless_values(&self) -> Vec<String> {
        let Minimum { space, fates, placed, .. } = self.minimum;
        let mut has_hope: Vec<_> =
            space.grid.axes.iter().map(|axis| vec![placed.is_empty(); axis.values.len()]).collect();
        for point in (0..fates.len()).filter(|&point| ![Fate::Fails, Fate::Invalid].contains(&fates[point])) {
            has_hope.iter_mut().zip(space.grid.indexes(point)).for_each(|(values, index)| values[index] = true);
        }
        let lists = space.dimensions.iter().zip(has_hope).filter_map(|(own, hope)| Some((own.as_list()?, hope)));
        let values = lists.flat_map(|(axis, hope)| axis.values.iter().zip(hope).map(move |own| (&axis.path, own)));
        values.filter(|(_, (_, hope))| !hope).map(|(path, (value, _))| format!("{path}={value}")).collect()
    }

    /// A point that fails one step below the winner along a range or, without a winner, the last that fails.
    fn nearest_failure(&self) -> Option<usize> {
        let Minimum { space, fates, .. } = self.minimum;
        let Some(winner) = self.minimum.winner() else { return self.minimum.points_with(Fate::Fails).next_back() };
        let indexes = space.grid.indexes(winner);
        let ranges =
            (0..indexes.len()).rev().filter(|&at| space.dimensions[at].as_range().is_some() && indexes[at] > 0);
        ranges.map(|at| winner - space.grid.stride(at)).find(|&point| fates[point] == Fate::Fails)
    }

    pub(super) fn nearest_miss(&self, doc: &mut Document, replay: Replay<'_>) {
        if let Some(point) = self.nearest_failure() {
            let grid = &self.minimum.space.grid;
            study::why_not(doc, &grid.label(point), &self.digest_at(point), grid, replay);
        }
    }

    pub(super) fn points_run(&self, doc: &mut Document) {
        let Minimum { space, fates, digest, .. } = self.minimum;
        let row = |at: usize| self.row(names(fates[at]).1.into(), Some(at), Some(count(digest.points[at].runs)));
        doc.heading("Points run");
        doc.table(
            1 + space.grid.axes.len(),
            self.header("Verdict", &["Seeds run"]),
            self.run().take(MOST_ROWS).map(row),
        );
        if self.run().count() > MOST_ROWS {
            doc.text(format!("These are the first {}. plan.json has them all.", counted(MOST_ROWS as u64, "point")));
        }
    }

    /// Along the last range, a line through each placed point.
    pub(super) fn chart(&self) -> Option<Chart> {
        let Minimum { space, placed, digest, today, .. } = self.minimum;
        let (grid, winner) = (&space.grid, self.minimum.winner()?);
        let (across, span) =
            space.dimensions.iter().enumerate().rev().find_map(|(at, own)| Some((at, own.as_range()?)))?;
        let x = |index: usize| span.position(span.low + index as u64);
        let starts = placed.iter().map(|&point| point - grid.indexes(point)[across] * grid.stride(across));
        let line = |(style, start): (usize, usize)| {
            let others = grid.overrides(start).into_iter().filter(|set| set.path != span.path);
            let y = |index: usize| Some((x(index), mean(&digest.points[start + index * grid.stride(across)])?));
            let name = others.map(|set| set.value).collect::<Vec<_>>().join(", ");
            Line { name, style, points: (0..grid.axes[across].values.len()).filter_map(y).collect(), ..Line::default() }
        };
        let objective = space.objective.to_string();
        Some(Chart::Lines(Lines {
            title: format!("Mean {objective} of the points run, passing or not"),
            x_label: span.path_with_unit(),
            y_label: with_unit(&objective, space.objective.figure().unit),
            lines: starts.collect::<indexmap::IndexSet<_>>().into_iter().enumerate().map(line).collect(),
            style: Style::Dots,
            marks: vec![(x(grid.indexes(winner)[across]), "answer".into())],
            limit: mean(&today.points[0]).map(|mean| (mean, "today".into())),
            ..Lines::default()
        }))
    }
}
