//! The loop that takes nodes away: the first of emptiness, drift and consolidation that finds something acts.
//!
//! Follows Karpenter's `pkg/controllers/disruption/controller.go`, `validation.go` and `queue.go`.

use rustc_hash::FxHashSet;

use super::candidates::{Candidate, Roll};
use super::claim::Claim;
use super::solver::Question;
use super::survey::Survey;
use super::{Karpenter, POLL_INTERVAL};
use crate::model::{Consolidation, DISRUPTED_TAINT, DisruptionReason, Error, Time};
use crate::sim::records::Removal;
use crate::sim::store::{Api, DrainManner, NodeHandle, Store, WhatIf};

const VALIDATION_DELAY: Time = Time::from_seconds(15);
const NOMINATION: Time = Time::from_seconds(20);
/// Consolidation that found nothing is not tried again for this long, unless the cluster changes.
const SETTLED_FOR: Time = Time::from_seconds(300);
const MOST_AT_ONCE: usize = 101;

#[derive(Debug, Clone)]
pub struct Command {
    pub nodes: Vec<NodeHandle>,
    pub replacements: Vec<Claim>,
    /// Where their pods should go.
    pub hosts: Vec<NodeHandle>,
    pub removal: Removal,
}

#[derive(Debug, Clone, Default)]
pub struct Disruption {
    /// Looks come at multiples of `POLL_INTERVAL` from `beat`, and not before `earliest`.
    beat: Time,
    earliest: Time,
    /// The store's before the last look. Until it rises, or one of the next two comes, another would find nothing.
    version: Option<u64>,
    ripens: Time,
    reopens: Time,
    /// The store's version when consolidation last found nothing, and that time.
    settled: Option<(u64, Time)>,
    /// It is checked again at `earliest`, and `version` is `None` until then.
    proposal: Option<Command>,
    /// Commands that wait for their replacements, with the keys of those launches.
    under_way: Vec<(Command, Vec<u64>)>,
}

impl Disruption {
    pub fn look_again(&mut self) {
        self.version = None;
    }

    pub fn unsettle(&mut self) {
        (self.version, self.settled) = (None, None);
    }

    pub fn look_time(&self, store: &Store) -> Option<Time> {
        let has_changed = self.version != Some(store.version());
        let wanted = if has_changed { store.now() } else { self.ripens.min(self.reopens) };
        (wanted < Time::NEVER)
            .then(|| self.beat + (wanted.max(store.now()).max(self.earliest) - self.beat).rounded_up(POLL_INTERVAL))
    }

    /// Only a budget's schedule is left to wait for, and that may never let anything go.
    pub fn waits_for_a_window(&self, store: &Store) -> bool {
        self.version == Some(store.version()) && self.ripens == Time::NEVER
    }
}

fn suits(candidate: &Candidate, reason: DisruptionReason, roll: &Roll) -> bool {
    match reason {
        DisruptionReason::Empty => candidate.is_empty() && candidate.has_settled,
        DisruptionReason::Drifted => candidate.drifted_since.is_some(),
        DisruptionReason::Underutilized => {
            let policy = roll.pools[candidate.pool].spec.consolidation;
            !candidate.is_empty()
                && candidate.has_settled
                && candidate.price.is_some()
                && policy != Consolidation::WhenEmpty
        }
    }
}

/// The first `most` that the pods and the budgets let go: `together`, or each alone. Says whether a budget held any back.
fn pick(
    among: &[Candidate],
    reason: DisruptionReason,
    most: usize,
    together: bool,
    roll: &mut Roll,
    store: &Store,
) -> (Vec<Candidate>, bool) {
    let (mut allowances, mut picked, mut is_held) = (None, Vec::new(), false);
    for candidate in among {
        if picked.len() == most {
            break;
        } else if !suits(candidate, reason, roll) {
            continue;
        }
        let (left, until) = &mut allowances.get_or_insert_with(|| roll.allowances(reason, store.now()))[candidate.pool];
        if *left == 0 {
            (is_held, roll.reopens) = (true, roll.reopens.min(*until));
        } else if reason == DisruptionReason::Drifted && candidate.has_grace
            || roll.pods_consent(&candidate.tenants, store)
        {
            *left -= u32::from(together);
            picked.push(candidate.clone());
        }
    }
    (picked, is_held)
}

fn deletion(candidates: &[Candidate]) -> Option<Command> {
    let nodes: Vec<_> = candidates.iter().map(|own| own.node).collect();
    (!nodes.is_empty()).then_some(Command {
        nodes,
        replacements: Vec::new(),
        hosts: Vec::new(),
        removal: Removal::Emptiness,
    })
}

impl Karpenter {
    pub(super) fn look(&mut self, api: &mut Api<'_>) -> Result<(), Error> {
        let (now, version, (mut roll, all)) = (api.now(), api.version(), self.roll(api));
        let proposal = self.disruption.proposal.take();
        let found = api.what_if(|what_if| match &proposal {
            Some(command) => self.validate(command, &all, &mut roll, what_if),
            None => self.find_command(&all, &mut roll, what_if),
        })?;
        let own = &mut self.disruption;
        (own.beat, own.earliest, own.ripens, own.reopens) = (now, now + Time(1), roll.ripens, roll.reopens);
        own.version = Some(version).filter(|_| proposal.is_none() && found.is_none());
        let Some(command) = found else { return Ok(()) };
        if proposal.is_none() && command.removal != Removal::Drift {
            (own.beat, own.earliest, own.proposal) = (now + VALIDATION_DELAY, now + VALIDATION_DELAY, Some(command));
        } else if self.begin(command, api) {
            // After a success it looks again at once.
            self.disruption.earliest = now;
        }
        Ok(())
    }

    /// With the pods that wait, and those of the nodes that are going, in their places. `None` while they need claims:
    /// the next batch sees to those first.
    fn survey_for_disruption(&mut self, roll: &mut Roll, what_if: &mut WhatIf<'_>) -> Result<Option<Survey>, Error> {
        let (question, mut survey) =
            (Question { pods: self.pods_in_need(what_if), ..Question::default() }, self.survey(what_if));
        if self.solve(&question, &mut survey, what_if)?.claims.is_empty() {
            survey.domains.forget_pods();
            survey.resting = std::mem::take(&mut roll.resting);
            return Ok(Some(survey));
        }
        self.batching.doubt();
        roll.ripens = what_if.now();
        Ok(None)
    }

    fn find_command(
        &mut self,
        all: &[Candidate],
        roll: &mut Roll,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Option<Command>, Error> {
        if let Some(command) = deletion(&pick(all, DisruptionReason::Empty, usize::MAX, true, roll, what_if).0) {
            return Ok(Some(command));
        }
        let (mut drifted, _) = pick(all, DisruptionReason::Drifted, usize::MAX, false, roll, what_if);
        drifted.sort_by_key(|own| (!own.is_empty(), own.drifted_since, own.node));
        let (mut several, is_held) = pick(all, DisruptionReason::Underutilized, MOST_AT_ONCE, true, roll, what_if);
        let settled_until = self
            .disruption
            .settled
            .filter(|(version, _)| *version == what_if.version())
            .map(|(_, at)| at + SETTLED_FOR);
        if let Some(until) = settled_until.filter(|until| *until > what_if.now() && !several.is_empty()) {
            (roll.ripens, several) = (roll.ripens.min(until), Vec::new());
        }
        if drifted.is_empty() && several.is_empty() {
            return Ok(None);
        }
        let Some(survey) = &mut self.survey_for_disruption(roll, what_if)? else { return Ok(None) };
        for one in drifted.chunks(1) {
            if let Some(command) = self.without(one, Removal::Drift, survey, what_if)? {
                return Ok(Some(command));
            }
        }
        if several.is_empty() {
            return Ok(None);
        } else if let Some(command) = self.consolidate_several(&several, roll, survey, what_if)? {
            return Ok(Some(command));
        }
        // The pools take turns.
        let (mut singles, _) = pick(all, DisruptionReason::Underutilized, usize::MAX, false, roll, what_if);
        let mut turns = vec![0..; roll.pools.len()];
        singles.sort_by_cached_key(|own| turns[own.pool].next());
        for one in singles.chunks(1) {
            if let Some(command) = self.consolidate(one, roll, survey, what_if)? {
                return Ok(Some(command));
            }
        }
        self.disruption.settled = (!is_held).then(|| (what_if.version(), what_if.now()));
        Ok(None)
    }

    /// Empty nodes go if they still are. A consolidation has to come out as it did.
    fn validate(
        &mut self,
        command: &Command,
        all: &[Candidate],
        roll: &mut Roll,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Option<Command>, Error> {
        let wanted: FxHashSet<_> = command.nodes.iter().collect();
        let own: Vec<Candidate> = all.iter().filter(|own| wanted.contains(&own.node)).cloned().collect();
        if command.removal == Removal::Emptiness {
            return Ok(deletion(&pick(&own, DisruptionReason::Empty, usize::MAX, true, roll, what_if).0));
        }
        let (own, _) = pick(&own, DisruptionReason::Underutilized, usize::MAX, true, roll, what_if);
        if own.len() < command.nodes.len() {
            return Ok(None);
        }
        let Some(survey) = &mut self.survey_for_disruption(roll, what_if)? else { return Ok(None) };
        let is_same = |again: &Command| {
            let has_all_types = |(old, new): (&Claim, &Claim)| {
                let names: FxHashSet<_> = new.kinds().map(|kind| &kind.of.name).collect();
                old.kinds().all(|kind| names.contains(&kind.of.name))
            };
            again.replacements.len() == command.replacements.len()
                && command.replacements.iter().zip(&again.replacements).all(has_all_types)
        };
        Ok(self.without(&own, command.removal, survey, what_if)?.filter(is_same).map(|_| command.clone()))
    }

    /// Taints the nodes and launches their replacements. Says whether the cloud had those.
    fn begin(&mut self, command: Command, api: &mut Api<'_>) -> bool {
        let Some(launches) =
            command.replacements.iter().map(|claim| self.launch(claim, api)).collect::<Option<Vec<u64>>>()
        else {
            return false;
        };
        for &node in &command.hosts {
            let until = self.fleet.get(node).map_or(Time::ZERO, |machine| machine.nominated_until);
            self.fleet.nominate(node, until.max(api.now() + NOMINATION));
        }
        for &node in &command.nodes {
            self.fleet.marked.insert(node);
            api.change_node(node.id, |node| DrainManner::Karpenter.add_taint(node));
        }
        if launches.is_empty() {
            command.nodes.iter().for_each(|&node| self.drain(node, command.removal, api));
        } else {
            self.disruption.under_way.push((command, launches));
        }
        true
    }

    /// Drains a command's nodes once its last replacement has come, and lets them be if one does not.
    pub(super) fn follow_launch(&mut self, key: u64, has_come: bool, api: &mut Api<'_>) {
        let under_way = &mut self.disruption.under_way;
        let Some(index) = under_way.iter().position(|(_, launches)| launches.contains(&key)) else { return };
        under_way[index].1.retain(|other| *other != key);
        if has_come && !under_way[index].1.is_empty() {
            return;
        }
        let (command, _) = under_way.remove(index);
        for node in command
            .nodes
            .into_iter()
            .filter(|&node| api.node_exists(node) && !api.node(node.id).is_to_be_removed)
            .collect::<Vec<_>>()
        {
            if has_come {
                self.drain(node, command.removal, api);
            } else {
                self.fleet.marked.remove(&node);
                api.change_node(node.id, |node| node.taints.retain(|taint| &*taint.key != DISRUPTED_TAINT));
            }
        }
    }
}
