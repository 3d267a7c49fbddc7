//! The command line as a newcomer, a shell and a pipe meet it.

use crate::run::{slow_zone, small_cluster};
use crate::support::{SCENARIO, Sandbox, assert_has};

#[test]
fn the_demo_shows_both_modes_and_writes_nothing_unasked() {
    let sandbox = Sandbox::new();
    let done = sandbox.zonesim(&["run"]).exits(0);
    assert_has(&done.stdout, &["lenient strict", "Peak skew", "zonesim compare"]);
    assert!(sandbox.files(".").is_empty());
}

#[test]
fn every_scenario_is_listed_and_printed_as_it_is() {
    let sandbox = Sandbox::new();
    let listing = sandbox.zonesim(&["example"]).exits(0).stdout;
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|e| e == "yaml")) {
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        assert_has(&listing, &[&format!("{name} {}", text.lines().next().unwrap().strip_prefix("# ").unwrap())]);
        assert_eq!(sandbox.zonesim(&["example", name]).exits(0).stdout, text);
    }
    sandbox.zonesim(&["example", "brust"]).refuses(&["The nearest is burst"]);
}

#[test]
fn help_has_examples_and_shells_and_editors_get_their_files() {
    let sandbox = Sandbox::new();
    for command in ["run", "compare", "sweep", "plan", "merge", "replay", "example"] {
        assert_has(&sandbox.zonesim(&[command, "--help"]).exits(0).stdout, &["Example", &format!("zonesim {command}")]);
    }
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&sandbox.zonesim(&["completions", shell]).exits(0).stdout, &["deny-warnings"]);
    }
    let schema: serde_json::Value = serde_json::from_str(&sandbox.zonesim(&["schema"]).exits(0).stdout).unwrap();
    assert!(schema["properties"]["nodeGroups"].is_object());
}

#[test]
fn bad_usage_is_named() {
    for (args, word) in [
        (&["run", "--threads", "0"][..], "--threads"),
        (&["run", "--threads", "99999"], "limit"),
        (&["run", "--until", "soon"], "soon"),
        (&["run", "--spread", "tight"], "lenient"),
        (&["run", "--format", "xlsx"], "parquet"),
        (&["run", "--events"], "--out"),
        (&["run", "--out", "input.yaml"], "a folder is needed"),
        (&["run", "--require", "p99<=30"], "pending_s.p99"),
        (&["compare", "--seeds", "0"], "--seeds"),
        (&["compare", "--vary", "until=1m"], "two values"),
        (&["plan", "--vary", "elastic.stock=1..5"], "--require"),
        (&["replay", "."], "zonesim.json"),
    ] {
        Sandbox::with_scenario("").zonesim(args).refuses(&[word]);
    }
}

#[test]
fn a_title_with_no_name_does_not_read_as_an_error() {
    let sandbox = Sandbox::with_scenario(&small_cluster(6));
    for (line, subject) in [
        ("check --drill rest", "1 drill on 3 seeds"),
        ("plan --vary until=1s..2s --require stuck==0 --seeds 1", "a plan for until=1s..2s"),
    ] {
        let args = Vec::from_iter(line.split(' ').chain(["input.yaml", "--out", "out"]));
        assert_eq!(sandbox.zonesim(&args).exits(0).stdout.lines().next(), Some(&*format!("Results: {subject}")));
        assert_has(&sandbox.read("out/report.html"), &[&format!("<h1>zonesim: {subject}</h1>")]);
        assert_eq!(sandbox.json("out/zonesim.json")["name"], "");
    }
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_true_status() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    for (args, status) in [(&["run", "input.yaml", "--require", "max_skew<1"][..], 1), (&["completions", "bash"], 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let done = sandbox.command(args).stdout(writer).output().unwrap();
        assert_eq!(done.status.code(), Some(status));
        assert!(!String::from_utf8_lossy(&done.stderr).contains("pipe"));
    }
}

#[test]
fn a_users_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::with_scenario(&format!("name: \"a\\e[2Jb\"\n{}", slow_zone()));
    let done = sandbox.zonesim(&["run", "input.yaml"]).exits(0);
    assert_has(&done.stdout, &["a\\u{1b}[2Jb"]);
    let done = sandbox.zonesim_with_stdin(&["run", "-"], format!("{SCENARIO}\"\\e]0;x\\a\": 1")).exits(2);
    assert!(!done.stderr.contains(['\u{1b}', '\u{7}']), "{:?}", done.stderr);
}

#[test]
fn no_color_turns_colour_off() {
    let sandbox = Sandbox::new();
    let is_coloured = |no_color: &str| {
        let mut command = sandbox.command(&["run", "missing.yaml"]);
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap().stderr.contains(&0x1b)
    };
    assert_eq!([is_coloured(""), is_coloured("1")], [true, false]);
}

#[test]
fn deny_warnings_covers_those_of_the_run() {
    // Only a run shows that a pod with a host constraint lands on a virtual node.
    let sandbox = Sandbox::with_scenario(&slow_zone().replace("topology.kubernetes.io/zone", "kubernetes.io/hostname"));
    for command in ["run", "compare"] {
        assert_has(&sandbox.zonesim(&[command, "input.yaml"]).exits(0).stderr, &["warning:"]);
        sandbox.zonesim(&[command, "input.yaml", "--deny-warnings", "--out", "out"]).refuses(&["--deny-warnings"]);
        assert!(!sandbox.path("out").exists());
    }
}
