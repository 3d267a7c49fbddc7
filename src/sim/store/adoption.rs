//! Pod objects enter the run: bare ones as they are, and a dump's under the controllers that own them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pod::{Ending, Extras, Failure, Pod, PodState, RevisionId, WorkloadId};
use super::workloads::Origin;
use super::{Store, Writer};
use crate::model::{
    self, Admission, COMPLETION_INDEX_LABEL, Error, Name, Operator, Owner, Phase, PodHistory, PodRules,
    REVISION_HASH_LABEL, TEMPLATE_HASH_LABEL, Time, WorkloadKind, WorkloadRef,
};
use crate::scheduler::ids::{ClassId, PodId};
use crate::sim::records::Cause;

/// An owner reference and a revision's hash, in a namespace. An operator's pod has its own name for the hash.
type Lineage<'a> = (&'a Name, &'a Owner, Option<&'a Name>);

fn lineage(pod: &model::Pod) -> Option<Lineage<'_>> {
    let (owner, rules) = (pod.history.as_ref()?.owner.as_ref()?, &pod.template.rules);
    let hash = rules.labels.get(TEMPLATE_HASH_LABEL).or(rules.labels.get(REVISION_HASH_LABEL));
    // A static pod belongs to its node, which makes no others.
    (&*owner.kind != "Node").then_some((
        &rules.namespace,
        owner,
        if pod.operator().is_some() { Some(&pod.name) } else { hash },
    ))
}

fn age(pod: &model::Pod) -> Time {
    pod.history.as_ref().map_or(Time::ZERO, |history| history.age)
}

/// Before Kubernetes 1.28, only its name tells: `JOB-INDEX-RANDOM`.
fn completion_index(pod: &model::Pod) -> Option<u32> {
    let label = pod.template.rules.labels.get(COMPLETION_INDEX_LABEL).map(|index| &**index);
    label.or(pod.name.rsplit('-').nth(1))?.parse().ok()
}

/// The node to which the DaemonSet controller has tied a pod.
fn tied_node(rules: &PodRules) -> Option<&Name> {
    match rules.node_affinity.required.as_ref()?.first()?.names.first()? {
        Operator::In(names) => names.first(),
        _ => None,
    }
}

impl Store {
    /// A ReplicaSet that the dump leaves out is known by its name: its Deployment's, and a hash.
    fn find_owner(&self, namespace: &Name, owner: &Owner, pod: &model::Pod) -> Option<WorkloadId> {
        let kind = owner.built_in?;
        let find = |kind, name: &str| {
            self.find_workload(&WorkloadRef { namespace: namespace.clone(), kind, name: name.into() })
        };
        find(kind, &owner.name).or_else(|| {
            let (name, _) = owner.name.rsplit_once('-').filter(|_| kind == WorkloadKind::ReplicaSet)?;
            let selects = |spec: &Arc<model::Workload>| spec.selector.matches(&pod.template.rules.labels);
            find(WorkloadKind::Deployment, name).filter(|&id| self.workloads[id].spec.as_ref().is_some_and(selects))
        })
    }

    /// Gives a dumped pod what its controller would have given it.
    fn prepare_for_adoption(&mut self, pod: &mut Pod, name: &str, is_terminating: bool) {
        let Some(id) = pod.revision else { return };
        let revision = &mut self.revisions[id];
        pod.number = revision.reserve_number(name).unwrap_or(u32::MAX);
        let entry = &mut self.workloads[revision.workload];
        if entry.origin == Origin::Operator && !revision.numbers_its_pods {
            entry.replicas += 1 - std::mem::replace(&mut revision.replicas, 1);
        } else if !is_terminating {
            revision.replicas += u32::from(revision.is_inferred);
            entry.replicas += u32::from(entry.origin == Origin::OwnerReference);
        }
        self.draw_lifetime(pod);
    }

    /// A fault that all of a revision's started pods have is taken to be their template's.
    fn share_faults(&mut self, revision: RevisionId) {
        let started = self.revisions[revision].pods.iter().map(|&pod| &self.pods[pod]).filter(|pod| pod.is_bound());
        let faults: Option<Vec<_>> = started.map(Pod::fault).collect();
        self.revisions[revision].fault = faults.and_then(|faults| faults.first().copied().cloned());
    }

    /// For a pod that has just been placed.
    #[inline]
    pub(super) fn check_against_report(&mut self, id: PodId) {
        let pod = &self.pods[id];
        // Later on, something has changed that may well have made room.
        if let Some(message) = pod.extras.as_ref().and_then(|extras| extras.reported_unschedulable.as_ref())
            && self.now <= self.scenario.cycle_time.times(self.pods_submitted)
        {
            let cause = "the cluster's scheduler found no node for pods that are placed at once here, so the cause may be missing from the input";
            self.findings.warn("unschedulable-in-cluster", cause, format!("{} ({message})", self.full_name(id)));
        }
    }
}

impl Writer<'_> {
    pub(super) fn apply_pods(&mut self, mut pods: Vec<&model::Pod>) -> Result<(), Error> {
        pods.sort_by_key(|pod| Reverse(age(pod)));
        let revisions = self.find_revisions(&pods);
        let (mut classes, mut startups) = (FxHashMap::default(), BTreeMap::<_, Vec<_>>::new());
        for pod in pods {
            let revision = lineage(pod).and_then(|lineage| revisions.get(&lineage)).copied();
            let (rules, is_placed) = (&pod.template.rules, pod.is_admitted && pod.node_name.is_some());
            let class = *classes.entry((Arc::as_ptr(rules), revision, is_placed)).or_insert_with(|| {
                let selector = revision.and_then(|revision| self.revisions[revision].owner_selector.clone());
                let rules = if is_placed { rules.clone() } else { self.with_profile(rules) };
                let class = self.class_for(rules, selector);
                self.class_with_claims(class, &[])
            });
            self.apply_pod(pod, class, revision)?;
            if self.scenario.startup_from_dump
                && let Some(revision) = revision
            {
                startups
                    .entry(self.revisions[revision].workload)
                    .or_default()
                    .extend(pod.history.as_ref().and_then(|own| own.startup));
            }
        }
        self.learn_startups(startups);
        revisions.into_values().for_each(|revision| self.share_faults(revision));
        Ok(())
    }

    /// `pods` come oldest first. Where the dump does not say which revision is current, the youngest pod's is.
    fn find_revisions<'p>(&mut self, pods: &[&'p model::Pod]) -> FxHashMap<Lineage<'p>, RevisionId> {
        let mut found = FxHashMap::default();
        for &pod in pods.iter().rev() {
            if let Some(lineage) = lineage(pod) {
                found.entry(lineage).or_insert_with(|| self.revision_for(lineage, pod));
            }
        }
        found
    }

    fn revision_for(&mut self, (namespace, owner, hash): Lineage<'_>, pod: &model::Pod) -> RevisionId {
        let key = (namespace.clone(), owner.kind.clone(), owner.name.clone());
        if let Some(&revision) = self.workloads.revisions_by_name.get(&key).filter(|_| owner.built_in.is_some()) {
            return revision;
        }
        match self.find_owner(namespace, owner, pod) {
            Some(workload) => self.adopt_revision(workload, hash, &pod.template),
            None if pod.operator().is_some() => self.add_operator_pod(owner, pod),
            None => self.add_absent_owner(owner, &pod.template),
        }
    }

    fn apply_pod(&mut self, object: &model::Pod, class: ClassId, revision: Option<RevisionId>) -> Result<(), Error> {
        let (rules, stage) = (&object.template.rules, Admission::at(&object.template.admission, self.now));
        let shape = self.scheduler.cluster.shape_of(stage.map_or(&object.template.requests, |stage| &stage.requests));
        let key = || (rules.namespace.clone(), object.name.clone());
        if let Some(old) = self.pods_by_name.as_ref().and_then(|pods| pods.get(&key()).copied()) {
            let pod = &self.pods[old];
            let stays_put =
                object.node_name.as_deref().is_none_or(|name| pod.is_bound() && *self.nodes[pod.node].name == *name);
            if stays_put && (self.rules(pod.class), pod.shape) == (self.rules(class), shape) {
                return Ok(());
            }
            let same_rank = self.rules(pod.class).priority == rules.priority;
            if stays_put && same_rank && pod.state == PodState::Waiting {
                // As when its scheduling gates are lifted.
                self.amend_pod(old, class, shape);
                return Ok(());
            }
            self.delete_pod(old, Cause::Apply);
        }
        if !object.is_admitted
            && !self.is_snapshot
            && let Some(reason) =
                stage.and_then(|stage| stage.refusal.clone()).or_else(|| self.quota_refusal(class, shape))
        {
            self.refuse(format!("pod {}/{}", rules.namespace, object.name), None, reason);
            return Ok(());
        }
        let usual = PodHistory::default();
        let history = object.history.as_deref().unwrap_or(&usual);
        let owner_kind = history.owner.as_ref().map_or("", |owner| &owner.kind);
        let is_daemon = owner_kind == WorkloadKind::DaemonSet.as_str();
        let own_node = object.node_name.as_ref().or(tied_node(rules)).filter(|_| is_daemon);
        let pinned = own_node.and_then(|name| self.nodes.find(name));
        let extras = Extras {
            name: Some(object.name.clone()),
            pinned,
            index: (owner_kind == WorkloadKind::Job.as_str()).then(|| completion_index(object)).flatten(),
            age: history.age,
            started_ago: history.started_ago.unwrap_or_default(),
            stays_on_node: is_daemon || owner_kind == "Node",
            fault: history.fault.clone(),
            reported_unschedulable: history.unschedulable.clone(),
            ..Extras::default()
        };
        let ran_in_input = history.phase != Phase::Pending && object.node_name.is_some();
        let mut pod = Pod { revision, extras: Some(Arc::new(extras)), ran_in_input, ..Pod::new(class, shape) };
        if matches!(history.phase, Phase::Succeeded | Phase::Failed) {
            return self.record_finished_pod(pod, object, history.phase);
        }
        self.prepare_for_adoption(&mut pod, &object.name, history.terminating);
        let id = self.insert_pod(pod)?;
        if let Some(pods) = &mut self.pods_by_name {
            pods.insert(key(), id);
        }
        self.restore(id, object, history);
        // A DaemonSet keeps its pods by node, so as in a real cluster this one does not outlast its own.
        if own_node.is_some() && pinned.is_none() && self.is_replaced_without_end(id) && !self.is_snapshot {
            self.delete_pod(id, Cause::NodeRemoval);
        }
        Ok(())
    }

    /// Puts the pod where the object says that it is.
    fn restore(&mut self, id: PodId, object: &model::Pod, history: &PodHistory) {
        match object.node_name.as_ref().map(|name| (name, self.nodes.find(name))) {
            Some((_, Some(node))) if history.phase == Phase::Running => {
                self.vouch_for_claims(id);
                self.put_on_node(id, node, &[]);
                self.mark_bound(id);
                self.create_instance(id);
                self.mark_running(id);
                let is_ready = !history.unready && history.fault.is_none() && self.nodes[node].evicts_from.is_none();
                self.set_ready(id, is_ready);
                if !self.nodes[node].is_up() {
                    self.stop_pod(id);
                }
                if !self.is_snapshot {
                    self.enforce_taints_on(id);
                }
            }
            Some((_, Some(node))) if history.is_stalled => {
                self.put_on_node(id, node, &[]);
                self.mark_bound(id);
                self.set_state(id, PodState::Stalled);
            }
            Some((name, _)) => self.bind_by_name(id, name),
            None => {
                self.enqueue(id);
                self.watch_claims(id);
                if let Some(node) = history.nominated_node.as_ref().and_then(|name| self.nodes.find(name)) {
                    self.renominate(id, Some(node));
                }
            }
        }
        if history.terminating {
            self.delete_pod(id, Cause::Input);
        }
    }

    /// It holds nothing, and its controller has counted it already.
    fn record_finished_pod(&mut self, mut pod: Pod, object: &model::Pod, phase: Phase) -> Result<(), Error> {
        let revision = pod.revision.take();
        (pod.state, pod.extras_mut().pinned) = (PodState::Terminating, None);
        let (class, shape) = (pod.class, pod.shape);
        let id = self.insert_pod(pod)?;
        let store = &mut *self.store;
        let pod = &mut store.pods[id];
        if let Some(node) = object.node_name.as_ref().and_then(|name| store.nodes.find(name)) {
            (pod.node, pod.zone, pod.scheduled) = (node, store.nodes[node].zone, store.now);
        }
        (pod.first_ran, pod.revision) = (store.now, revision);
        let ending = if phase == Phase::Succeeded { Ending::Succeeded } else { Ending::Failed(Failure::InInput) };
        self.record_pod(id, Some(ending));
        self.pods[id].revision = None;
        self.count_for_budgets(class, None, -1);
        revision.into_iter().for_each(|revision| self.keep_finished_pod(revision, class, shape));
        self.remove_pod(id);
        Ok(())
    }
}
