//! The flags that several commands share.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::example;
use crate::input::{Override, Source, parse_duration};
use crate::model::Error;
use crate::output::table::Format;
use crate::output::words::shell_word;
use crate::study::Requirement;

const MOST_THREADS: u64 = 1024;

/// What to simulate.
#[derive(Args, Clone, Default)]
pub struct InputFlags {
    /// YAML or JSON files, folders of them, or - for standard input. With none, the built-in demo
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The namespace of objects and names that give none, in place of the scenario's
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Leave out the warnings that end in [CODE], in place of the scenario's allowWarnings
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow_warning: Vec<String>,
    /// The seed of all chance, in place of the scenario's
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How a DoNotSchedule zone constraint is read, in place of the scenario's mode
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["strict", "lenient", "anyway"]))]
    pub spread: Option<String>,
    /// The simulated time at which to stop, such as 90s or 1h30m
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| parse_duration(text).map(|_| text.to_owned()))]
    pub until: Option<String>,
    /// Change one field: elastic.failureRate=0.1, deployment/web.spec.replicas=30
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<Override>,
}

impl InputFlags {
    pub fn of_file(path: PathBuf) -> InputFlags {
        InputFlags { inputs: vec![path], ..InputFlags::default() }
    }

    pub fn sources(&self) -> Result<Vec<Source>, Error> {
        if self.inputs.is_empty() {
            return Ok(vec![example::demo()?]);
        }
        let source = |path: &PathBuf| if path.as_os_str() == "-" { Source::Stdin } else { Source::Path(path.clone()) };
        Ok(self.inputs.iter().map(source).collect())
    }

    /// The named flags come last, and so win over `--set`.
    pub fn overrides(&self) -> Vec<Override> {
        let seed = self.seed.map(|seed| seed.to_string());
        let namespace = self.namespace.as_ref().map(|name| json!(name).to_string());
        let allowed = (!self.allow_warning.is_empty()).then(|| json!(self.allow_warning).to_string());
        let named = [
            ("namespace", &namespace),
            ("allowWarnings", &allowed),
            ("seed", &seed),
            ("scheduler.spread", &self.spread),
            ("until", &self.until),
        ];
        let named = named.into_iter().filter_map(|(path, value)| Some(Override::new(path, value.as_ref()?)));
        self.set.iter().cloned().chain(named).collect()
    }

    /// The `zonesim run` command line for these flags.
    pub fn run_command(&self) -> String {
        let path = |path: &PathBuf| match path.to_string_lossy() {
            name if name.len() > 1 && name.starts_with('-') => format!("./{name}"),
            name => name.into(),
        };
        let mut words: Vec<String> = self.inputs.iter().map(path).collect();
        let sets = self.set.iter().map(|set| ("--set", Some(format!("{}={}", set.path, set.value))));
        let seed = self.seed.map(|seed| seed.to_string());
        let allowed = self.allow_warning.iter().map(|code| ("--allow-warning", Some(code.clone())));
        let named = [
            ("--namespace", self.namespace.clone()),
            ("--seed", seed),
            ("--spread", self.spread.clone()),
            ("--until", self.until.clone()),
        ];
        words
            .extend(sets.chain(allowed).chain(named).filter_map(|(flag, value)| Some([flag.into(), value?])).flatten());
        words.iter().fold("zonesim run".into(), |line, word| format!("{line} {}", shell_word(word)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Text,
    Json,
    Markdown,
}

/// The flags of `run`, which every study takes too.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub input: InputFlags,
    /// Exit with status 1 unless this holds: 'pending_s.p99<=30', 'deployment/web.min_running>=8'
    #[arg(long, value_name = "CONDITION")]
    pub require: Vec<Requirement>,
    /// Write tables, figures and report.html to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The formats of the tables
    #[arg(long, value_delimiter = ',', default_value = "csv,parquet")]
    pub format: Vec<Format>,
    /// What goes to standard output
    #[arg(long, value_name = "FORM", default_value = "text")]
    pub output: Output,
    /// Exit with status 2, and write nothing, if there is a warning
    #[arg(long)]
    pub deny_warnings: bool,
    #[command(flatten)]
    pub threads: Threads,
}

#[derive(Args, Clone, Copy)]
pub struct Threads {
    /// How many threads simulate. It changes no result [default: one for each core]
    #[arg(long, value_name = "N", value_parser = count_up_to(MOST_THREADS))]
    threads: Option<u64>,
}

impl Threads {
    /// Does the work inside a pool, where forking is cheap.
    pub fn install<T: Send>(self, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        let threads = self.threads.unwrap_or(0) as usize;
        // As much stack as a main thread has, since the input is read here.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
        pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?.install(work)
    }
}

pub fn count_up_to(most: u64) -> impl Fn(&str) -> Result<u64, String> + Clone {
    move |text| {
        let count = text.parse().ok().filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| format!("expected a whole number from 1 to the limit of {most}"))
    }
}
