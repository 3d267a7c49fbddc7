//! Karpenter's own view of spread and affinity. Unlike kube-scheduler's, it has the domains that any pool could launch in.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/topology.go` and `topologygroup.go`.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::claim::Claim;
use super::requirements::{Requirements, Values};
use crate::model::{HOSTNAME_LABEL, Name, Node, Taint, Toleration};
use crate::scheduler::ids::{ClassId, NodeId, SetId};
use crate::sim::random::Random;
use crate::sim::store::Store;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Demand {
    Spread { max_skew: u32, min_domains: u32 },
    Company,
    Solitude,
}

/// A label, and the nodes on which pods are counted by it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    pub key: Name,
    /// A node has to match one.
    pub terms: Option<Vec<Requirements>>,
    pub tolerations: Option<Vec<Toleration>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rule {
    pub demand: Demand,
    pub set: SetId,
    pub counts_itself: bool,
    /// Its place among the scopes.
    pub scope: usize,
}

impl Scope {
    pub fn whole(key: Name) -> Scope {
        Scope { key, terms: None, tolerations: None }
    }

    pub fn is_by_host(&self) -> bool {
        &*self.key == HOSTNAME_LABEL
    }

    pub fn bears(&self, taints: &[Taint]) -> bool {
        self.tolerations.as_ref().is_none_or(|own| taints.iter().all(|taint| taint.is_tolerated_by(own)))
    }

    pub fn selects_all(&self) -> bool {
        self.tolerations.is_none() && self.terms.as_ref().is_none_or(|terms| terms.iter().any(Requirements::is_empty))
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.terms.as_ref().is_none_or(|terms| terms.iter().any(|term| term.matches(&node.labels)))
            && self.bears(&node.taints)
    }

    pub fn domain_of<'a>(&self, node: &'a Node) -> Option<&'a Name> {
        node.labels.get(&self.key).filter(|_| self.selects(node))
    }

    fn could_hold(&self, claim: &Claim) -> bool {
        let could_match = |term: &Requirements| {
            term.iter().all(|(key, values)| {
                claim
                    .requirements
                    .get(key)
                    .map_or(values.accepts(None), |_| claim.requirements.clone().narrow(key, values).is_ok())
            })
        };
        self.bears(&claim.pool.spec.template.taints)
            && self.terms.as_ref().is_none_or(|terms| terms.iter().any(could_match))
    }
}

/// One set's pods in one scope.
#[derive(Debug)]
pub struct Counts {
    scope: usize,
    /// Each kind of demand counts in its own way.
    demand: Discriminant<Demand>,
    /// Empty for the hostname, by which each node and claim is asked for its own.
    pub by_domain: Vec<(Name, i64)>,
    pub total: i64,
}

impl Counts {
    pub fn new(rule: &Rule) -> Counts {
        Counts { scope: rule.scope, demand: discriminant(&rule.demand), by_domain: Vec::new(), total: 0 }
    }

    pub fn add(&mut self, domain: &Name, pods: i64) {
        match self.by_domain.iter_mut().find(|(own, _)| own == domain) {
            Some((_, count)) => *count += pods,
            None => self.by_domain.push((domain.clone(), pods)),
        }
    }
}

/// Where one rule lets a pod go, as things stand.
#[derive(Debug)]
pub enum Opening {
    /// With their counts.
    Domains { key: Name, domains: Vec<(Name, i64)>, pins: bool },
    /// The counts that a node may have of the set.
    Hosts(SetId, std::ops::RangeInclusive<i64>),
}

#[derive(Debug, Default)]
pub struct Topology {
    by_set: FxHashMap<SetId, SmallVec<[Counts; 1]>>,
}

impl Topology {
    fn counts(&self, rule: &Rule) -> Option<&Counts> {
        self.by_set
            .get(&rule.set)?
            .iter()
            .find(|own| (own.scope, own.demand) == (rule.scope, discriminant(&rule.demand)))
    }

    pub fn has(&self, rule: &Rule) -> bool {
        self.counts(rule).is_some()
    }

    pub fn insert(&mut self, rule: &Rule, counts: Counts) {
        self.by_set.entry(rule.set).or_default().push(counts);
    }

    /// `host` is a node, or else a claim.
    pub fn record<'a>(
        &mut self,
        class: ClassId,
        host: Result<&Node, &Claim>,
        scope_of: impl Fn(usize) -> &'a Scope,
        store: &Store,
    ) {
        for set in &store.cluster().classes[class].sets {
            for counts in self.by_set.get_mut(set).into_iter().flatten() {
                let scope = scope_of(counts.scope);
                let domains = match host {
                    _ if scope.is_by_host() => &[],
                    Ok(node) => scope.domain_of(node).map(std::slice::from_ref).unwrap_or_default(),
                    Err(claim) if scope.could_hold(claim) => claim.requirements.listed(&scope.key),
                    Err(_) => &[],
                };
                counts.total += 1;
                // Anti-affinity counts a pod in every domain that its claim might get, and not only once that has just one.
                if counts.demand == discriminant(&Demand::Solitude) || domains.len() == 1 {
                    domains.iter().for_each(|domain| counts.add(domain, 1));
                }
            }
        }
    }

    /// `required` is the pod's own.
    pub fn opening(&self, rule: &Rule, scope: &Scope, required: &Requirements) -> Opening {
        let (all, total) = self.counts(rule).map_or((&[][..], 0), |counts| (&counts.by_domain, counts.total));
        let wanted = || all.iter().filter(|(domain, _)| required.allows(&scope.key, domain));
        let is_first =
            rule.counts_itself && if scope.is_by_host() { total == 0 } else { wanted().all(|(_, count)| *count == 0) };
        let allowed = match rule.demand {
            Demand::Spread { max_skew, min_domains } => {
                let lowest =
                    wanted().map(|(_, count)| *count).min().filter(|_| wanted().count() >= min_domains as usize);
                0..=lowest.unwrap_or(0) + i64::from(max_skew) - i64::from(rule.counts_itself)
            }
            Demand::Company => i64::from(!is_first)..=i64::MAX,
            Demand::Solitude => 0..=0,
        };
        if scope.is_by_host() {
            return Opening::Hosts(rule.set, allowed);
        }
        let pins = matches!(rule.demand, Demand::Spread { .. }) || rule.demand == Demand::Company && is_first;
        Opening::Domains {
            key: scope.key.clone(),
            domains: wanted().filter(|(_, count)| allowed.contains(count)).cloned().collect(),
            pins,
        }
    }
}

/// How many of a claim's `pods` are in the set.
pub fn pods_of(set: SetId, pods: &[ClassId], store: &Store) -> i64 {
    pods.iter().filter(|&&class| store.cluster().classes[class].sets.contains(&set)).count() as i64
}

impl Opening {
    pub fn admits_node(&self, node: NodeId, store: &Store) -> bool {
        match self {
            Opening::Hosts(set, allowed) => allowed.contains(&store.cluster().sets[*set].tally.of(node).into()),
            Opening::Domains { key, domains, .. } => {
                store.node_spec(node).labels.get(key).is_some_and(|own| domains.iter().any(|(domain, _)| domain == own))
            }
        }
    }

    /// Whether a host with that `count` of each set has too many pods, which no further placing can mend.
    pub fn is_past(&self, count: impl FnOnce(SetId) -> i64) -> bool {
        matches!(self, Opening::Hosts(set, allowed) if count(*set) > *allowed.end())
    }

    /// Whether `narrowing` might choose by lot, now or once more pods are placed.
    pub fn may_draw(&self, claim: &Requirements) -> bool {
        matches!(self, Opening::Domains { key, pins: true, .. } if claim.listed(key).len() != 1)
    }

    /// What a claim with these `pods` has to be narrowed to, if to anything. The error is the label that rules it out.
    pub fn narrowing(
        &self,
        claim: &Requirements,
        pods: &[ClassId],
        luck: &mut Random,
        store: &Store,
    ) -> Result<Option<(&Name, Values)>, Name> {
        match self {
            Opening::Hosts(set, allowed) => {
                allowed.contains(&pods_of(*set, pods, store)).then_some(None).ok_or_else(|| HOSTNAME_LABEL.into())
            }
            Opening::Domains { key, domains, pins } => {
                let open = || domains.iter().filter(|(domain, _)| claim.allows(key, domain));
                let lowest = open().map(|(_, count)| *count).min().ok_or_else(|| key.clone())?;
                let mut chosen: Vec<Name> =
                    open().filter(|(_, count)| !pins || *count == lowest).map(|(domain, _)| domain.clone()).collect();
                if *pins && chosen.len() > 1 {
                    chosen = vec![chosen.swap_remove(luck.below(chosen.len()))];
                }
                Ok(Some((key, Values::among(chosen))))
            }
        }
    }
}
