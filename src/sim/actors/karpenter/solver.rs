//! Karpenter's scheduling: each pod, largest first, goes to the first node, claim or pool that takes it. Provisioning and
//! consolidation both ask it. It binds nothing, and kube-scheduler may place the pods otherwise.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/scheduler.go`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Karpenter;
use super::claim::{Applicant, Claim, Misfit};
use super::domains::Ground;
use super::open_claims::OpenClaims;
use super::survey::Survey;
use super::topology::{Opening, Rule, Topology};
use super::wishes::Wish;
use crate::model::{Error, Size};
use crate::scheduler::Probe;
use crate::scheduler::ids::{ClassId, NodeId, ShapeId};
use crate::sim::store::WhatIf;

#[derive(Default)]
pub struct Question<'a> {
    pub pods: Vec<Probe>,
    /// Nodes that are taken to be gone. The pods are theirs.
    pub without: &'a [NodeId],
    /// The survey's resting nodes take none of them.
    pub spares_resting: bool,
    /// Even those that plainly do not suit, so that `Answer::misfits` is whole.
    pub asks_every_pool: bool,
    /// It gives up once it needs a second claim, or one that cannot cost less than this.
    pub one_claim_below: Option<u64>,
}

#[derive(Default)]
pub struct Answer {
    pub claims: Vec<Claim>,
    /// The nodes that were given pods.
    pub hosts: BTreeSet<NodeId>,
    pub is_whole: bool,
    /// By pool, why it had no claim for the last pod that failed.
    pub misfits: Vec<Misfit>,
}

/// What pods of one class and shape share.
struct Like {
    wishes: Arc<[Wish]>,
    /// Other pods' anti-affinity.
    shunned_by: Vec<Rule>,
    size: Size,
    /// How many pods had been placed when one last failed. Until more are, the next would too.
    failed_at: Option<usize>,
}

pub struct Solver<'a> {
    pub karpenter: &'a mut Karpenter,
    pub question: &'a Question<'a>,
    pub survey: &'a mut Survey,
    topology: Topology,
    pub headroom: Vec<i64>,
    pub open: OpenClaims,
    pub answer: Answer,
}

impl Karpenter {
    /// The pods that go to nodes stay there in the trial.
    pub(super) fn solve(
        &mut self,
        question: &Question<'_>,
        survey: &mut Survey,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Answer, Error> {
        let headroom = survey.headroom_without(question.without, &self.catalog, what_if);
        let (topology, open, answer) = Default::default();
        survey.hosts.begin_trial();
        let mut solver = Solver { karpenter: self, question, survey, topology, headroom, open, answer };
        let (mut queue, mut alike) = (question.pods.clone(), FxHashMap::<(ClassId, ShapeId), Like>::default());
        // A trial may give up early, so each pod is prepared only in its turn. But all their rules have to be known.
        solver.karpenter.wishes.learn(&queue, what_if);
        // A stable sort, and the pods come oldest first.
        queue.sort_by_key(|pod| {
            let size = what_if.cluster().shape(pod.shape).size();
            Reverse((size.millicores, size.bytes))
        });
        let mut placed = 0;
        while !queue.is_empty() {
            let before = placed;
            for pod in std::mem::take(&mut queue) {
                what_if.count_work()?;
                let like = alike.entry((pod.class, pod.shape)).or_insert_with(|| solver.prepare(pod, what_if));
                if like.failed_at == Some(placed) || !solver.place(pod, like, what_if) {
                    like.failed_at = Some(placed);
                    queue.push(pod);
                } else if solver.is_too_dear() {
                    return Ok(solver.answer);
                } else {
                    placed += 1;
                }
            }
            if placed == before {
                break;
            }
        }
        Ok(Answer { is_whole: queue.is_empty(), ..solver.answer })
    }
}

impl Solver<'_> {
    /// Counts the sets that the pod's rules read, and those that it is in, before the trial has added to them.
    fn prepare(&mut self, pod: Probe, what_if: &mut WhatIf<'_>) -> Like {
        let Karpenter { wishes: known, catalog, .. } = &mut *self.karpenter;
        let (wishes, cluster) = (known.of(pod.class, what_if).clone(), what_if.cluster());
        let shunned_by = known.shunned_by(pod.class, what_if);
        let Survey { hosts, leaving, domains, .. } = &mut *self.survey;
        let ground = Ground { hosts: &hosts.nodes, leaving, catalog, store: what_if };
        wishes.iter().flat_map(|wish| wish.preferred.needs()).for_each(|(key, _)| domains.divide_by(key, &ground));
        for rule in
            wishes.iter().flat_map(|wish| &wish.rules).chain(&shunned_by).chain(known.counting(pod.class, what_if))
        {
            if !self.topology.has(rule) {
                self.topology
                    .insert(rule, domains.count(rule, &known.scopes[rule.scope], self.question.without, &ground));
            }
        }
        Like { wishes, shunned_by, size: cluster.shape(pod.shape).size(), failed_at: None }
    }

    fn is_too_dear(&self) -> bool {
        let (Some(price), claims) = (self.question.one_claim_below, &self.answer.claims) else { return false };
        claims.len() > 1 || !claims.iter().all(|claim| claim.is_listed_below(price))
    }

    fn place(&mut self, pod: Probe, like: &Like, what_if: &mut WhatIf<'_>) -> bool {
        let wishes = like.wishes.iter().enumerate();
        let last_resort = wishes.clone().next_back().filter(|_| self.karpenter.catalog.has_soft_taints);
        let mut tries = wishes.map(|wish| (wish, false)).chain(last_resort.map(|wish| (wish, true)));
        tries.any(|((rank, wish), bears_soft_taints)| {
            let opening =
                |rule: &Rule| self.topology.opening(rule, &self.karpenter.wishes.scopes[rule.scope], &wish.required);
            let openings: SmallVec<[Opening; 4]> = wish.rules.iter().chain(&like.shunned_by).map(opening).collect();
            let applicant = Applicant { pod, size: like.size, wish, rank, openings: &openings, bears_soft_taints };
            let host = if let Some(node) = self.first_node(&applicant, what_if) {
                what_if.place(pod, node);
                self.answer.hosts.insert(node);
                Ok(&**what_if.node_spec(node))
            } else if let Some(index) = self.find_claim(&applicant, what_if) {
                Err(&self.answer.claims[index])
            } else {
                return false;
            };
            self.topology.record(pod.class, host, |scope| &self.karpenter.wishes.scopes[scope], what_if);
            true
        })
    }
}
