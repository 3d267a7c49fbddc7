//! Files of many blocks, which in tests are short.

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::input::fuzzing::assert_streams;

const PODS: usize = 40;

fn pod(index: usize) -> Json {
    let container = |name| json!({"name": name, "image": "app", "resources": {"requests": {"cpu": "1"}}});
    let labels = json!({"app": format!("app-{}", index / 8)});
    let annotations = json!({"applied": "{\"items\": [{\"a\": 1}, {\"b\": \"Z\u{fc}rich\"}]}\n- one\n---\n"});
    json!({
        "apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container("one"), container("two")]},
        "metadata": {"name": format!("p{index}"), "labels": labels, "annotations": annotations},
    })
}

/// In block style, as kubectl writes it.
fn yaml(value: &Json, indent: &str) -> String {
    let entry = |(key, value): (&String, &Json)| match value {
        Json::Object(_) => format!("{indent}{key}:\n{}", yaml(value, &format!("{indent}  "))),
        Json::Array(_) => format!("{indent}{key}:\n{}", yaml(value, indent)),
        _ => format!("{indent}{key}: {value}\n"),
    };
    match value {
        Json::Array(items) => {
            items.iter().map(|item| format!("{indent}- {}", yaml(item, &format!("{indent}  ")).trim_start())).collect()
        }
        _ => value.as_object().into_iter().flatten().map(entry).collect(),
    }
}

fn forms(pods: &[Json]) -> Vec<String> {
    let list = json!({"apiVersion": "v1", "items": pods, "kind": "List"});
    let (indented, each) = (format!("{list:#}"), |write: fn(&Json) -> String| pods.iter().map(write).collect());
    let log =
        format!("\n==== START logs for container c\n{}==== END logs for container c\n", "{\"a\": 1}\n".repeat(200));
    vec![
        list.to_string(),
        indented.replace('\n', "\r\n"),
        format!("{{\"items\": []}}{log}{indented}"),
        indented.replace("\"kind\": \"List\"", "kind: List, # no longer JSON"),
        json!(pods).to_string(),
        each(|pod| format!("{pod}\n")),
        each(|pod| format!("---\n{}", yaml(pod, ""))),
        yaml(&list, ""),
        format!("kind: List\nitems:\n{}", yaml(&json!(pods), "  ")),
        yaml(&list, "").replacen("image: \"app\"", "image: &image app", 1).replace("image: \"app\"", "image: *image"),
        indented,
    ]
}

#[test]
fn every_form_of_a_long_list_gives_the_same_objects() {
    let forms = forms(&Vec::from_iter((0..PODS).map(pod)));
    let wanted = resolve(&forms[0]).scenario;
    assert_eq!(wanted.objects.len(), PODS);
    for form in forms {
        assert_eq!(resolve(&form).scenario, wanted, "{form}");
        assert_streams(&form.replace('\r', ""), false);
    }
}

#[test]
fn an_error_in_a_shared_part_is_placed_in_the_item_that_it_is_wrong_for() {
    for wrong in [0, 17, 18, 19, PODS - 1] {
        let mut pods = Vec::from_iter((0..PODS).map(pod));
        pods.iter_mut()
            .for_each(|pod| pod["spec"]["containers"][1]["ports"] = json!([{"containerPort": 80, "hostPort": 81}]));
        pods[wrong]["spec"]["hostNetwork"] = true.into();
        for form in forms(&pods) {
            let (at, _) = form.match_indices("hostPort").nth(wrong).unwrap();
            let line = form[..at].matches('\n').count() + 1;
            let message = format!("in.yaml:{line}: Pod p{wrong}: spec.containers[1].ports[0].hostPort: must equal");
            assert_refused(resolve_with(&form, &[]), &message);
        }
    }
}

#[test]
fn a_warning_about_a_shared_part_names_every_item() {
    let mut pods = Vec::from_iter((0..PODS).map(pod));
    pods.iter_mut().for_each(|pod| pod["spec"]["containers"][0]["imag"] = "app".into());
    let resolved = resolve(&forms(&pods)[0]);
    assert!(warnings(&resolved)[0].contains(&format!("pod/p7 and {} more", PODS - 8)), "{:?}", warnings(&resolved));
}

#[test]
fn a_syntax_error_has_its_place_in_the_file() {
    for form in forms(&Vec::from_iter((0..PODS).map(pod))) {
        let broken = form.replace("\"p33\"", "\"p33\" ]");
        let whole = crate::input::document::parse("in.yaml".into(), broken.replace('\r', "")).err().unwrap();
        assert_refused(resolve_with(&broken, &[]), &whole.to_string());
    }
}

#[test]
fn equal_events_each_apply_their_own_objects() {
    let event = json!({"at": "1m", "apply": [pod(0)]});
    let scenario = json!({"apiVersion": "zonesim/v1", "kind": "Scenario", "events": vec![event; PODS]});
    let events = resolve(&scenario.to_string()).scenario.events;
    assert_eq!(events.len(), PODS);
    assert!(events.iter().all(|event| matches!(&event.action, crate::model::Action::Apply(all) if all.len() == 1)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_list_reads_in_blocks_as_it_does_whole(
        form: prop::sample::Index, at: prop::sample::Index, cut in 0..8usize, patch in "[-0-9a-z:,&*|#{}\\[\\]\"' \n]{0,6}"
    ) {
        let form = form.get(&forms(&Vec::from_iter((0..8).map(pod)))).replace(['\r', '\u{fc}'], "");
        let at = at.index(form.len());
        assert_streams(&format!("{}{patch}{}", &form[..at], form.get(at + cut..).unwrap_or_default()), false);
    }

    #[test]
    fn json_is_what_serde_takes_it_for(text in r#"(\{"a":|"b"|[\[\]{},: \n]|-?[0-9]{1,2}|[.e]|null|true|"\\u00e9\\n"){0,10}"#) {
        let text = format!("[{text}]");
        if let Ok(wanted) = serde_json::from_str::<Json>(&text) {
            let [ours, theirs] = [text, format!("{wanted:#}")].map(|text| crate::input::document::parse(String::new(), text).unwrap());
            prop_assert!(ours.root().has_contents_of(theirs.root()));
            prop_assert_eq!(ours.first_document().children().count(), wanted.as_array().unwrap().len());
        }
    }
}
