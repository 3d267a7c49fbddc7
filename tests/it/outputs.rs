//! The results folder: both formats, the same bytes every time, and nothing lost.

use std::fs::{self, File};
use std::process::Stdio;

use parquet::basic::LogicalType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::objects::spread_deployment;
use crate::run::slow_zone;
use crate::support::{Row, SCENARIO, Sandbox, assert_has};

const STREAM: &str = "{name: batch, rate: 40/s, lifetime: {exponential: {mean: 20s}}, \
                      template: {spec: {containers: [{name: c, image: app}]}}}";

/// Has every kind of cell, some empty and some not.
fn busy() -> String {
    format!(
        "seed: 3\nuntil: 90s\nmanifests: [{}]\narrivals: [{STREAM}]\nscheduler: {{spread: strict}}\n\
         elastic: {{zones: [a, b, c], creationTime: {{lognormal: {{p50: 5s, p99: 30s}}}}, failureRate: 0.2}}\n",
        spread_deployment("web", 90)
    )
}

/// More than one batch of pods.
fn large() -> String {
    format!(
        "until: 15m\narrivals: [{STREAM}]\nscheduler: {{percentageOfNodesToScore: 5}}\n\
         nodeGroups: [{{name: g, zones: [a, b, c], nodesPerZone: 90, allocatable: {{cpu: 8, memory: 32Gi}}}}]\n"
    )
}

fn parquet_rows(sandbox: &Sandbox, name: &str) -> Vec<Row> {
    let reader = SerializedFileReader::new(File::open(sandbox.path(name)).unwrap()).unwrap();
    let text = |field: &Field| match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Double(number) if number.fract() == 0.0 => format!("{number}.0"),
        Field::Double(number) => number.to_string(),
        other => other.to_string(),
    };
    let rows = reader.get_row_iter(None).unwrap().map(Result::unwrap);
    rows.map(|row| Row(row.get_column_iter().map(|(name, field)| (name.clone(), text(field))).collect())).collect()
}

#[test]
fn parquet_holds_the_same_rows_as_csv() {
    let sandbox = Sandbox::with_scenario(&busy());
    sandbox.zonesim(&["run", "input.yaml", "--out", "out", "--events"]).exits(0);
    let grid = ["--vary", "elastic.failureRate=0,0.5", "--vary", "until=1s,2s", "--vary", "elastic.stock=1,2"];
    let last_seed = u64::MAX.to_string();
    sandbox
        .zonesim(
            &[&["sweep", "input.yaml", "--out", "study", "--seed", &last_seed, "--seeds", "2"], &grid[..]].concat(),
        )
        .exits(0);
    for table in ["out/pods", "out/zones", "out/nodes", "out/events", "study/runs"] {
        let rows = sandbox.table(&format!("{table}.csv"));
        assert!(rows.len() > 10 && rows == parquet_rows(&sandbox, &format!("{table}.parquet")), "{table}");
    }
}

#[test]
fn parquet_has_logical_types_statistics_the_seed_and_the_version() {
    let sandbox = Sandbox::with_scenario(&busy());
    sandbox.zonesim(&["run", "input.yaml", "--out", "out"]).exits(0);
    let reader = SerializedFileReader::new(File::open(sandbox.path("out/pods.parquet")).unwrap()).unwrap();
    let pairs = reader.metadata().file_metadata().key_value_metadata().unwrap().iter();
    assert_eq!(
        Vec::from_iter(pairs.map(|pair| (&*pair.key, pair.value.as_deref().unwrap()))),
        [("zonesim.version", env!("CARGO_PKG_VERSION")), ("zonesim.seed", "3")]
    );
    let columns = reader.metadata().row_group(0).columns();
    let column = |name: &str| columns.iter().find(|column| column.column_descr().name() == name).unwrap();
    assert_eq!(column("zone").column_descr().logical_type_ref(), Some(&LogicalType::String));
    assert_eq!(column("creation_attempts").column_descr().logical_type_ref(), Some(&LogicalType::integer(64, true)));

    let (rows, zones) = (sandbox.table("out/pods.csv"), column("zone").statistics().unwrap());
    assert_eq!([zones.min_bytes_opt(), zones.max_bytes_opt()], [Some(&b"a"[..]), Some(b"c")]);
    assert_eq!(zones.null_count_opt(), Some(rows.iter().filter(|row| row["zone"].is_empty()).count() as u64));
    let longest = rows.iter().map(|row| row["pending_s"].parse().unwrap()).fold(0.0, f64::max);
    assert_eq!(column("pending_s").statistics().unwrap().max_bytes_opt(), Some(&longest.to_le_bytes()[..]));
}

#[test]
fn a_large_run_gives_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::with_scenario(&large());
    for threads in ["1", "3"] {
        sandbox.zonesim(&["run", "input.yaml", "--out", threads, "--threads", threads]).exits(0);
    }
    assert!(sandbox.files("1") == sandbox.files("3"));
    let rows = sandbox.table("3/pods.csv");
    assert!(rows.len() > 1 << 15 && rows == parquet_rows(&sandbox, "3/pods.parquet"));
}

/// After a deliberate change of results: `ZONESIM_BLESS=1 cargo test golden`.
#[test]
fn golden_results_pin_a_seeds_bytes() {
    let sandbox = Sandbox::with_scenario(&busy());
    sandbox.write("large.yaml", crate::support::SCENARIO.to_owned() + &large());
    sandbox.zonesim(&["run", "input.yaml", "--out", "elastic"]).exits(0);
    sandbox.zonesim(&["run", "large.yaml", "--out", "nodes", "--until", "1m"]).exits(0);
    sandbox.zonesim(&["compare", "input.yaml", "--out", "compare", "--seeds", "2", "--until", "30s"]).exits(0);
    let mut hashes = String::new();
    for folder in ["elastic", "nodes", "compare"] {
        // The others hold only words and the input. Parquet holds the version, so a new one needs a blessing.
        let is_pinned = |name: &str| name.ends_with(".csv") || name.ends_with(".parquet") || name == "summary.json";
        for (name, bytes) in sandbox.files(folder).into_iter().filter(|(name, _)| is_pinned(name)) {
            hashes.push_str(&format!("{:032x} {folder}/{name}\n", twox_hash::XxHash3_128::oneshot(&bytes)));
        }
    }
    let golden = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/golden.txt");
    if std::env::var_os("ZONESIM_BLESS").is_some() {
        fs::write(golden, &hashes).unwrap();
    }
    let pinned = fs::read_to_string(golden).unwrap().replace('\r', "");
    assert_eq!(hashes, pinned, "if this change is meant, run ZONESIM_BLESS=1 cargo test golden");
}

fn names(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.files(folder).into_keys().collect::<Vec<_>>().join(" ")
}

#[test]
fn stale_results_go_and_other_files_stay() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    sandbox.write("out/notes.txt", "mine");
    sandbox.write("out/pods.csv", "my own trace");
    let first = sandbox.zonesim(&["run", "input.yaml", "--out", "out", "--events"]).exits(0);
    assert_has(&first.stderr, &["pods.csv.1.bak"]);
    // A manifest cannot make zonesim remove what is not a result.
    sandbox.write(
        "out/zonesim.json",
        sandbox.read("out/zonesim.json").replace("\"files\": [", r#""files": ["notes.txt", "../input.yaml","#),
    );
    sandbox.zonesim(&["compare", "input.yaml", "--out", "out", "--format", "csv", "--seeds", "2"]).exits(0);
    assert_eq!(
        names(&sandbox, "out"),
        "compare.json notes.txt pods.csv.1.bak report.html resolved-input.json runs.csv zonesim.json"
    );
    assert_eq!(sandbox.read("out/pods.csv.1.bak"), "my own trace");
    assert!(sandbox.path("input.yaml").exists());
}

#[test]
fn a_refusal_leaves_the_folder_as_it_was() {
    let sandbox = Sandbox::with_scenario(&busy());
    sandbox.write(
        "odd.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeSelectr: {}, containers: [{name: c, image: i}]}}",
    );
    sandbox.run(&["input.yaml"]);
    let before = sandbox.files("out");
    for command in [&["run"][..], &["compare"], &["sweep", "--vary", "seed2=1"], &["sweep", "--vary", "until=1m,2m"]] {
        for fault in
            [&["--set", "elastic.failureRate=5"][..], &["--set", "limits.events=50"], &["odd.yaml", "--deny-warnings"]]
        {
            for out in ["out", "new/out"] {
                sandbox.zonesim(&[command, &["input.yaml", "--out", out], fault].concat()).exits(2);
            }
            assert!(sandbox.files("out") == before && !sandbox.path("new").exists(), "{command:?} {fault:?}");
        }
    }
}

#[test]
fn a_commit_that_was_killed_half_way_is_taken_back() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    sandbox.run(&["input.yaml"]);
    let before = sandbox.files("out");
    sandbox.zonesim(&["run", "input.yaml", "--seed", "5", "--out", "next"]).exits(0);
    fs::create_dir(sandbox.path("out/.zonesim-replaced")).unwrap();
    for name in before.keys() {
        fs::rename(sandbox.path("out").join(name), sandbox.path("out/.zonesim-replaced").join(name)).unwrap();
    }
    fs::rename(sandbox.path("next/pods.parquet"), sandbox.path("out/pods.parquet")).unwrap();
    fs::rename(sandbox.path("next"), sandbox.path("out/.zonesim-partial")).unwrap();
    sandbox.write("busy.yaml", crate::support::SCENARIO.to_owned() + &busy());
    sandbox.zonesim(&["run", "busy.yaml", "--out", "out", "--set", "limits.events=50"]).refuses(&["limit"]);
    assert!(sandbox.files("out") == before, "{}", names(&sandbox, "out"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_a_kill_leave_earlier_results_intact() {
    let sandbox = Sandbox::with_scenario(&large());
    sandbox.run(&["input.yaml", "--until", "1s"]);
    let before = sandbox.files("out");
    for signal in ["-INT", "-KILL"] {
        let mut command = sandbox.command(&["run", "input.yaml", "--until", "10d", "--out", "out"]);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        while !sandbox.path("out/.zonesim-partial/pods.csv").exists() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::yield_now();
        }
        sandbox.zonesim(&["run", "input.yaml", "--out", "out"]).refuses(&["another zonesim"]);
        std::process::Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), (signal == "-INT").then_some(130));
        let mut after = sandbox.files("out");
        assert_eq!(after.remove(".zonesim-partial").is_some(), signal == "-KILL");
        assert!(after == before);
    }
    sandbox.run(&["input.yaml", "--until", "1s"]);
    assert!(sandbox.files("out") == before);
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_earlier_results_intact() {
    let sandbox = Sandbox::with_scenario(&busy());
    sandbox.run(&["input.yaml", "--until", "1s"]);
    let before = sandbox.files("out");
    // A cap on file size stands in for a full disk.
    let script = "trap '' XFSZ; ulimit -f 64; exec \"$0\" run input.yaml --out out";
    let mut shell = std::process::Command::new("sh");
    let done =
        shell.args(["-c", script, env!("CARGO_BIN_EXE_zonesim")]).current_dir(sandbox.path("")).output().unwrap();
    assert_eq!(done.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&done.stderr), &["cannot write", "untouched"]);
    assert!(sandbox.files("out") == before);
}

#[test]
fn a_study_replays_without_the_files_that_its_varied_values_name() {
    let profile = |strategy: &str| {
        format!(
            "{{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: \
        [{{pluginConfig: [{{name: NodeResourcesFit, args: {{scoringStrategy: {{type: {strategy}}}}}}}]}}]}}"
        )
    };
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hush}}";
    let app = spread_deployment("web", 9);
    let traced = format!("{SCENARIO}manifests: [web.yaml]\nreplicaTraces: [{{workload: deploy/web, file: few.csv}}]");
    let files = [
        ("web.yaml", app.clone()),
        ("odd.yaml", format!("{secret}\n---\n{}", app.replace("containers:", "nodeSelectr: {}, containers:"))),
        ("traced.yaml", traced),
        ("least.yaml", profile("LeastAllocated")),
        ("most.yaml", profile("MostAllocated")),
        ("few.csv", "time,replicas,other\n0,1,7\n60,3,8\n".into()),
        ("many.csv", "time,replicas,other\n0,10,hush\n60,30,hush\n".into()),
        ("times.csv", "4\n9\n".into()),
    ];
    for line in [
        "compare web.yaml --vary manifests.0=least.yaml,most.yaml",
        "compare traced.yaml --vary manifests=[web.yaml],[odd.yaml,most.yaml] --set deploy/web.spec.minReadySeconds=3",
        "sweep traced.yaml --vary replicaTraces.0.file=few.csv,many.csv --vary replicaTraces.0.start=0s,5s",
        "sweep traced.yaml --vary replicaTraces.0.columns.replicas=replicas,other",
        "sweep web.yaml --vary kubelet.startupTime=1s,{samples:\ttimes.csv}",
        "sweep web.yaml --vary kubelet.startupTime.samples=times.csv,[1]",
        // No file, but the built-in cluster has to give way as it did.
        "sweep web.yaml --vary elastic.failureRate=0,0.5",
    ] {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        let words: Vec<&str> = line.split(' ').chain(["--seeds", "2", "--out", "out"]).collect();
        sandbox.zonesim(&words).exits(0);
        files.iter().for_each(|(name, _)| fs::remove_file(sandbox.path(name)).unwrap());
        let replayed = sandbox.zonesim(&["replay", "out"]);
        assert_eq!(replayed.status, Some(0), "{line}: {replayed:?}");
        assert!(!sandbox.read("out/resolved-input.json").contains("hush"), "{line}");
    }
}

/// These folders were written by a release, and are never edited. Later ones may add columns and correct figures.
#[test]
fn stored_results_open_and_keep_their_columns() {
    let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1");
    for (command, table, column, cells) in [
        ("run", "pods.csv", "running_s", ["20.0", "20.0", "80.0", "80.0"].as_slice()),
        ("compare", "runs.csv", "pods.running", &["4", "6", "4", "6"]),
        ("sweep", "runs.csv", "elastic.stock", &["1", "2"]),
        ("plan", "runs.csv", "pods.pending", &["2", "2", "0", "0", "0", "0", "0", "0"]),
    ] {
        let (sandbox, folder) = (Sandbox::new(), stored.join(command));
        let done = sandbox.zonesim(&["replay", folder.to_str().unwrap(), "--out", "again"]);
        assert!(matches!(done.status, Some(0 | 1)), "{done:?}");
        let rows = sandbox.table(&format!("again/{table}"));
        assert_eq!(rows.iter().map(|row| &row[column]).collect::<Vec<_>>(), cells, "{command}");
        let old = fs::read_to_string(folder.join(table)).unwrap();
        assert!(sandbox.read(&format!("again/{table}")).starts_with(old.lines().next().unwrap()), "{command}");
    }
}

#[test]
fn stored_shards_merge_but_not_with_new_ones() {
    let stored = |name: &str| format!("{}/tests/stored/format-1/{name}", env!("CARGO_MANIFEST_DIR"));
    let sandbox = Sandbox::new();
    let done = sandbox.zonesim(&["merge", &stored("shard-0"), &stored("shard-1"), "--out", "whole"]).exits(0);
    assert_has(&done.stderr, &["made by zonesim 0.1.0"]);
    let rows = sandbox.table("whole/runs.csv");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| [&row["elastic.stock"], &row["pods.running"]])),
        [["1", "2"], ["2", "4"]]
    );

    let input = stored("shard-1/resolved-input.json");
    sandbox
        .zonesim(&["sweep", &input, "--vary", "elastic.stock=1,2", "--seeds", "1", "--shard", "1/2", "--out", "new"])
        .exits(0);
    assert_has(&sandbox.zonesim(&["merge", &stored("shard-0"), "new"]).exits(2).stderr, &["another version"]);
}

#[test]
fn every_command_replays_without_its_manifests() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    // Its warning is in the report, though the resolved input no longer holds the cause.
    sandbox.write(
        "odd.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeSelectr: {}, containers: [{name: c, image: i}]}}",
    );
    let commands: [&[&str]; 4] = [
        &["run", "--events", "--require", "max_skew<=5"],
        &["compare", "--seeds", "2", "--format", "csv"],
        &["sweep", "--seeds", "2", "--vary", "deployment/web.spec.replicas=3,9", "--shard", "1/2"],
        &["plan", "--seeds", "2", "--vary", "deployment/web.spec.replicas=1..9", "--require", "pods.submitted>=5"],
    ];
    for command in commands {
        let flags = ["input.yaml", "odd.yaml", "--seed", "9", "--set", "elastic.failureRate=0.3", "--out", command[0]];
        sandbox.zonesim(&[command, &flags].concat()).exits(0);
    }
    ["input.yaml", "odd.yaml"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    for command in commands {
        sandbox.zonesim(&["replay", command[0], "--out", "again"]).exits(0);
        assert!(sandbox.files("again") == sandbox.files(command[0]), "{command:?}");
    }
    sandbox.write("run/pods.csv", "edited");
    assert_has(&sandbox.zonesim(&["replay", "run"]).exits(1).stdout, &["Different: pods.csv."]);
    sandbox.zonesim(&["replay", "run", "--out", "./run"]).refuses(&["--out"]);
    sandbox.write("run/zonesim.json", sandbox.read("run/zonesim.json").replace("\"format\": 1", "\"format\": 2"));
    sandbox.zonesim(&["replay", "run"]).refuses(&["its format is 2"]);
}

#[test]
fn a_count_of_seeds_that_no_command_takes_is_not_replayed() {
    let sandbox = Sandbox::with_scenario(&slow_zone());
    for line in ["plan --vary elastic.stock=1..2 --require stuck==0", "check --drill rest", "compare"] {
        sandbox.zonesim(&Vec::from_iter(line.split(' ').chain(["input.yaml", "--seeds", "1", "--out", "out"])));
        let mut provenance = sandbox.json("out/zonesim.json");
        for seeds in [0, u64::MAX] {
            provenance["seeds"] = seeds.into();
            sandbox.write("out/zonesim.json", provenance.to_string());
            sandbox.zonesim(&["replay", "out"]).refuses(&["zonesim.json", "damaged", "`seeds`"]);
        }
    }
}
