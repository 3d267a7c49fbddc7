//! Runs the real binary, and reads what it wrote.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

/// What every scenario opens with.
pub const SCENARIO: &str = "apiVersion: zonesim/v1\nkind: Scenario\n";

/// A scratch folder, which is the working folder of the commands run in it.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    /// With `input.yaml` in it: `fields` as a Scenario.
    pub fn with_scenario(fields: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("input.yaml", format!("{SCENARIO}{fields}"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn table(&self, name: &str) -> Vec<Row> {
        read_table(&self.path(name))
    }

    /// Every entry of a folder, hidden ones too, with its bytes.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        entries.map(|e| (e.file_name().into_string().unwrap(), fs::read(e.path()).unwrap_or_default())).collect()
    }

    pub fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_zonesim"));
        command.args(args).current_dir(self.0.path());
        command
    }

    pub fn zonesim(&self, args: &[&str]) -> Done {
        self.zonesim_with_stdin(args, "")
    }

    pub fn zonesim_with_stdin(&self, args: &[&str], stdin: impl Into<Vec<u8>>) -> Done {
        Done::of(assert_cmd::Command::from_std(self.command(args)).write_stdin(stdin).output().unwrap())
    }

    /// `zonesim run ARGS`, which has to succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        let done = self.zonesim(&[&["run", "--out", "out", "--format", "csv"], args].concat()).exits(0);
        Run {
            pods: self.table("out/pods.csv"),
            zones: self.table("out/zones.csv"),
            nodes: self.table("out/nodes.csv"),
            machines: self.table("out/machines.csv"),
            events: if args.contains(&"--events") { self.table("out/events.csv") } else { Vec::new() },
            summary: self.json("out/summary.json"),
            report: self.read("out/report.html"),
            stdout: done.stdout,
            stderr: done.stderr,
        }
    }
}

/// Runs whole YAML or JSON documents.
#[track_caller]
pub fn run(documents: &str, flags: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("input.yaml", documents);
    sandbox.run(&[&["input.yaml"], flags].concat())
}

/// Runs a Scenario that is given without its `apiVersion` and `kind`.
#[track_caller]
pub fn run_scenario(fields: &str, flags: &[&str]) -> Run {
    run(&format!("{SCENARIO}{fields}"), flags)
}

#[derive(Debug)]
pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub fn of(output: std::process::Output) -> Done {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Done { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Done {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Exit status 2, and a message with all of `words`.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) {
        assert_has(&self.exits(2).stderr, words);
    }
}

/// Line breaks and runs of spaces count as one space.
#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for word in words {
        assert!(squeezed(text).contains(&squeezed(word)), "{word:?} is not in:\n{text}");
    }
}

pub struct Run {
    pub pods: Vec<Row>,
    pub zones: Vec<Row>,
    pub nodes: Vec<Row>,
    /// Empty without `--events`.
    pub events: Vec<Row>,
    pub machines: Vec<Row>,
    pub summary: Value,
    pub report: String,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// The pods of a workload, in one phase or, for `""`, in any.
    pub fn of(&self, workload: &str, phase: &str) -> Vec<&Row> {
        let wanted = |pod: &&Row| &pod["workload"] == workload && (phase.is_empty() || &pod["phase"] == phase);
        self.pods.iter().filter(wanted).collect()
    }

    /// The last pod to have had this name.
    #[track_caller]
    pub fn pod(&self, name: &str) -> &Row {
        self.pods.iter().rfind(|pod| &pod["pod"] == name).expect("a pod of that name")
    }

    /// A workload's entry in `summary.json`.
    #[track_caller]
    pub fn figures(&self, workload: &str) -> &Value {
        let workloads = self.summary["workloads"].as_array().unwrap();
        workloads.iter().find(|entry| entry["name"] == workload).expect("a workload of that name")
    }
}

/// One row of a CSV file. `row["zone"]` is a cell's text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row(pub BTreeMap<String, String>);

impl Row {
    /// `None` for an empty cell.
    pub fn number(&self, column: &str) -> Option<f64> {
        (!self[column].is_empty()).then(|| self[column].parse().unwrap())
    }

    /// Some cells, joined by commas.
    pub fn cells(&self, columns: &[&str]) -> String {
        columns.iter().map(|&column| &self[column]).collect::<Vec<_>>().join(",")
    }
}

impl std::ops::Index<&str> for Row {
    type Output = str;
    fn index(&self, column: &str) -> &str {
        self.0.get(column).unwrap_or_else(|| panic!("no column {column}"))
    }
}

fn read_table(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(|row| Row(row.unwrap())).collect()
}

/// How many rows have each value of a column.
pub fn tally<'a>(rows: impl IntoIterator<Item = &'a Row>, column: &str) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    rows.into_iter().for_each(|row| *counts.entry(&row[column]).or_default() += 1);
    counts.into_iter().collect()
}
