//! Replays the scenarios that were played on the real controllers (see `tests/reference/README.md`).

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::recorded::{PodRow, replay, simulate};

const SEEDS_IF_CERTAIN: usize = 3;
const SEEDS_IF_RANDOM: usize = 150;
/// How many standard errors two shares of one layout may differ by.
const TOLERANCE: f64 = 3.0;
/// Real controllers pass through states that zonesim's, which take no time, never show.
const PASSING_STATE_S: f64 = 0.7;

#[derive(Deserialize)]
struct Case {
    name: String,
    scenario: Value,
    looks: Vec<f64>,
    by: Vec<Trait>,
    random: bool,
    runs: Vec<Vec<PodRow>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Trait {
    Pod,
    Node,
    Nodes,
    Zone,
    Zones,
    Revision,
    Born,
    Made,
}

/// The pods that are live just before `time`, each with whether it runs.
fn live(pods: &[PodRow], time: f64) -> impl Iterator<Item = (&PodRow, bool)> {
    pods.iter()
        .filter(move |pod| pod.submitted_s < time && pod.ended_s.is_none_or(|end| end >= time))
        .map(move |pod| (pod, pod.running_s.is_some_and(|start| start < time)))
}

/// Counts from 0, in order of the revisions' first pods.
fn revision(pods: &[PodRow], pod: &PodRow) -> usize {
    let mut by_age: Vec<_> = pods.iter().collect();
    by_age.sort_by(|a, b| a.submitted_s.total_cmp(&b.submitted_s));
    let older = by_age.into_iter().map(replica_set).take_while(|set| *set != replica_set(pod));
    older.collect::<BTreeSet<_>>().len()
}

fn replica_set(pod: &PodRow) -> &str {
    pod.pod.rsplit_once('-').unwrap().0
}

impl Case {
    fn event_times(&self) -> impl Iterator<Item = f64> {
        let events = self.scenario["events"].as_array().unwrap().iter();
        events.map(|event| event["at"].as_str().unwrap().trim_end_matches('s').parse().unwrap())
    }

    fn describe(&self, pods: &[PodRow], pod: &PodRow, time: f64) -> String {
        let bound = pod.scheduled_s.is_some_and(|moment| moment < time);
        let traits = self.by.iter().map(|by| match by {
            Trait::Made => String::new(),
            Trait::Pod => pod.pod.clone(),
            Trait::Node | Trait::Nodes | Trait::Zone | Trait::Zones if !bound => "unbound".to_owned(),
            Trait::Node | Trait::Nodes => format!("on {:?}", pod.node),
            Trait::Zone | Trait::Zones => format!("in {:?}", pod.zone),
            Trait::Revision => format!("of revision {}", revision(pods, pod)),
            Trait::Born => format!("after event {}", self.event_times().filter(|at| *at <= pod.submitted_s).count()),
        });
        traits.collect::<Vec<_>>().join(" ")
    }

    fn look(&self, pods: &[PodRow], time: f64) -> String {
        let mut counts = BTreeMap::new();
        for (pod, running) in live(pods, time) {
            *counts
                .entry((if running { "Running" } else { "Pending" }, self.describe(pods, pod, time)))
                .or_insert(0) += 1;
        }
        let nameless = self.by.contains(&Trait::Nodes) || self.by.contains(&Trait::Zones);
        let mut groups: Vec<_> = counts
            .into_iter()
            .map(|((phase, traits), n)| if nameless { format!("{n} {phase}") } else { format!("{n} {phase} {traits}") })
            .collect();
        groups.sort();
        if self.by.contains(&Trait::Made) {
            groups.push(format!("{} made", pods.iter().filter(|pod| pod.submitted_s < time).count()));
        }
        format!("at {time} s: {}", groups.join(", "))
    }

    /// The fewest running pods and the most live ones, over the lasting states from the first event on.
    fn extremes(&self, pods: &[PodRow]) -> String {
        let (start, end) = (self.event_times().next().unwrap_or(0.0), self.looks[self.looks.len() - 1]);
        let changes = pods.iter().flat_map(|pod| [Some(pod.submitted_s), pod.running_s, pod.ended_s]).flatten();
        let mut times: Vec<_> = changes.filter(|time| (start..end).contains(time)).chain([start, end]).collect();
        times.sort_by(f64::total_cmp);
        let lasting = || times.windows(2).filter(|span| span[1] - span[0] > PASSING_STATE_S).map(|span| span[1]);
        let fewest = lasting().map(|time| live(pods, time).filter(|(_, running)| *running).count()).min().unwrap();
        let most = lasting().map(|time| live(pods, time).count()).max().unwrap();
        format!("at least {fewest} running, at most {most} live")
    }

    /// The share of the runs that had each outcome.
    fn outcomes(&self, runs: &[Vec<PodRow>]) -> BTreeMap<String, f64> {
        let mut counts = BTreeMap::new();
        for pods in runs {
            let mut parts: Vec<_> = self.looks.iter().map(|time| self.look(pods, *time)).collect();
            parts.extend((!self.random).then(|| self.extremes(pods)));
            *counts.entry(parts.join("; ")).or_insert(0.0) += 1.0;
        }
        counts.into_iter().map(|(outcome, count)| (outcome, count / runs.len() as f64)).collect()
    }
}

/// The two-sample test of proportions.
fn shares_agree((a, runs_a): (f64, f64), (b, runs_b): (f64, f64)) -> bool {
    let pooled = (a * runs_a + b * runs_b) / (runs_a + runs_b);
    (a - b).abs() <= TOLERANCE * (pooled * (1.0 - pooled) * (1.0 / runs_a + 1.0 / runs_b)).sqrt()
}

fn check(case: &Value) -> Result<(), String> {
    let case = Case::deserialize(case).unwrap();
    let seeds = if case.random { SEEDS_IF_RANDOM } else { SEEDS_IF_CERTAIN };
    let simulated: Vec<_> = (0..seeds).map(|seed| simulate(&case.scenario, seed)).collect::<Result<_, _>>()?;
    let (real, ours) = (case.outcomes(&case.runs), case.outcomes(&simulated));
    let share = |of: &BTreeMap<String, f64>, outcome: &String| of.get(outcome).copied().unwrap_or(0.0);
    let agree = if case.random {
        real.keys().chain(ours.keys()).all(|outcome| {
            shares_agree((share(&real, outcome), case.runs.len() as f64), (share(&ours, outcome), seeds as f64))
        })
    } else {
        real.len() == 1 && real == ours
    };
    let list = |who: &str, outcomes: &BTreeMap<String, f64>| -> String {
        outcomes.iter().map(|(outcome, share)| format!("\n  {who} {:3.0}% {outcome}", share * 100.0)).collect()
    };
    let both = list("real   ", &real) + &list("zonesim", &ours);
    if case.random {
        println!("{}{both}", case.name);
    }
    if agree { Ok(()) } else { Err(both) }
}

#[test]
fn scenarios_end_as_on_the_real_controllers() {
    replay("controllers", check);
}
