//! What the tests of `tests/recorded` share: reading the cases and putting them to the binary.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::support::Sandbox;

/// The columns of `pods.csv` that a real cluster can fill too.
#[derive(Deserialize)]
pub struct PodRow {
    pub pod: String,
    #[serde(default)]
    pub node: String,
    #[serde(default)]
    pub zone: String,
    pub submitted_s: f64,
    pub scheduled_s: Option<f64>,
    pub running_s: Option<f64>,
    pub ended_s: Option<f64>,
}

/// Checks every case of one kind, and fails with all that differ. `ZONESIM_RECORDED` names another recording.
pub fn replay(kind: &str, check: fn(&Value) -> Result<(), String>) {
    let root = std::env::var_os("ZONESIM_RECORDED")
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded"), PathBuf::from);
    let mut files: Vec<_> = fs::read_dir(root.join(kind)).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let (mut total, mut failures) = (0, Vec::new());
    for file in files {
        let lines = BufReader::new(GzDecoder::new(File::open(&file).unwrap())).lines();
        let lines: Vec<_> = lines.map(Result::unwrap).collect();
        total += lines.len();
        failures.par_extend(lines.par_iter().filter_map(|line| {
            let case: Value = serde_json::from_str(line).unwrap();
            let failure = check(&case).err()?;
            Some(format!("{}, {}: {failure}", file.file_name().unwrap().display(), case["name"]))
        }));
    }
    assert!(total > 0, "no {kind} in {}", root.display());
    assert!(failures.is_empty(), "{}\n{} of {total} {kind} differ", failures.join("\n"), failures.len());
}

/// Standard output, or standard error if the command fails.
pub fn zonesim(sandbox: &Sandbox, args: &[&str], input: &Value) -> Result<String, String> {
    let done = sandbox.zonesim_with_stdin(args, input.to_string());
    if done.status == Some(0) { Ok(done.stdout) } else { Err(done.stderr) }
}

pub fn simulate(scenario: &Value, seed: usize) -> Result<Vec<PodRow>, String> {
    let sandbox = Sandbox::new();
    zonesim(&sandbox, &["run", "-", "--seed", &seed.to_string(), "--format", "csv", "--out", "out"], scenario)?;
    Ok(csv::Reader::from_path(sandbox.path("out/pods.csv")).unwrap().deserialize().map(Result::unwrap).collect())
}
