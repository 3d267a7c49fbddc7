//! What `report.html` holds. `tests/browser` opens it in a real browser.

use crate::objects::spread_deployment;
use crate::run::{slow_zone, small_cluster};
use crate::support::{Sandbox, assert_has};

fn report(sandbox: &Sandbox, line: &str) -> String {
    let args: Vec<&str> = line.split(' ').chain(["input.yaml", "--out", "out", "--format", "csv"]).collect();
    sandbox.zonesim(&args).exits(0);
    sandbox.read("out/report.html")
}

#[test]
fn each_report_opens_with_its_answer_and_ends_with_its_assumptions() {
    let name = "name: <img src=x onerror=alert(1)>\nevents: [{at: 20s, elastic: {zone: c, stock: 9}}]\n";
    let sandbox = Sandbox::with_scenario(&(slow_zone() + name));
    for (line, words) in [
        (
            "run",
            &["reached 2", "Running pods of deployment/web", "maxSkew 1", "(1) 20s: change elastic zone c", "by cause"]
                [..],
        ),
        ("compare --seeds 2", &["Against lenient", "strict: deployment/web by zone", "anyway: deployment/web by zone"]),
        (
            "sweep --seeds 3 --vary elastic.failureRate=0,0.5",
            &["goes from", "class=\"interval\"", "Mean pending time (s)"],
        ),
        (
            "sweep --overwrite --seeds 1 --vary elastic.stock=1..7 --vary deployment/web.spec.replicas=1..7",
            &["goes from", "on-dark"],
        ),
        ("plan --seeds 2 --vary elastic.stock=0..5 --require pods.running==6", &["stock=2 is the lowest", "answer: 2"]),
    ] {
        let page = report(&sandbox, line);
        assert_has(&page, words);
        assert_has(
            &page,
            &["&#60;img src=x", "</h1> <p class=\"answer\">", "<h2>Assumptions</h2>", "gate is inferred"],
        );
        for absent in ["<img", "<script", "<link", "http:", "https:", "NaN"] {
            assert!(!page.contains(absent), "{line}: {absent}");
        }
    }
}

#[test]
fn warnings_are_flagged_at_the_top_and_listed() {
    let sandbox = Sandbox::with_scenario(&small_cluster(3).replace("containers:", "nodeSelectr: {}, containers:"));
    assert_has(&report(&sandbox, "run"), &["1 warning may bear on this", "<h2>Warnings</h2>", "nodeSelectr"]);
}

#[test]
fn five_hundred_workloads_stay_under_two_megabytes() {
    let workloads: Vec<_> = (0..500).map(|index| spread_deployment(&format!("app-{index}"), 9)).collect();
    let elastic = "elastic: {zones: [a, b, c], creationTime: {exponential: {mean: 20s}}}";
    let page = report(&Sandbox::with_scenario(&format!("{elastic}\nmanifests: [{}]", workloads.join(","))), "run");
    assert!(page.len() < 2_000_000 && page.contains("deployment/app-499"), "{}", page.len());
}
