//! A scorer of one's own, through the Rust API.

use std::sync::{Arc, Mutex};

use zonesim::{FeasibleNodes, PendingPod, Record, Scorer, ScorerError, Simulation};

use crate::devices::{on_one_node, shares};
use crate::support::{SCENARIO, Sandbox, assert_has};

fn simulation(amounts: &[u32]) -> Simulation {
    Simulation::from_text(format!("{SCENARIO}{}", on_one_node(2000, &shares(amounts)))).unwrap()
}

struct Fixed(Result<Vec<f64>, &'static str>, Option<usize>);

impl Scorer for Fixed {
    fn score(&self, _: &PendingPod, _: &FeasibleNodes) -> Result<Vec<f64>, ScorerError> {
        Ok(self.0.clone()?)
    }

    fn pick_device(&self, _: &PendingPod, _: &FeasibleNodes, _: &str) -> Result<Option<usize>, ScorerError> {
        Ok(self.1)
    }

    fn name(&self) -> &str {
        "fixed"
    }
}

/// Takes the emptiest device, and keeps all that it is shown.
#[derive(Clone, Default)]
struct Hoarder(Arc<Mutex<Vec<(PendingPod, FeasibleNodes)>>>);

impl Scorer for Hoarder {
    fn score(&self, pod: &PendingPod, nodes: &FeasibleNodes) -> Result<Vec<f64>, ScorerError> {
        self.0.lock().unwrap().push((pod.clone(), nodes.clone()));
        Ok(vec![0.0])
    }

    fn pick_device(&self, _: &PendingPod, node: &FeasibleNodes, resource: &str) -> Result<Option<usize>, ScorerError> {
        let free = &node.devices(resource).unwrap()[0];
        Ok((0..free.len()).max_by_key(|&device| free[device]))
    }
}

#[test]
fn it_sees_the_pod_and_the_nodes_and_picks_the_device() {
    let (hoarder, mut bound) = (Hoarder::default(), Vec::new());
    let note = |record: Record<'_>| {
        if let Record::Pod(pod) = record {
            bound.push((pod.id, pod.request("x.io/gpu"), pod.scheduled.unwrap().as_secs()));
        }
    };
    simulation(&[300, 400, 100, 1000]).with_scorer(hoarder.clone()).unwrap().run_with(note).unwrap();
    // The fullest device would have left a whole one for the last pod.
    assert_eq!(bound, [(0, 300, 0), (1, 400, 1), (2, 100, 2), (3, 1000, 101)]);

    let (pod, nodes) = hoarder.0.lock().unwrap()[2].clone();
    assert_eq!(
        (pod.name(), pod.now().as_secs(), Vec::from_iter(pod.requests())),
        ("job-2", 2, vec![("x.io/gpu", 100)])
    );
    assert_eq!((nodes.names(), nodes.label("topology.kubernetes.io/zone")), (vec!["g-a-0"], vec![Some("a")]));
    assert_eq!([nodes.free("x.io/gpu"), nodes.allocatable("cpu"), nodes.free("pods")], [[1300], [16_000], [108]]);
    assert_eq!((nodes.devices("x.io/gpu"), nodes.devices("cpu")), (Some(vec![vec![600, 700]]), None));
    assert_eq!(nodes.pod_requests("x.io/gpu"), [[300, 400]]);
}

#[test]
fn a_bad_answer_ends_the_run_with_its_place() {
    for (scorer, words) in [
        (
            Fixed(Ok(vec![]), None),
            "at 0s, for pod default/job-0, the scorer `fixed` has to give one score for each node",
        ),
        (Fixed(Ok(vec![f64::NAN]), None), "gave NaN for node g-a-0"),
        (Fixed(Err("no idea"), None), "failed: no idea"),
        (Fixed(Ok(vec![1.0]), Some(2)), "picked device 2"),
        (
            Fixed(Ok(vec![1.0]), Some(0)),
            "job-1, the scorer `fixed` picked device 0 of node g-a-0 for 600 of x.io/gpu, where [400, 1000]",
        ),
    ] {
        assert_has(&simulation(&[600, 600]).with_scorer(scorer).unwrap().run().unwrap_err().to_string(), &[words]);
    }
}

#[test]
fn its_results_say_so_and_do_not_replay() {
    let (sandbox, plain) = (Sandbox::new(), simulation(&[600]));
    let results = plain.with_scorer(Fixed(Ok(vec![1.0]), None)).unwrap().run_into(sandbox.path("own")).unwrap();
    assert_eq!((results.scorer(), results.figure("pods.succeeded")), (Some("fixed"), Ok(Some(1.0))));
    assert_eq!(
        [&sandbox.json("own/summary.json")["scorer"], &sandbox.json("own/zonesim.json")["scorer"]],
        ["fixed"; 2]
    );
    assert_has(&sandbox.read("own/report.html"), &["ranks the nodes"]);
    sandbox.zonesim(&["replay", "own"]).refuses(&["made with the scorer `fixed`"]);

    assert_eq!(plain.run_into(sandbox.path("plain")).unwrap().scorer(), None);
    sandbox.zonesim(&["replay", "plain"]).exits(0);
}
