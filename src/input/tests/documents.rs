//! The forms that files come in, and the places that errors name.

use proptest::prelude::*;

use super::*;
use crate::input::fuzzing;

const PLAIN: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: p
  labels: {app: web, tier: front}
spec:
  priority: 8
  hostNetwork: true
  containers:
    - name: c
      image: app
      resources:
        requests: {cpu: 500m}
";
const JSON: &str = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "\u0070", "labels": {"app": "web", "tier": "front"}},
"spec": {"priority": 8, "hostNetwork": true, "containers": [{"name": "c", "image": "app",
"resources": {"requests": {"cpu": 0.5}}}]}}"#;

#[test]
fn every_form_of_a_document_gives_the_same_objects() {
    let bare = JSON.replace(r#""apiVersion": "v1", "kind": "Pod", "#, "");
    let secret = r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}"#;
    for form in [
        JSON.to_owned(),
        format!("[{JSON}]"),
        format!("{secret}\n{JSON}\n"),
        format!("{secret}\n---\n{JSON}\n"),
        format!(r#"{{"items": [null, {JSON}], "kind": "List"}}"#),
        format!(r#"{{"apiVersion": "v1", "kind": "PodList", "items": [{bare}]}}"#),
        format!(r#"{{"items": [{bare}]}}"#),
        format!("---\n# Source: chart\n---\n{PLAIN}...\n---\n"),
        format!("{PLAIN}---\n\u{feff}{PLAIN}"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace("priority: 8", "priority: 010").replace("true", "yes"),
        PLAIN.replace("priority: 8", "priority: 8.0").replace("name: p", "name: !!str p\n  annotations:"),
        PLAIN.replace("{app: web, tier: front}", "{<<: [{app: web, tier: back}, {app: other}], tier: front}"),
        PLAIN.replace(
            "  labels: {app: web, tier: front}",
            "  annotations: &all {app: &app web, tier: front}\n  labels: {<<: *all, app: *app}",
        ),
        PLAIN.replace("  name: p", "  managedFields: [{fieldsV1: {f:spec: {}}}]\n  name: >-\n    p"),
    ] {
        let resolved = resolve(&form);
        assert_eq!(resolved.scenario, resolve(PLAIN).scenario, "{form}");
        assert_eq!(warnings(&resolved), [""; 0], "{form}");
    }
}

#[test]
fn every_encoding_gives_the_same_objects() {
    let marked = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> { text.encode_utf16().flat_map(order).collect() };
    let utf32 =
        |text: &str, order: fn(u32) -> [u8; 4]| -> Vec<u8> { text.chars().map(u32::from).flat_map(order).collect() };
    let resolved = |bytes: Vec<u8>| resolve_beside("manifests: [p.yaml]", &[("p.yaml", &bytes)]);
    for bytes in [
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&format!("\u{feff}---\r\n{marked}"), u16::to_le_bytes),
        PLAIN.replace('\n', "\r\r\n").into(),
        [b"# caf\xe9\n", PLAIN.as_bytes(), b"\x1a"].concat(),
    ] {
        assert_eq!(resolved(bytes).unwrap().scenario, resolve(PLAIN).scenario);
    }
    for bytes in [
        utf16(PLAIN, u16::to_le_bytes),
        utf16(PLAIN, u16::to_be_bytes),
        utf32(&marked, u32::to_le_bytes),
        utf32(&marked, u32::to_be_bytes),
        utf32(PLAIN, u32::to_le_bytes),
    ] {
        assert_refused(resolved(bytes), "save it as UTF-8");
    }
}

#[test]
fn a_stray_byte_spoils_only_its_own_letter() {
    let bytes = [b"caf\xe9 ", "Z\u{fc}rich".as_bytes()].concat();
    assert_eq!(crate::input::document::File::read(String::new(), &*bytes, 0).unwrap().text, "caf\u{fffd} Z\u{fc}rich");
}

#[test]
fn errors_name_file_line_object_and_path() {
    let path = "Pod p: spec.containers[0].resources.requests.cpu: `500mb` is not a quantity";
    for (text, message) in [
        (PLAIN.replace("500m", "500mb"), &*format!("in.yaml:13: {path}")),
        (JSON.replace("0.5", "\"500mb\""), &format!("in.yaml:3: {path}")),
        (
            PLAIN.replace("front", "yes"),
            "in.yaml:5: Pod p: metadata.labels.tier: must be a string: put `yes` in quotes",
        ),
        (
            PLAIN.replace("image:", "imag:"),
            "in.yaml:10: Pod p: spec.containers[0].image: is required; is `imag` a slip",
        ),
        (PLAIN.replace("  priority", "\tpriority"), "in.yaml:7:"),
        (JSON.replace("true,", "true"), "in.yaml:2:"),
        (PLAIN.repeat(2), "in.yaml:15: Pod p: kind: is given twice; is a `---` missing"),
        (PLAIN.replace("kind: Pod", "kind: pod"), "in.yaml:2: pod p: kind: `pod` is no kind; did you mean `Pod`?"),
        (PLAIN.replace("name: p", "name: \"\\e[2J\""), "`\\u{1b}[2J` is not a valid name"),
    ] {
        assert_refused(resolve_with(&text, &[]), message);
    }
}

#[test]
fn what_is_no_manifest_is_named() {
    for (text, words) in [
        ("", "in.yaml: the input is empty"),
        ("# nothing\n---\n", "the input is empty"),
        ("NAME   READY   STATUS\nweb    1/1     Running\n", "a table from `kubectl get`"),
        ("Name:         web\nLabels:       app=web\n", "`kubectl describe`"),
        (&PLAIN.replace("name: p", "name: {{ .Release.Name }}"), "`helm template`"),
        (&format!("{{{{- if .Values.enabled }}}}\n{PLAIN}"), "`helm template`"),
        (&PLAIN.replace("500m", "\"{{ .Values.cpu }}\""), "`helm template`"),
        (&PLAIN.replace("500m", "\"${CPU}\""), "a variable that was not filled in"),
        ("// exported\n\n{\n  \"kind\": \"Pod\"\n}", "JSON has no comments"),
        ("replicaCount: 3\n", "in.yaml:1: kind: is required"),
    ] {
        assert_refused(resolve_with(text, &[]), words);
    }
}

#[test]
fn limits_say_how_to_raise_them() {
    let layers = (1..12).map(|i| format!("k{i}: &k{i} [{}]\n", format!("*k{}, ", i - 1).repeat(9)));
    let stacked = (1..200).map(|i| format!("k{i}: &k{i} [*k{}]\n", i - 1));
    for (text, variable) in [
        (format!("k0: &k0 [x]\n{}", layers.collect::<String>()), "ZONESIM_MAX_ALIASED_VALUES"),
        (format!("k: &k {}\nall: [{}]", "x".repeat(100_000), "*k, ".repeat(3000)), "ZONESIM_MAX_ALIASED_MIB"),
        (format!("k0: &k0 [x]\n{}", stacked.collect::<String>()), "ZONESIM_MAX_DEPTH"),
        (format!("spec: {}", "[".repeat(100_000)), "ZONESIM_MAX_DEPTH"),
        ("{\"a\":".repeat(100_000), "ZONESIM_MAX_DEPTH"),
    ] {
        assert_refused(resolve_with(&text, &[]), variable);
    }
}

#[test]
fn the_seed_of_all_tables_is_fit_for_each_use_that_has_columns() {
    assert_eq!(fuzzing::tables(include_bytes!("../../../fuzz/seeds/tables/every-column.csv")), 7);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_input_is_refused_or_replays(
        at in 0..PLAIN.len(), cut in 0..8usize, patch in "[-0-9a-z:,.&*{}\\[\\]\" \n]{0,6}"
    ) {
        let damaged = format!("{}{patch}{}", &PLAIN[..at], PLAIN.get(at + cut..).unwrap_or_default());
        fuzzing::documents(damaged.as_bytes());
        fuzzing::tables(format!("arrival,duration\n1,{patch}\n{patch},2").as_bytes());
        fuzzing::scalars(patch.as_bytes());
    }
}
