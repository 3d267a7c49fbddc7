//! Claims over a run. Single decisions are checked against recordings, and more runs are in `tests/cases/volumes`.

use crate::objects::{ZONE, nodes, object, play, times, web, workload};
use crate::support::{assert_has, tally};

const MOUNT: &str = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";

fn class(mode: &str, zones: &str) -> String {
    let allowed = format!("allowedTopologies: [{{matchLabelExpressions: [{{key: {ZONE}, values: [{zones}]}}]}}]");
    let class = object(
        "storage.k8s.io/v1 StorageClass",
        "disk",
        &format!("provisioner: disk.example.com, volumeBindingMode: {mode}, {allowed}"),
    );
    class.replace("name: disk", "name: disk, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}")
}

fn claim(mode: &str) -> String {
    object(
        "PersistentVolumeClaim",
        "data",
        &format!("spec: {{accessModes: [{mode}], resources: {{requests: {{storage: 1Gi}}}}}}"),
    )
}

#[test]
fn a_new_volume_holds_its_pod_to_the_zone_where_it_was_made() {
    for mode in ["WaitForFirstConsumer", "Immediate"] {
        let fields = nodes("a: 1, b: 1", 8) + "events: [{at: 1m, drain: {zone: b}}]";
        let run = play(&fields, &[class(mode, "b"), claim("ReadWriteOnce"), web(1, MOUNT)]);
        assert_eq!(tally(run.of("web", "Deleted"), "zone"), [("b", 1)]);
        assert_has(
            &run.of("web", "Pending")[0]["reason"],
            &["1 node(s) didn't match PersistentVolume's node affinity"],
        );
    }
}

#[test]
fn a_single_pod_claim_passes_from_pod_to_pod() {
    let job = workload("Job", "import", "parallelism: 3, completions: 3", MOUNT);
    let run = play(
        &(nodes("a: 3", 8) + "jobs: [{lifetime: 1m}]"),
        &[class("WaitForFirstConsumer", "a"), claim("ReadWriteOncePod"), job],
    );
    assert_eq!(times(&run.pods, "running_s"), [0, 60, 120]);
}

#[test]
fn a_missing_claim_blocks_its_pod_only_if_the_input_tells_of_storage() {
    let run = play(&nodes("a: 1", 8), &[web(1, MOUNT)]);
    assert_eq!(tally(&run.pods, "phase"), [("Running", 1)]);
    assert_has(&run.stderr, &["[unknown-claim]"]);

    let objects = [class("Immediate", "a"), web(1, MOUNT)];
    assert_has(&play(&nodes("a: 1", 8), &objects).pods[0]["reason"], &["persistentvolumeclaim \"data\" not found"]);
    let late = format!("events: [{{at: 1m, apply: [{}]}}]", claim("ReadWriteOnce"));
    assert_eq!(times(&play(&(nodes("a: 1", 8) + &late), &objects).pods, "running_s"), [60]);
}
