//! The `runs` table of a study.

use super::Staging;
use super::journal::FIRST_FIGURES;
use super::provenance::Provenance;
use super::table::{Kind, MOST_RESOURCES, Table};
use crate::input::as_numbers;
use crate::metrics::{Figure, Figures, RESOURCES, ResourceFigures, Scope, Unit};
use crate::model::{Error, Name};
use crate::study::{Axis, Digest, Grid, Requirement, Trial};

pub struct RunsTable<'a> {
    table: Table,
    grid: &'a Grid,
    axis_kinds: Vec<Kind>,
    requirements: &'a [Requirement],
    /// The requirements whose figure, being a workload's, needs a column of its own.
    extra: Vec<usize>,
    /// The axes of durations or rates, each with its values as numbers.
    measured: Vec<(usize, Vec<Option<f64>>)>,
    resources: Vec<Name>,
}

impl<'a> RunsTable<'a> {
    pub fn create(
        staging: &mut Staging<'_>,
        provenance: &'a Provenance,
        grid: &'a Grid,
        digest: &Digest,
    ) -> Result<RunsTable<'a>, Error> {
        let requirements = &provenance.require[..];
        let is_first = |at: usize| requirements[..at].iter().all(|other| other.subject != requirements[at].subject);
        let extra: Vec<_> =
            (0..requirements.len()).filter(|&at| requirements[at].is_of_workload() && is_first(at)).collect();
        let axis_kinds: Vec<Kind> = grid.axes.iter().map(axis_kind).collect();
        let mut columns = vec![("seed", Kind::Seed), ("spread", Kind::Label)];
        columns.extend(grid.axes.iter().zip(&axis_kinds).map(|(axis, &kind)| (axis.path.as_str(), kind)));
        columns.push(("end_reason", Kind::Label));
        let figures = Figure::all(Scope::Run).map(|figure| (figure.name, figure_kind(figure)));
        columns.extend(figures.clone().take(FIRST_FIGURES));
        columns
            .extend(extra.iter().map(|&at| (requirements[at].subject.as_str(), figure_kind(requirements[at].figure))));
        columns.extend((!requirements.is_empty()).then_some(("requirements_met", Kind::Count)));
        // Released columns keep their places.
        columns.extend(figures.skip(FIRST_FIGURES));
        let (mut headings, mut measured) = (Vec::new(), Vec::new());
        for (at, axis) in grid.axes.iter().enumerate().filter(|(at, _)| axis_kinds[*at] == Kind::Label) {
            if let Some((ending, numbers)) = as_numbers(&axis.path, &axis.values) {
                headings.push(format!("{}{ending}", axis.path));
                measured.push((at, numbers));
            }
        }
        let resources: Vec<Name> = digest.resources.iter().take(MOST_RESOURCES).cloned().collect();
        for name in &resources {
            headings.extend(Figure::all(Scope::Resource).map(|figure| format!("{RESOURCES}.{name}.{}", figure.name)));
        }
        columns.extend(headings.iter().map(|heading| (heading.as_str(), Kind::Number)));
        let table = Table::create(staging, "runs", &columns, provenance)?;
        Ok(RunsTable { table, grid, axis_kinds, requirements, extra, measured, resources })
    }

    pub fn add(&mut self, trial: &Trial) {
        let (mut row, indexes) = (self.table.row(), self.grid.indexes(trial.point));
        row.seed(trial.seed).text(trial.spread.as_str());
        for ((axis, kind), &index) in self.grid.axes.iter().zip(&self.axis_kinds).zip(&indexes) {
            let value = axis.values[index].as_str();
            match kind {
                Kind::Count => row.count(value.parse().ok()),
                Kind::Number => row.number(value.parse().ok()),
                _ => row.text(value),
            };
        }
        row.text(trial.end_reason.as_str());
        let extra =
            self.extra.iter().map(|&at| (figure_kind(self.requirements[at].figure), trial.findings[at].reported));
        let figures = Figure::all(Scope::Run).map(figure_kind).zip(trial.figures.iter().copied());
        let met = (!self.requirements.is_empty()).then(|| (Kind::Count, Some(trial.meets(self.requirements).into())));
        for (kind, value) in
            figures.clone().take(FIRST_FIGURES).chain(extra).chain(met).chain(figures.skip(FIRST_FIGURES))
        {
            match kind {
                Kind::Count => row.count(value.map(|count| count as u64)),
                _ => row.number(value),
            };
        }
        for (axis, numbers) in &self.measured {
            row.number(numbers[indexes[*axis]]);
        }
        for name in &self.resources {
            let own = ResourceFigures::find(&trial.resources, name).map(Figures::of_resource);
            Figure::all(Scope::Resource).for_each(|figure| _ = row.number(own.as_ref().and_then(|own| figure.of(own))));
        }
    }

    pub fn finish(self) -> Result<(), Error> {
        self.table.finish()
    }
}

fn figure_kind(figure: &Figure) -> Kind {
    if figure.unit == Unit::Count { Kind::Count } else { Kind::Number }
}

fn axis_kind(axis: &Axis) -> Kind {
    if axis.values.iter().all(|value| value.parse::<i64>().is_ok_and(|count| count >= 0)) {
        Kind::Count
    } else if axis.values.iter().all(|value| value.parse().is_ok_and(f64::is_finite)) {
        Kind::Number
    } else {
        Kind::Label
    }
}
