//! CSV files in the forms that people have them.

use super::*;
use crate::model::{Action, ArrivalSource, Delay};

fn replicas(csv: &str, options: &str) -> Result<Resolved, Error> {
    let web = workload("Deployment", "", CONTAINERS);
    let fields = format!("manifests: [{web}]\nreplicaTraces: [{{workload: deployment/web, file: t.csv, {options}}}]");
    resolve_beside(&fields, &[("t.csv", csv.as_bytes())])
}

fn traced(csv: &str, options: &str) -> Result<Resolved, Error> {
    let fields =
        format!("arrivals: [{{name: s, template: {{spec: {{{CONTAINERS}}}}}, trace: {{file: t.csv, {options}}}}}]");
    resolve_beside(&fields, &[("t.csv", csv.as_bytes())])
}

fn samples(text: &str) -> Result<Resolved, Error> {
    resolve_beside("kubelet: {startupTime: {samples: t.csv}}", &[("t.csv", text.as_bytes())])
}

#[test]
fn each_trace_of_a_wide_file_has_its_own_column() {
    let row = |first: &str, cell: &dyn Fn(usize) -> String| {
        format!("{first},{}\n", Vec::from_iter((0..12).map(cell)).join(","))
    };
    let csv =
        row("time", &|at| format!("c{at}")) + &row("5", &|at| at.to_string()) + &row("9", &|at| (50 + at).to_string());
    let web = format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, \
         spec: {{selector: {{matchLabels: {{a: b}}}}, template: {{metadata: {{labels: {{a: b}}}}, spec: {{{CONTAINERS}}}}}}}}}"
    );
    let traces = (0..12)
        .map(|at| format!("- {{workload: deployment/web, file: t.csv, start: {at}m, columns: {{replicas: c{at}}}}}\n"));
    let fields = format!("manifests: [{web}]\nreplicaTraces:\n{}", traces.collect::<String>());
    let events = resolve_beside(&fields, &[("t.csv", csv.as_bytes())]).unwrap().scenario.events;
    let counts =
        events.iter().map(|event| event.action.to_string().rsplit(' ').next().unwrap().parse::<usize>().unwrap());
    assert!(counts.eq((0..12).flat_map(|at| [at, 50 + at])));
}

#[test]
fn replica_counts_read_the_same_in_every_form() {
    let timed = |first, second| (format!("time,replicas\n\"{first}\",3\n\"{second}\",1200\n"), "");
    let forms = [
        ("time,replicas\n0,3\n90,1200".to_owned(), ""),
        ("sep=;\r\nTIME; Replicas \r\n\r\n0;3\r\n;\r\n90,0;1.200\r\n".into(), ""),
        ("Replicas over time\n\nnote\ttime\treplicas\na\t90\t1 200\nb\t0\t2.5\nc\t30\t\n".into(), ""),
        (
            "\"Time\",\"sum(pods{a=\"\"b\"\"})\"\n0,3\n1.5,1200".into(),
            "columns: {replicas: 'sum(pods{a=\"b\"})'}, units: {time: m}",
        ),
        ("Time (ms),replicas\n0,3\n90000,\"1,200\"".into(), "decimal: ."),
        ("web,0,3\nweb,90,1200".into(), "columns: {time: 2, replicas: 3}"),
        timed("0s", "1m30s"),
        timed("00:00:00", "0:01:30"),
        timed("1735725600", "1735725690"),
        timed("1735725600000", "1.73572569E+12"),
        timed("2025-01-01 10:00:00", "2025-01-01 10:01:30.000"),
        timed("2025-01-01T10:00:00Z", "2025-01-01T11:01:30+01:00"),
        timed("1/2/2025 11:59:00 AM", "1/2/2025 12:00:30 PM"),
        timed("31/01/2025 23:59", "01/02/2025 00:00:30"),
        timed("01.02.25 23:59", "02.02.25 00:00:30"),
        timed("Jan 31, 2025 23:59:00 CET", "Sat, 1 February 2025 00:00:30 CET"),
        (timed("01/02/2025 23:59", "02/02/2025 00:00:30").0, "dateOrder: dmy"),
    ];
    for (csv, options) in forms {
        let events = replicas(&csv, options).unwrap_or_else(|error| panic!("{csv}: {error}")).scenario.events;
        let count = |action: &Action| if let Action::ScaleWorkload { replicas, .. } = action { *replicas } else { 0 };
        let got: Vec<_> = events.iter().map(|event| (event.at.seconds(), count(&event.action))).collect();
        assert_eq!(got, [(0.0, 3), (90.0, 1200)], "{csv}");
    }
}

#[test]
fn pod_traces_read_the_same_in_every_form() {
    for (csv, options) in [
        ("arrival,duration,cpu,memory\n0,90,500m,1Gi\n2.5,,2,1536Mi", ""),
        ("arrival_s,duration_min,cpu_cores,Memory [MiB]\n0,1.5,0.5,1024\n2.5,,2,1536", ""),
        ("Memory;CPU;Duration;Arrival\n1,5 GiB;2;;2,5\n1 GiB;0,5;0:01:30;0", ""),
        (
            "at,runtime_ms,cpu_millis,mem\n0,90000,500,1024\n2.5,NaN,2000,1536",
            "columns: {arrival: at, duration: runtime_ms, cpu: cpu_millis, memory: mem}, units: {memory: Mi}",
        ),
    ] {
        let arrivals = traced(csv, options).unwrap_or_else(|error| panic!("{csv}: {error}")).scenario.arrivals;
        let ArrivalSource::Trace(pods) = &arrivals[0].source else { panic!() };
        let got = pods.iter().map(|p| {
            (p.at.0, p.lifetime.map(|t| t.0), p.requests.amounts.size.millicores, p.requests.amounts.size.bytes >> 20)
        });
        assert_eq!(got.collect::<Vec<_>>(), [(0, Some(90_000_000), 500, 1024), (2_500_000, None, 2000, 1536)], "{csv}");
    }
}

#[test]
fn streams_that_share_a_file_each_read_it_their_own_way() {
    let stream = |name, options| {
        format!("{{name: {name}, template: {{spec: {{{CONTAINERS}}}}}, trace: {{file: t.csv, {options}}}}}")
    };
    let streams = [stream("a", "units: {arrival: s}"), stream("b", "units: {arrival: m}"), stream("c", "")];
    let fields = format!("arrivals: [{}]", streams.join(", "));
    let arrivals = resolve_beside(&fields, &[("t.csv", b"arrival\n2")]).unwrap().scenario.arrivals;
    assert_eq!(Vec::from_iter(arrivals.iter().map(|stream| stream.traced()[0].at.seconds())), [2.0, 120.0, 2.0]);
}

#[test]
fn traced_pods_that_never_end_are_noted() {
    let notices = |csv: &str, lifetime: &str| {
        let stream = format!("name: s, template: {{spec: {{{CONTAINERS}}}}}, trace: {{file: t.csv}}, {lifetime}");
        let resolved = resolve_beside(&format!("arrivals: [{{{stream}}}]"), &[("t.csv", csv.as_bytes())]).unwrap();
        format!("{:?}", resolved.notices)
    };
    let with_a_gap = "arrival,duration\n0,90\n1,NaN\n2,5";
    assert!(notices(with_a_gap, "").contains("runs for ever, unless its stream has a `lifetime`: 1 of 3 in stream s"));
    assert!(notices("arrival\n0\n1", "").contains("2 of 2 in stream s"));
    assert!(!notices(with_a_gap, "lifetime: 1m").contains("for ever"));
    assert!(!notices("arrival,duration\n0,90", "").contains("for ever"));
}

#[test]
fn instance_types_in_numbered_columns_lose_no_row() {
    let fields = "cloud: {instanceTypes: {file: t.csv, columns: {name: 1, cpu: 2, memory: 3, price: 4}}}";
    for heading in ["", "type,vcpus,ram,usd\n"] {
        let csv = format!("{heading}small,4,8Gi,1\n2xl,8,16Gi,2\n");
        let cloud = resolve_beside(fields, &[("t.csv", csv.as_bytes())]).unwrap().scenario.cloud;
        assert_eq!(Vec::from_iter(cloud.types.keys().map(|name| &**name)), ["small", "2xl"], "{csv}");
    }
}

#[test]
fn a_column_that_may_be_the_spot_price_is_not_left_out_in_silence() {
    let csv = b"name,cpu,memory,price,hourly spot price\nsmall,4,8Gi,1,0.3\n";
    let error = resolve_beside("cloud: {instanceTypes: {file: t.csv}}", &[("t.csv", csv)]).err().unwrap().to_string();
    assert!(error.contains("may be the spotPrice"), "{error}");
}

#[test]
fn samples_read_the_same_in_every_form() {
    for text in [
        "2.5\n40",
        "# measured\nseconds\n\n2,5\n40 # slow\n",
        "Start-up, cold\n\"2,5\";\n40,000;",
        "start_ms\n2500\n40000",
        "2500ms\n40 s",
        "run,seconds\n1,2.5\n2,40",
        "\u{ff12}.\u{ff15}\n40",
    ] {
        let Delay::Samples(times) = samples(text).unwrap().scenario.startup_time else { panic!() };
        assert_eq!(times.iter().map(|time| time.seconds()).collect::<Vec<_>>(), [2.5, 40.0], "{text}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_line() {
    let counts = |rows: &str| replicas(&format!("time,replicas\n{rows}"), "");
    for (result, words) in [
        (
            counts("01/02/2025,1\n02/02/2025,2"),
            "t.csv:2: under `time`, `01/02/2025` may have the day or the month first",
        ),
        (counts("0,\"1,200\""), "may have a decimal mark or a thousands separator"),
        (counts("45658.5,1\n45658.6,2"), "a spreadsheet's date"),
        (counts("23:50,1\n00:10,2"), "t.csv:3: under `time`, `00:10` seems to be on the next day"),
        (counts("0,1\n2025-01-01,2"), "not on the same clock"),
        (counts("0,1\n\n\n0,5,2"), "t.csv:5: the row has more cells than the header"),
        (counts("0,1\nTotal,1\n5,2"), "t.csv:3: under `time`, `Total` is not a number"),
        (counts("0,1\nTotal,1"), "t.csv:3: this row seems to sum up the others"),
        (counts("0,1\n0,2"), "has two counts for 0s"),
        (counts("0,-1"), "must not be negative"),
        (counts(""), "no rows"),
        (replicas("time,replica\n0,1", ""), "did you mean `replica`?"),
        (traced("arrival,memory\n0,512", ""), "set `units.memory`"),
        (traced("arrival,duration\n0,1:30", ""), "write H:MM:SS"),
        (
            traced("arrival,duration (\u{fffd}s)\n0,250", "columns: {duration: duration (\u{fffd}s)}"),
            "may be seconds or microseconds",
        ),
        (samples("run,time\n1,20"), "t.csv:2: there are several columns"),
        (traced("arrival,mem_request\n0,1Gi", ""), "the column `mem_request` may be the memory"),
        (samples("about 18\n20"), "t.csv:1: under `seconds`, `about 18` is not a number"),
        (samples("#DIV/0!\n20"), "t.csv:1:"),
        (samples("1\nslow"), "t.csv:2:"),
        (samples("seconds\n"), "no samples"),
    ] {
        assert_refused(result, words);
    }
}
