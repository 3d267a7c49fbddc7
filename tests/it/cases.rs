//! Runs each input under `tests/cases` on three seeds, against the `# expect:` lines at its top.
//!
//! | Line | Meaning |
//! | --- | --- |
//! | `2 pods phase=Pending zone!=a reason~"Insufficient cpu" ended_s=10..12` | So many rows of the table match. |
//! | `require CONDITION` | As `--require`. |
//! | `stuck TEXT`, `warning TEXT`, `no stuck`, `no warning` | The lists in `summary.json`. |

use std::fs;

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::support::{Row, Sandbox};

fn is_within(cell: &str, wanted: &str) -> bool {
    let (low, high) = wanted.split_once("..").unwrap_or((wanted, wanted));
    match [low, cell, high].map(str::parse::<f64>) {
        [Ok(low), Ok(number), Ok(high)] => (low..=high).contains(&number),
        _ => cell == wanted,
    }
}

fn matches(row: &Row, condition: &str) -> bool {
    let (column, rest) = condition.split_at(condition.find(['!', '=', '~']).unwrap());
    match rest.split_at(1) {
        ("~", part) => row[column].contains(part),
        ("!", wanted) => !is_within(&row[column], &wanted[1..]),
        (_, wanted) => is_within(&row[column], wanted),
    }
}

fn holds(words: &[&str], sandbox: &Sandbox) -> bool {
    let summary = sandbox.json("out/summary.json");
    let list = |name: &str| summary[if name == "warning" { "warnings" } else { name }].as_array().unwrap();
    match *words {
        ["require", condition] => {
            list("requirements").iter().any(|it| it["condition"] == condition && it["met"] == true)
        }
        ["no", name] => list(name).is_empty(),
        [name @ ("stuck" | "warning"), text] => list(name).iter().any(|it| it.as_str().unwrap().contains(text)),
        [count, table, ref conditions @ ..] => {
            let rows = sandbox.table(&format!("out/{table}.csv"));
            is_within(
                &rows.iter().filter(|row| conditions.iter().all(|it| matches(row, it))).count().to_string(),
                count,
            )
        }
        _ => panic!("no such expectation: {words:?}"),
    }
}

fn misses(path: &str, seed: &str) -> Vec<String> {
    let (text, sandbox) = (fs::read_to_string(path).unwrap(), Sandbox::new());
    let lines: Vec<_> = text.lines().filter_map(|line| shlex::split(line.strip_prefix("# expect:")?)).collect();
    assert!(!lines.is_empty(), "{path} expects nothing");
    let mut args = vec!["run", path, "--seed", seed, "--out", "out", "--format", "csv"];
    lines.iter().filter(|words| words[0] == "require").for_each(|words| args.extend(["--require", &words[1]]));
    let done = sandbox.zonesim(&args);
    assert!(matches!(done.status, Some(0 | 1)), "{path}: {}", done.stderr);
    let missed = lines.iter().filter(|words| !holds(&words.iter().map(String::as_str).collect::<Vec<_>>(), &sandbox));
    missed.map(|words| format!("{path}, seed {seed}: {}", words.join(" "))).collect()
}

#[test]
fn each_case_has_its_expected_result() {
    let files = WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).min_depth(2);
    let paths: Vec<String> = files.into_iter().map(|entry| entry.unwrap().path().display().to_string()).collect();
    assert!(paths.len() > 50);
    let missed: Vec<String> =
        paths.par_iter().flat_map_iter(|path| ["0", "1", "2"].map(|seed| misses(path, seed)).concat()).collect();
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
