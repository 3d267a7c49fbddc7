//! What the commands for studies have in common.

use std::borrow::Borrow;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

use super::console::Progress;
use super::flags::{InputFlags, count_up_to};
use super::job::{Job, Origin};
use super::outlet::Outlet;
use crate::metrics::split_notices;
use crate::model::{Error, Notice, Time};
use crate::output::json::write_pretty;
use crate::output::provenance::{Provenance, REPORT, RESOLVED_INPUT};
use crate::output::{Document, Folder, RunsTable, Staging, interrupted, page, words};
use crate::study::{Digest, Grid, MOST_SEEDS, Said, Study, Trial};

#[derive(clap::Args, Clone, Copy)]
pub struct Seeds {
    /// How many seeds: the scenario's, and those after it
    #[arg(long, value_name = "N", default_value = "30", value_parser = count_up_to(MOST_SEEDS))]
    pub seeds: u64,
}

impl Job {
    /// Does some work with the study, under a progress bar that goes from `done` to `total` runs.
    pub fn study<T>(&self, seeds: u64, done: u64, total: Option<u64>, work: impl FnOnce(&Study<'_>) -> T) -> T {
        let (progress, runs) = (Progress::new(total), AtomicU64::new(done));
        let on_run = || {
            let runs = runs.fetch_add(1, Ordering::Relaxed) + 1;
            progress.set(runs, || words::counted(runs, "run"));
        };
        let Job { origin: Origin { inputs, overrides, .. }, scenario, provenance, .. } = self;
        let (requirements, objective) = (&provenance.require, provenance.command.objective());
        work(&Study { inputs, overrides, scenario, seeds, requirements, objective, on_run: &on_run })
    }

    /// Refuses a grid with a bad point.
    pub fn check_grid(&mut self, grid: &Grid) -> Result<(), Error> {
        let said = self.study(1, 0, None, |study| study.check(grid))?;
        self.take_in(said)
    }

    /// Keeps and tells what is said of a grid's points but not of the input as it stands.
    pub fn take_in(&mut self, (mut notices, mut assumptions): Said) -> Result<(), Error> {
        if self.origin.stored.is_some() {
            return Ok(());
        }
        let known = &self.provenance;
        notices.retain(|(Notice::Warning(text) | Notice::Note(text))| {
            !known.warnings.contains(text) && !known.notes.contains(text)
        });
        assumptions.retain(|text| !known.assumptions.contains(text));
        let (warnings, notes) = split_notices(&notices);
        self.provenance.warnings.extend(warnings);
        self.provenance.notes.extend(notes);
        self.provenance.assumptions.extend(assumptions);
        self.outlet.tell(&notices)
    }

    /// Writes the results of a study other than a sweep.
    pub fn store(
        &self,
        folder: &Folder,
        grid: &Grid,
        (trials, digest): (impl Iterator<Item = Result<impl Borrow<Trial>, Error>>, &Digest),
        files: StudyFiles<'_, impl Serialize>,
    ) -> Result<(), Error> {
        let mut staging = folder.stage()?;
        let mut table = RunsTable::create(&mut staging, &self.provenance, grid, digest)?;
        for trial in trials {
            table.add(trial?.borrow());
            interrupted::check()?;
        }
        table.finish()?;
        files.store(staging, &self.provenance, &|out| self.origin.write(&self.provenance.command, out), &self.outlet)
    }
}

/// What a study's results hold beside its runs.
pub struct StudyFiles<'a, T> {
    pub json_name: &'static str,
    pub json: &'a T,
    pub report: Document,
}

pub type WriteInput<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

impl<T: Serialize> StudyFiles<'_, T> {
    pub fn store(
        self,
        mut staging: Staging<'_>,
        provenance: &Provenance,
        input: WriteInput<'_>,
        outlet: &Outlet,
    ) -> Result<(), Error> {
        staging.write(self.json_name, |out| write_pretty(out, self.json))?;
        staging.write(REPORT, |out| page::write(out, &self.report))?;
        staging.write(RESOLVED_INPUT, input)?;
        outlet.commit(staging, provenance)
    }
}

/// Gives the command line that runs one trial of a study again. It names the trial's spread mode if `flags` name any.
pub fn replayer<'a>(flags: &InputFlags, grid: &'a Grid) -> impl Fn(&Trial) -> String + use<'a> {
    let flags = flags.clone();
    move |trial| {
        let spread = flags.spread.as_ref().map(|_| trial.spread.clone());
        let flags = at_point(flags.clone(), grid, trial.point);
        let until = trial.extended_to.map(|end| Time(end).to_string()).or(flags.until);
        InputFlags { seed: Some(trial.seed), spread, until, ..flags }.run_command()
    }
}

fn at_point(mut flags: InputFlags, grid: &Grid, point: usize) -> InputFlags {
    flags.set.extend(grid.overrides(point));
    // A named flag would win over the varied value.
    let is_varied = |path: &str| grid.axes.iter().any(|axis| axis.path == path);
    flags.until.take_if(|_| is_varied("until"));
    flags.namespace.take_if(|_| is_varied("namespace"));
    flags
}

/// As `replayer`, for a report, which has to read alike wherever its folder is.
pub fn stored_replayer(grid: &Grid) -> impl Fn(&Trial) -> String {
    replayer(&InputFlags::of_file(RESOLVED_INPUT.into()), grid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_varied_value_takes_the_place_of_its_named_flag() {
        let flags = InputFlags { namespace: Some("x".into()), until: Some("5s".into()), ..InputFlags::default() };
        for (axis, command) in [
            ("namespace=a,b", "zonesim run --set 'namespace=b' --until 5s"),
            ("until=1s,2s", "zonesim run --set 'until=2s' --namespace x"),
        ] {
            let grid = Grid::new(vec![axis.parse().unwrap()]).unwrap();
            assert_eq!(at_point(flags.clone(), &grid, 1).run_command(), command);
        }
    }
}
