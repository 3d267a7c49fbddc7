//! One pass: the cluster as it stood when the pass began, and the evictor that all plugins go through.
//!
//! Follows the descheduler's `pkg/framework/plugins/defaultevictor` and `pkg/descheduler/node/node.go`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::{
    AffinityTerm, DeschedulerPlugin, DeschedulerPolicy, Effect, Evictor, NOT_READY_TAINT, Name, Node, PodRules,
    Protection, Remover, Size, Taint, Time, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT, WorkloadKind,
};
use crate::scheduler::cluster::classes::term_matcher;
use crate::scheduler::cluster::matchers::Matcher;
use crate::scheduler::ids::{ClassId, PodId, ShapeId};
use crate::scheduler::unselected;
use crate::sim::records::Cause;
use crate::sim::store::{Api, Origin, RevisionId, WorkloadId};

/// A node that is ready, as far as the control plane knows.
pub struct Host {
    /// With a cordon's taint.
    pub spec: Arc<Node>,
    pub allocatable: Size,
    pub pod_slots: i64,
    /// With the pods that the pass evicts, which keep their room.
    pub requested: Size,
    pub is_virtual: bool,
    /// By the policy's `nodeSelector`.
    pub is_selected: bool,
    /// Its part of `Pass::pods`.
    pub pods: Range<usize>,
    evictions: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Resident {
    id: PodId,
    pub host: usize,
    pub class: ClassId,
    pub shape: ShapeId,
    pub revision: Option<RevisionId>,
    pub is_active: bool,
}

pub struct Report {
    /// Each pod's workload and uid, and the plugin.
    pub evicted: Vec<(WorkloadId, u32, &'static str)>,
    /// The workloads of which a pod was evicted, or would have been but for a budget or a limit, or was too young to ask.
    pub troubled: BTreeSet<WorkloadId>,
    pub ripens: Time,
}

/// The first two hosts that each kind of pod fits, among some: enough to tell whether it fits another than its own.
pub type Fits = FxHashMap<(ClassId, ShapeId), SmallVec<[usize; 2]>>;

pub struct Pass<'a, 'w> {
    pub api: &'a mut Api<'w>,
    policy: &'a DeschedulerPolicy,
    pub hosts: Vec<Host>,
    pub pods: Vec<Resident>,
    by_namespace: FxHashMap<Name, u32>,
    pub evictions: u32,
    /// Of each revision that has lost any. They still count towards `minReplicas`.
    gone: FxHashMap<RevisionId, u32>,
    /// For the present plugin's `nodeFit`.
    destinations: Vec<usize>,
    fits: Fits,
    /// Whether the present plugin has wanted to evict, or has gone by room or by age.
    pub may_differ: Cell<bool>,
    pub report: Report,
}

/// The descheduler reads no `namespaceSelector`.
pub fn shunned_by(term: &AffinityTerm, carrier: &PodRules) -> Matcher {
    let namespaces = if term.namespaces.is_empty() { vec![carrier.namespace.clone()] } else { term.namespaces.clone() };
    Matcher { namespaces, namespace_selector: None, ..term_matcher(term, carrier) }
}

impl<'a, 'w> Pass<'a, 'w> {
    pub fn new(policy: &'a DeschedulerPolicy, api: &'a mut Api<'w>) -> Pass<'a, 'w> {
        let (cluster, mut hosts, mut pods) = (api.cluster(), Vec::new(), Vec::new());
        for (_, node) in cluster.nodes.existing() {
            if node.spec.has_taint(NOT_READY_TAINT) || node.spec.has_taint(UNREACHABLE_TAINT) {
                continue;
            }
            let (mut spec, first) = (node.spec.clone(), pods.len());
            if spec.unschedulable && !spec.has_taint(UNSCHEDULABLE_TAINT) {
                Arc::make_mut(&mut spec).taints.push(Taint::without_value(UNSCHEDULABLE_TAINT, Effect::NoSchedule));
            }
            for id in node.residents.iter().map(|&resident| cluster.residents[resident].pod) {
                let pod = api.pod(id);
                let (class, shape, revision) = (pod.class, pod.shape, pod.revision);
                pods.push(Resident {
                    id,
                    host: hosts.len(),
                    class,
                    shape,
                    revision,
                    is_active: pod.is_active() && pod.is_bound(),
                });
            }
            hosts.push(Host {
                is_selected: policy.nodes.matches(&spec.labels),
                spec,
                allocatable: node.allocatable,
                pod_slots: node.pod_slots,
                requested: node.load.size,
                is_virtual: node.is_virtual,
                pods: first..pods.len(),
                evictions: 0,
            });
        }
        Pass {
            api,
            policy,
            hosts,
            pods,
            by_namespace: FxHashMap::default(),
            evictions: 0,
            gone: FxHashMap::default(),
            destinations: Vec::new(),
            fits: Fits::default(),
            may_differ: Cell::new(false),
            report: Report { evicted: Vec::new(), troubled: BTreeSet::new(), ripens: Time::NEVER },
        }
    }

    pub fn selected_hosts(&self) -> Vec<usize> {
        (0..self.hosts.len()).filter(|&host| self.hosts[host].is_selected).collect()
    }

    pub fn has_enough_nodes(&self) -> bool {
        self.hosts.iter().filter(|host| host.is_selected).nth(1).is_some()
    }

    pub fn begin(&mut self, plugin: &DeschedulerPlugin) {
        self.may_differ.set(matches!(plugin.remover, Remover::Utilization(_)));
        let is_wanted = |&host: &usize| {
            plugin.evictor.must_fit.as_ref().is_some_and(|own| own.matches(&self.hosts[host].spec.labels))
        };
        (self.destinations, self.fits) = ((0..self.hosts.len()).filter(is_wanted).collect(), Fits::default());
    }

    pub fn rules(&self, pod: usize) -> &PodRules {
        self.api.rules(self.pods[pod].class)
    }

    pub fn node_of(&self, pod: usize) -> &Node {
        &self.hosts[self.pods[pod].host].spec
    }

    pub fn is_in_scope(&self, plugin: &DeschedulerPlugin, pod: usize) -> bool {
        let PodRules { namespace, labels, .. } = self.rules(pod);
        self.hosts[self.pods[pod].host].is_selected
            && (plugin.included_namespaces.is_empty() || plugin.included_namespaces.contains(namespace))
            && !plugin.excluded_namespaces.contains(namespace)
            && plugin.pods.matches(labels)
    }

    /// The pods in the plugin's scope that `is_wanted` picks, and that nothing protects.
    pub fn candidates(&mut self, plugin: &DeschedulerPlugin, is_wanted: impl Fn(&Self, usize) -> bool) -> Vec<usize> {
        let mut pods: Vec<usize> =
            (0..self.pods.len()).filter(|&pod| is_wanted(self, pod) && self.is_in_scope(plugin, pod)).collect();
        pods.retain(|&pod| self.is_evictable(&plugin.evictor, pod));
        pods
    }

    /// The pods of its controller, which for a Deployment is a ReplicaSet, are those of these revisions.
    pub fn family<'s>(&'s self, revision: &'s RevisionId) -> &'s [RevisionId] {
        let entry = self.api.workload(self.api.revision(*revision).workload);
        match entry.kind {
            Some(WorkloadKind::Deployment | WorkloadKind::CronJob) => std::slice::from_ref(revision),
            _ => &entry.revisions,
        }
    }

    pub fn is_evictable(&mut self, evictor: &Evictor, index: usize) -> bool {
        let (Resident { id, revision, is_active, .. }, rules) = (self.pods[index], self.rules(index));
        if !is_active || rules.eviction.is_always_evictable {
            return is_active;
        }
        let owned = revision.map(|own| (own, self.api.revision(own).workload));
        let Some((revision, workload)) =
            owned.filter(|(_, own)| !matches!(self.api.workload(*own).origin, Origin::Stream { .. }))
        else {
            return false;
        };
        let pod = self.api.pod(id);
        let protects = |protection: &Protection| match protection {
            Protection::LocalStorage => rules.eviction.has_local_storage,
            Protection::DaemonSet => pod.stays_on_node(),
            Protection::Claims => !rules.claims.is_empty(),
            Protection::NoBudget => self.api.budgets_of(id).next().is_none(),
            Protection::PrefersNoEviction => rules.eviction.prefers_no_eviction,
        };
        let size = |own: &RevisionId| {
            let revision = self.api.revision(*own);
            revision.pods.len() as u32 + revision.terminating + self.gone.get(own).unwrap_or(&0)
        };
        if evictor.protections.iter().any(protects)
            || evictor.priority_threshold.is_some_and(|threshold| rules.priority >= threshold)
            || !evictor.pods.matches(&rules.labels)
            || evictor.min_replicas > 1 && self.family(&revision).iter().map(size).sum::<u32>() < evictor.min_replicas
        {
            return false;
        }
        let ripens = pod.scheduled + (evictor.min_pod_age - pod.started_ago());
        if ripens > self.api.now() {
            self.report.ripens = self.report.ripens.min(ripens);
            self.report.troubled.insert(workload);
            self.may_differ.set(true);
        }
        ripens <= self.api.now()
    }

    /// The lowest priority first, then the lowest quality of service.
    pub fn sort_for_eviction(&self, pods: &mut [usize]) {
        pods.sort_by_cached_key(|&pod| {
            let (rules, requests) = (self.rules(pod), self.api.cluster().shape(self.pods[pod].shape).requests);
            (self.pods[pod].host, rules.priority, requests.quality_of_service(), rules.eviction.prefers_no_eviction)
        });
    }

    /// What the host's pods request of a resource.
    pub fn requested(&self, host: &Host, resource: &str) -> i64 {
        let pods = self.pods[host.pods.clone()].iter();
        pods.map(|pod| self.api.cluster().shape(pod.shape).requests.amounts.get(resource)).fold(0, i64::saturating_add)
    }

    /// The descheduler's own test, which knows nothing of spread, ports or volumes.
    pub fn fits_on(&self, pod: usize, host: &Host, needs_room: bool) -> bool {
        self.may_differ.set(true);
        let (rules, node) = (self.rules(pod), &host.spec);
        let amounts = &self.api.cluster().shape(self.pods[pod].shape).requests.amounts;
        let has_room = || {
            let free = host.allocatable.minus(host.requested);
            let has = |(name, amount): &(Name, i64)| {
                host.is_virtual || *amount <= node.allocatable.get(name) - self.requested(host, name)
            };
            amounts.size.fits_in(Size { millicores: free.millicores.max(0), bytes: free.bytes.max(0) })
                && (host.pods.len() as i64) < host.pod_slots
                && amounts.others.iter().all(has)
        };
        let is_broken = |term: &AffinityTerm| {
            let Matcher { namespaces, selector, .. } = shunned_by(term, rules);
            let is_shunned = |other| {
                let PodRules { namespace, labels, .. } = self.rules(other);
                namespaces.contains(namespace) && selector.as_ref().is_some_and(|own| own.matches(labels))
            };
            node.labels.get(&term.topology_key).is_some() && host.pods.clone().any(is_shunned)
        };
        !node.unschedulable
            && (!needs_room || has_room())
            && node.taints.iter().all(|taint| !taint.is_hard() || taint.is_tolerated_by(&rules.tolerations))
            && unselected(rules).value(node) == 0
            && !rules.anti_affinity.required.iter().any(is_broken)
    }

    /// `known` has to be for the same `hosts`.
    pub fn fits_another(&self, pod: usize, hosts: impl Iterator<Item = usize>, known: &mut Fits) -> bool {
        let Resident { host, class, shape, .. } = self.pods[pod];
        let fitting = || hosts.filter(|&other| self.fits_on(pod, &self.hosts[other], true)).take(2).collect();
        known.entry((class, shape)).or_insert_with(fitting).iter().any(|&other| other != host)
    }

    /// `nodeFit`.
    pub fn has_somewhere_to_go(&mut self, evictor: &Evictor, pod: usize) -> bool {
        let mut known = std::mem::take(&mut self.fits);
        let fits = evictor.must_fit.is_none() || self.fits_another(pod, self.destinations.iter().copied(), &mut known);
        self.fits = known;
        fits
    }

    /// Unless `nodeFit`, a limit or a budget stands in the way. Says whether it did.
    pub fn evict(&mut self, plugin: &DeschedulerPlugin, index: usize) -> bool {
        self.may_differ.set(true);
        let Resident { id, host, revision, is_active, .. } = self.pods[index];
        if !is_active || !self.has_somewhere_to_go(&plugin.evictor, index) {
            return false;
        }
        let (workload, uid, namespace) =
            (self.api.owner(id), self.api.pod(id).uid(), self.rules(index).namespace.clone());
        self.report.troubled.extend(workload);
        let counts =
            [&mut self.evictions, &mut self.hosts[host].evictions, self.by_namespace.entry(namespace).or_default()];
        let limits = [self.policy.most_in_all, self.policy.most_on_a_node, self.policy.most_in_a_namespace];
        let terminating = |api: &Api| revision.map_or(0, |own| api.revision(own).terminating);
        let before = terminating(self.api);
        if counts.iter().zip(limits).any(|(count, limit)| limit.is_some_and(|limit| **count >= limit))
            || self.api.evict(id, Cause::Descheduler).is_err()
        {
            return false;
        }
        counts.into_iter().for_each(|count| *count += 1);
        if let Some(revision) = revision.filter(|_| terminating(self.api) == before) {
            *self.gone.entry(revision).or_default() += 1;
        }
        self.pods[index].is_active = false;
        self.report.evicted.extend(workload.map(|workload| (workload, uid, plugin.name)));
        true
    }
}
