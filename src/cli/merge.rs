//! `zonesim merge`: joins the shards of a sweep into the results that the whole sweep would have given.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::caller::Caller;
use super::flags::{InputFlags, Output};
use super::outlet::Outlet;
use super::study::replayer;
use super::{Verdict, console, sweep};
use crate::model::Error;
use crate::output::journal::{Header, Journal, Reader};
use crate::output::provenance::{Command, Provenance, RESOLVED_INPUT, TRIALS, VERSION};
use crate::output::views::sweep::View;
use crate::output::words;
use crate::study::sweep::{FinishedRuns, Layout, Shard};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  zonesim merge shard-* --out results")]
pub struct Args {
    /// The --out folder of each shard
    #[arg(value_name = "SHARD", required = true)]
    shards: Vec<PathBuf>,
    /// Write the joined results to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace another sweep that --out holds
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// What goes to standard output
    #[arg(long, value_name = "FORM", default_value = "text")]
    output: Output,
}

struct Part<'a> {
    folder: &'a Path,
    provenance: Provenance,
    study: String,
    shard: Shard,
}

pub fn main(args: &Args) -> Result<Verdict, Error> {
    let parts = one_of_each(&args.shards)?;
    let mut provenance = parts[0].provenance.clone();
    if let Command::Sweep { shard, .. } = &mut provenance.command {
        *shard = Shard::WHOLE;
    }
    if provenance.zonesim != VERSION {
        console::note(&format!(
            "these runs were made by zonesim {}, and {VERSION} only joins them",
            provenance.zonesim
        ));
    }
    let (layout, header) = sweep::layout(&provenance)?;
    let journal = Journal::open(None, header.clone(), &layout, None)?;
    parts.iter().try_for_each(|part| copy_runs(part, &layout, &journal))?;
    let digest = sweep::digest_of(&provenance, &layout, journal.trials())?;
    let view = View { digest: &digest, layout: &layout, provenance: &provenance };
    let input = parts[0].folder.join(RESOLVED_INPUT);
    let outlet =
        Outlet { caller: Caller::Terminal, out: args.out.clone(), output: Some(args.output), deny_warnings: false };
    if let Some(folder) = outlet.open_folder()? {
        Journal::earlier_runs(&folder, &header, args.overwrite)?;
        let copy_input = |out: &mut dyn io::Write| io::copy(&mut File::open(&input)?, out).map(drop);
        sweep::store(&folder, &view, journal.trials(), &copy_input, &outlet)?;
    }
    outlet.tell(&digest.notices())?;
    let brief = || view.brief(&replayer(&InputFlags::of_file(input), &layout.grid));
    outlet.show(&provenance, brief, &view)?;
    Ok(Verdict::of(digest.all_met()))
}

/// Every shard once and in order, or an error that names all that is missing, repeated or foreign.
fn one_of_each(folders: &[PathBuf]) -> Result<Vec<Part<'_>>, Error> {
    let (mut parts, mut faults) = (Vec::new(), Vec::new());
    for folder in folders {
        let name = folder.display();
        match Provenance::read(folder).map(|provenance| (provenance.command.clone(), provenance)) {
            Ok((Command::Sweep { study, shard, .. }, provenance)) => {
                parts.push(Part { folder, provenance, study, shard })
            }
            Ok(_) => faults.push(format!("foreign: {name} does not hold a sweep")),
            Err(error) => faults.push(format!("unfinished or not a shard: {error}")),
        }
    }
    let mut sweeps: BTreeMap<(String, u64), Vec<Part<'_>>> = BTreeMap::new();
    parts.into_iter().for_each(|part| sweeps.entry((part.study.clone(), part.shard.count)).or_default().push(part));
    // The sweep that most folders are of is taken to be the one meant, and of equals the one named first.
    let mut sweeps: Vec<Vec<Part<'_>>> = sweeps.into_values().collect();
    sweeps.sort_by_key(|parts| (std::cmp::Reverse(parts.len()), folders.iter().position(|f| f == parts[0].folder)));
    let mut sweeps = sweeps.into_iter();
    let mut ours = sweeps.next().unwrap_or_default();
    if let Some(first) = ours.first() {
        for other in sweeps.flatten() {
            let how = match other.study == first.study {
                true => "splits the sweep otherwise",
                false if other.provenance.zonesim != first.provenance.zonesim => "is from another version of zonesim",
                false => "has other inputs or flags",
            };
            let (name, shard, first) = (other.folder.display(), other.shard, first.folder.display());
            faults.push(format!("foreign: {name} (shard {shard}) {how} than {first}"));
        }
    }
    ours.sort_by_key(|part| part.shard.index);
    for same in ours.chunk_by(|a, b| a.shard == b.shard).filter(|same| same.len() > 1) {
        let names: Vec<_> = same.iter().map(|part| part.folder.display().to_string()).collect();
        faults.push(format!("repeated: shard {} is in {}", same[0].shard, words::list(&names, 10)));
    }
    let count = ours.first().map_or(0, |part| part.shard.count);
    let missing = (0..count).filter(|index| ours.binary_search_by_key(index, |part| part.shard.index).is_err());
    let missing: Vec<_> = missing.take(10_000).map(|index| Shard { index, count }.to_string()).collect();
    if !missing.is_empty() {
        faults.push(format!("missing: shard {}", words::list(&missing, 50)));
    }
    if faults.is_empty() { Ok(ours) } else { Err(Error::new(format!("cannot merge:\n  {}", faults.join("\n  ")))) }
}

fn copy_runs(part: &Part<'_>, whole: &Layout, journal: &Journal) -> Result<(), Error> {
    let (path, layout) = (part.folder.join(TRIALS), Layout { shard: part.shard, ..whole.clone() });
    let damaged = || Error::new(format!("{} is missing or damaged: run shard {} again", path.display(), part.shard));
    let header = Header::new(&part.study, part.shard, part.provenance.require.len());
    let mut reader = Reader::open(&path).filter(|reader| reader.header == header).ok_or_else(damaged)?;
    for slot in 0..layout.slots() {
        let trial = reader.next().filter(|trial| layout.slot_of(trial) == Some(slot)).ok_or_else(damaged)?;
        journal.add(whole.slot_of(&trial).ok_or_else(damaged)?, &trial)?;
    }
    Ok(())
}
