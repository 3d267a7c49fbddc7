//! Quotas, LimitRanges, and what webhooks add to pods.

use crate::objects::{dumped, nodes, object, play, times, web, workload};
use crate::support::{assert_has, tally};

fn quota(spec: &str) -> String {
    object("ResourceQuota", "cap", &format!("spec: {{{spec}}}"))
}

#[test]
fn refused_pods_are_never_made_and_the_run_says_why() {
    let class = object("scheduling.k8s.io/v1 PriorityClass", "gold", "value: 9");
    let of_class = |name| {
        format!(
            "hard: {{pods: 1}}, scopeSelector: {{matchExpressions: [{{scopeName: PriorityClass, operator: In, values: [{name}]}}]}}"
        )
    };
    let range = |item: &str| object("LimitRange", "range", &format!("spec: {{limits: [{{{item}}}]}}"));
    for (limit, made, why) in [
        (
            quota("hard: {requests.memory: 5Gi}"),
            2,
            "exceeded quota: cap, requested: requests.memory=2Gi, used: requests.memory=4Gi, limited: requests.memory=5Gi",
        ),
        (quota("hard: {limits.cpu: 99}"), 0, "must specify limits.cpu"),
        (quota(&of_class("gold")), 1, "exceeded quota"),
        (quota(&of_class("silver")), 4, ""),
        (quota("hard: {pods: 0}, scopes: [BestEffort]"), 4, ""),
        (range("type: Container, min: {cpu: 2}"), 0, "minimum cpu"),
    ] {
        let run = play(&nodes("a: 1", 8), &[limit.clone(), class.clone(), web(4, "priorityClassName: gold")]);
        assert_eq!((run.pods.len(), run.stuck().is_empty()), (made, why.is_empty()), "{limit}");
        assert_has(&run.stuck(), &[why]);
        assert_has(&run.stderr, &[why]);
    }
}

#[test]
fn a_refused_pod_is_made_once_the_quota_has_room() {
    let job = workload("Job", "import", "parallelism: 3, completions: 3", "");
    let run = play(&(nodes("a: 1", 8) + "jobs: [{lifetime: 1m}]"), &[quota("hard: {pods: 2}"), job]);
    assert_eq!(times(&run.pods, "submitted_s"), [0, 0, 60]);

    let raise = format!("events: [{{at: 1m, apply: [{}]}}]", quota("hard: {pods: 9}"));
    let run = play(&(nodes("a: 1", 8) + &raise), &[quota("hard: {pods: 1}"), web(2, "")]);
    assert_eq!((times(&run.pods, "submitted_s"), run.stuck()), (vec![0, 60], String::new()));
}

#[test]
fn room_in_a_quota_goes_to_the_earliest_job_for_which_it_is_enough() {
    let job = |name: &str, cpu: u32| workload("Job", name, "", "").replace("cpu: 1", &format!("cpu: {cpu}"));
    let jobs = [job("a", 1), job("b", 2), job("c", 3), job("d", 1), job("e", 1), job("f", 2)];
    let fields = "jobs: [{name: b, lifetime: 10m}, {lifetime: 1m}]";
    let run = play(&(nodes("a: 1", 8) + fields), &[&[quota("hard: {requests.cpu: 3}")], &jobs[..]].concat());
    let made = ["a", "b", "c", "d", "e", "f"].map(|name| times(run.of(name, "Succeeded"), "submitted_s"));
    assert_eq!(made, [[0], [0], [600], [60], [120], [660]]);
}

#[test]
fn a_refused_claim_is_made_once_a_deleted_stateful_set_has_freed_its_own() {
    let claims = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: data}, \
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]";
    let [old, new] = ["old", "new"].map(|name| workload("StatefulSet", name, claims, ""));
    let events = "events: [{at: 1m, delete: {workload: statefulset/old}}]";
    let run = play(&(nodes("a: 1", 8) + events), &[quota("hard: {persistentvolumeclaims: 1}"), old, new]);
    assert_eq!(times(run.of("new", "Running"), "submitted_s"), [60]);
}

#[test]
fn a_changed_template_keeps_what_webhooks_added() {
    let sidecar = "nodeSelector: {topology.kubernetes.io/zone: b}, initContainers: [{name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 2}}}]";
    let injected = dumped("web-abc-x", "g-b-0", "ReplicaSet/web-abc", "app: web, pod-template-hash: abc")
        .replace("nodeName:", &format!("{sidecar}, nodeName:"));
    let change = format!("events: [{{at: 1m, apply: [{}]}}]", web(4, "").replace("image: app", "image: app2"));
    let run = play(&(nodes("a: 1, b: 1", 10) + &change), &[web(1, ""), injected]);
    assert_eq!(tally(run.of("web", "Running"), "zone"), [("b", 3)]);
    assert_has(
        &run.of("web", "Pending")[0]["reason"],
        &["1 Insufficient cpu", "1 node(s) didn't match Pod's node affinity"],
    );
}
