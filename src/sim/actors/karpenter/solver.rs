//! Karpenter's scheduling: each pod, largest first, goes to the first node, claim or pool that takes it. Provisioning and
//! consolidation both ask it. It binds nothing, and kube-scheduler may place the pods otherwise.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/scheduler.go`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Karpenter;
use super::claim::{Applicant, Claim, Misfit};
use super::survey::{Survey, room_on};
use super::topology::{Demand, Opening, Rule, Scope, Topology};
use super::wishes::Wish;
use crate::model::{Error, Size, micros};
use crate::scheduler::Probe;
use crate::scheduler::cluster::sets::{Influence, PodSet};
use crate::scheduler::ids::{ClassId, NodeId, ShapeId};
use crate::sim::store::WhatIf;

#[derive(Default)]
pub struct Question<'a> {
    pub pods: Vec<Probe>,
    /// Nodes that are taken to be gone. The pods are theirs.
    pub without: &'a [NodeId],
    /// Nodes that take none of them.
    pub resting: Option<&'a FxHashSet<NodeId>>,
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
    hosts: Rc<[NodeId]>,
    /// So many of those are full.
    passed: usize,
    /// How many pods had been placed when one last failed. Until more are, the next would too.
    failed_at: Option<usize>,
}

struct Solver<'a> {
    karpenter: &'a mut Karpenter,
    question: &'a Question<'a>,
    topology: Topology,
    headroom: Vec<Vec<i64>>,
    /// The claims that may have room, by their count of pods.
    open: BTreeSet<(usize, usize)>,
    smallest: Size,
    answer: Answer,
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
        let (topology, open, answer) = (Topology::default(), BTreeSet::new(), Answer::default());
        let smallest = Size { millicores: i64::MAX, bytes: i64::MAX };
        let mut solver = Solver { karpenter: self, question, topology, headroom, open, smallest, answer };
        let (mut queue, mut alike) = (question.pods.clone(), FxHashMap::<(ClassId, ShapeId), Like>::default());
        for pod in &queue {
            alike.entry((pod.class, pod.shape)).or_insert_with(|| solver.prepare(*pod, survey, what_if));
        }
        // A stable sort, and the pods come oldest first.
        queue.sort_by_key(|pod| {
            Reverse(Some(what_if.cluster().shape(pod.shape).size()).map(|size| (size.millicores, size.bytes)))
        });
        let mut placed = 0;
        while !queue.is_empty() {
            let before = placed;
            for pod in std::mem::take(&mut queue) {
                what_if.count_work()?;
                let Some(like) = alike.get_mut(&(pod.class, pod.shape)) else { continue };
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
    fn prepare(&mut self, pod: Probe, survey: &mut Survey, what_if: &mut WhatIf<'_>) -> Like {
        let Karpenter { wishes: known, catalog, .. } = &mut *self.karpenter;
        let (wishes, cluster, without) = (known.of(pod.class, what_if), what_if.cluster(), self.question.without);
        let shunning = |set| match cluster.sets.key(set) {
            PodSet::Carrying { key, influence: Influence::Forbids, .. } => {
                let scope = known.scopes.insert_full(Scope::whole(key.clone())).0;
                Some(Rule { demand: Demand::Solitude, set, counts_itself: false, scope })
            }
            _ => None,
        };
        let shunned_by: Vec<Rule> = cluster.sets_about(pod.class).into_iter().filter_map(shunning).collect();
        for rule in wishes.iter().flat_map(|wish| &wish.rules).chain(&shunned_by) {
            if !self.topology.has(rule) {
                let scope = &known.scopes[rule.scope];
                let domains = survey.domains_without(without, rule.scope, scope, catalog, what_if);
                self.topology.count(
                    rule,
                    scope,
                    domains,
                    |node| without.contains(&node) || survey.leaving.contains(&node),
                    what_if,
                );
            }
        }
        let size = cluster.shape(pod.shape).size();
        self.smallest = Size {
            millicores: self.smallest.millicores.min(size.millicores),
            bytes: self.smallest.bytes.min(size.bytes),
        };
        Like { wishes, shunned_by, size, hosts: survey.hosts_with_room(size, what_if), passed: 0, failed_at: None }
    }

    fn is_too_dear(&self) -> bool {
        let Some(price) = self.question.one_claim_below else { return false };
        let could_undercut = |claim: &Claim| {
            let (_, allowed) = self.karpenter.market.choices(&claim.requirements);
            claim
                .kinds()
                .any(|kind| allowed.iter().any(|&own| kind.of.price_as(own).is_some_and(|own| micros(own) < price)))
        };
        self.answer.claims.len() > 1 || !self.answer.claims.iter().all(could_undercut)
    }

    fn place(&mut self, pod: Probe, like: &mut Like, what_if: &mut WhatIf<'_>) -> bool {
        let mut taints = self.karpenter.catalog.pools.iter().flat_map(|pool| &pool.spec.template.taints);
        let wishes = like.wishes.clone();
        let last_resort = wishes.last().filter(|_| taints.any(|taint| !taint.is_hard())).map(|wish| (wish, true));
        wishes.iter().map(|wish| (wish, false)).chain(last_resort).any(|(wish, bears_soft_taints)| {
            let opening =
                |rule: &Rule| self.topology.opening(rule, &self.karpenter.wishes.scopes[rule.scope], &wish.required);
            let openings: Vec<Opening> = wish.rules.iter().chain(&like.shunned_by).map(opening).collect();
            let applicant = Applicant { pod, requirements: &wish.of_new_node, openings: &openings, bears_soft_taints };
            let host = match self.first_node(&applicant, wish, like, what_if) {
                Some(node) => {
                    what_if.place(pod, node);
                    self.answer.hosts.insert(node);
                    Ok(&**what_if.node_spec(node))
                }
                None => match self
                    .join_claim(&applicant, like.size, what_if)
                    .or_else(|| self.open_claim(&applicant, what_if))
                {
                    Some(index) => {
                        let claim = &self.answer.claims[index];
                        self.open.extend(self.smallest.fits_in(claim.room).then_some((claim.pods.len(), index)));
                        Err(claim)
                    }
                    None => return false,
                },
            };
            self.topology.record(pod.class, host, |scope| &self.karpenter.wishes.scopes[scope], what_if);
            true
        })
    }

    fn first_node(
        &self,
        applicant: &Applicant<'_>,
        wish: &Wish,
        like: &mut Like,
        what_if: &mut WhatIf<'_>,
    ) -> Option<NodeId> {
        let Question { without, resting, .. } = self.question;
        let first = like.passed;
        for (index, &node) in like.hosts.iter().enumerate().skip(first) {
            let is_closed = !like.size.fits_in(room_on(node, what_if))
                || resting.is_some_and(|resting| resting.contains(&node))
                || without.contains(&node);
            if !is_closed {
                let spec = what_if.node_spec(node);
                if !(applicant.openings.iter().all(|opening| opening.admits_node(node, what_if))
                    && applicant.untolerated(&spec.taints, what_if).is_none()
                    && wish.preferred.matches(&spec.labels))
                {
                    continue;
                } else if what_if.attempt(applicant.pod).accepts_without_topology(node) {
                    return Some(node);
                }
            }
            like.passed += usize::from(like.passed == index);
        }
        None
    }

    /// The one with the fewest pods.
    fn join_claim(&mut self, applicant: &Applicant<'_>, size: Size, what_if: &WhatIf<'_>) -> Option<usize> {
        let Karpenter { catalog, market, luck, .. } = &mut *self.karpenter;
        let claims = &mut self.answer.claims;
        let takes = |&(_, index): &(usize, usize)| {
            size.fits_in(claims[index].room) && claims[index].add(applicant, catalog, market, luck, what_if).is_ok()
        };
        let found = self.open.iter().copied().find(takes)?;
        self.open.take(&found).map(|(_, index)| index)
    }

    /// It is charged its largest type against the pool's limits.
    fn open_claim(&mut self, applicant: &Applicant<'_>, what_if: &WhatIf<'_>) -> Option<usize> {
        let Karpenter { catalog, market, luck, .. } = &mut *self.karpenter;
        self.answer.misfits.clear();
        for (pool, headroom) in catalog.pools.iter().zip(&mut self.headroom) {
            let opened = Claim::new(pool, headroom)
                .and_then(|mut claim| claim.add(applicant, catalog, market, luck, what_if).map(|()| claim));
            match opened {
                Ok(claim) => {
                    for ((name, _), left) in pool.spec.limits.iter().zip(headroom) {
                        *left -= claim.kinds().map(|kind| kind.counted(name)).max().unwrap_or(0);
                    }
                    self.answer.claims.push(claim);
                    return Some(self.answer.claims.len() - 1);
                }
                Err(misfit) => self.answer.misfits.push(misfit),
            }
        }
        None
    }
}
