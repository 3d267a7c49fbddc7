//! Runs the README and each page under docs/, from top to bottom, in a scratch folder with a copy of scenarios/.
//!
//! | Fence | What is done |
//! | --- | --- |
//! | `sh` | Each `zonesim` or `cargo run` command has to exit with 0, or with N if it ends in `# exits N`. |
//! | `output` | Each line but `...` has to be in what the `sh` block before it printed. |
//! | `yaml` | Saved under the name in a first line of `# NAME.yaml`. Run, if it is a whole Scenario. |
//! | Any other | Nothing. Fence as `console` what cannot run here. |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Sandbox, assert_has};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

fn pages() -> Vec<PathBuf> {
    [files(".", "md"), files("docs", "md")].concat()
}

/// The prose, and each fenced block with its language.
fn parse(page: &Path) -> (String, Vec<(String, String)>) {
    let (mut prose, mut blocks, mut is_fenced) = (String::new(), Vec::<(String, String)>::new(), false);
    for line in fs::read_to_string(page).unwrap().lines() {
        match (line.trim_start().strip_prefix("```"), blocks.last_mut()) {
            (Some(_), _) if is_fenced => is_fenced = false,
            (Some(language), _) => {
                is_fenced = true;
                blocks.push((language.to_string(), String::new()));
            }
            (None, Some((_, block))) if is_fenced => block.extend([line, "\n"]),
            (None, _) => prose.extend([line, "\n"]),
        }
    }
    (prose, blocks)
}

/// Gives all that the block's commands printed.
fn run_commands(sandbox: &Sandbox, block: &str) -> String {
    let mut printed = String::new();
    for line in block.replace("\\\n", " ").lines().map(str::trim) {
        let Some(rest) = ["zonesim ", "cargo run --release -- "].iter().find_map(|start| line.strip_prefix(start))
        else {
            continue;
        };
        let wanted = rest.rsplit_once("# exits ").map_or(0, |(_, status)| status.parse().unwrap());
        let script = format!("zonesim() {{ \"$ZONESIM\" \"$@\"; }}; exec 2>&1; zonesim {rest}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("ZONESIM", env!("CARGO_BIN_EXE_zonesim")).current_dir(sandbox.path("."));
        let done = shell.output().unwrap();
        printed += &String::from_utf8_lossy(&done.stdout);
        assert_eq!(done.status.code(), Some(wanted), "{line}\n{printed}");
    }
    printed
}

fn follow(page: &Path) {
    let sandbox = Sandbox::new();
    for file in files("scenarios", "yaml") {
        sandbox.write(&format!("scenarios/{}", file.file_name().unwrap().display()), fs::read(&file).unwrap());
    }
    let mut printed = String::new();
    for (language, block) in parse(page).1 {
        match &*language {
            "sh" => printed = run_commands(&sandbox, &block),
            "output" => assert_has(&printed, &block.lines().filter(|line| line.trim() != "...").collect::<Vec<_>>()),
            "yaml" => {
                let title = block.lines().next().and_then(|line| line.strip_prefix("# "));
                let name =
                    title.filter(|title| title.ends_with(".yaml") && !title.contains(' ')).unwrap_or("block.yaml");
                sandbox.write(name, &block);
                if block.contains("kind: Scenario") {
                    sandbox.zonesim(&["run", name]).exits(0);
                }
            }
            _ => {}
        }
    }
}

#[test]
#[cfg(unix)]
fn every_page_works_as_written() {
    // A thread a page, so that a failure names its page and hides no other's.
    std::thread::scope(|scope| {
        for page in pages() {
            let thread = std::thread::Builder::new().name(page.display().to_string());
            thread.spawn_scoped(scope, move || follow(&page)).unwrap();
        }
    });
}

/// As GitHub derives them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    parse(page).0.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        let prose = parse(&page).0;
        for (link, _) in prose.split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let resolves = target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|own| own == anchor));
            broken.extend((!resolves && !link.contains("://")).then(|| format!("{}: {link}", page.display())));
        }
    }
    assert_eq!(broken, Vec::<String>::new());
}
