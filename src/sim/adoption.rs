//! Pod objects enter the run: bare ones as they are, and a dump's under the controllers that own them.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lifecycle::Ending;
use super::pod::{Particulars, Pod, RevisionId, State, WorkloadId};
use super::world::World;
use crate::model::{
    self, Error, Name, Object, Operator, Owner, Phase, PodHistory, PodRules, REVISION_HASH_LABEL, TEMPLATE_HASH_LABEL,
    Time, WorkloadKind, WorkloadRef,
};
use crate::scheduler::ids::{ClassId, PodId, ShapeId};

/// An owner reference and a revision's hash, in a namespace.
type Lineage<'a> = (&'a Name, &'a Owner, Option<&'a Name>);

fn lineage(pod: &model::Pod) -> Option<Lineage<'_>> {
    let (owner, rules) = (pod.history.as_ref()?.owner.as_ref()?, &pod.template.rules);
    let hash = rules.labels.get(TEMPLATE_HASH_LABEL).or(rules.labels.get(REVISION_HASH_LABEL));
    // A static pod belongs to its node, which makes no others.
    (&*owner.kind != "Node").then_some((&rules.namespace, owner, hash))
}

fn age(pod: &model::Pod) -> Time {
    pod.history.as_ref().map_or(Time::ZERO, |history| history.age)
}

/// The node to which the DaemonSet controller has tied a pod.
fn tied_node(rules: &PodRules) -> Option<&Name> {
    match rules.node_affinity.required.as_ref()?.first()?.names.first()? {
        Operator::In(names) => names.first(),
        _ => None,
    }
}

impl World<'_> {
    pub fn apply_workloads_and_pods(&mut self, objects: &[Object]) -> Result<(), Error> {
        let workloads = objects.iter().filter_map(Object::as_workload);
        let (owned, free): (Vec<_>, Vec<_>) = workloads.partition(|workload| workload.owner.is_some());
        free.into_iter().chain(owned).for_each(|workload| self.apply_workload(workload));

        let mut pods: Vec<&model::Pod> = objects.iter().filter_map(Object::as_pod).collect();
        pods.sort_by_key(|pod| Reverse(age(pod)));
        let revisions = self.find_revisions(&pods);
        let mut classes = FxHashMap::default();
        for pod in pods {
            let revision = lineage(pod).and_then(|lineage| revisions.get(&lineage)).copied();
            let class = *classes.entry((Arc::as_ptr(&pod.template.rules), revision)).or_insert_with(|| {
                let selector = revision.and_then(|revision| self.revisions[revision].owner_selector.clone());
                self.class_for(pod.template.rules.clone(), selector)
            });
            self.apply_pod(pod, class, revision)?;
        }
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
        if let Some(&revision) = self.controllers.replica_sets.get(&(namespace.clone(), owner.name.clone()))
            && &*owner.kind == WorkloadKind::ReplicaSet.as_str()
        {
            return revision;
        }
        match self.find_owner(namespace, owner, pod) {
            Some(workload) => self.adopt_revision(workload, hash, &pod.template),
            None => self.add_absent_owner(owner, &pod.template),
        }
    }

    /// A ReplicaSet that the dump leaves out is known by its name: its Deployment's, and a hash.
    fn find_owner(&self, namespace: &Name, owner: &Owner, pod: &model::Pod) -> Option<WorkloadId> {
        let kind = WorkloadKind::ALL.into_iter().find(|kind| kind.as_str() == &*owner.kind)?;
        let find = |kind, name: &str| {
            self.find_workload(&WorkloadRef { namespace: namespace.clone(), kind, name: name.into() })
        };
        find(kind, &owner.name).or_else(|| {
            let (name, _) = owner.name.rsplit_once('-').filter(|_| kind == WorkloadKind::ReplicaSet)?;
            let selects = |spec: &Arc<model::Workload>| spec.selector.matches(&pod.template.rules.labels);
            find(WorkloadKind::Deployment, name).filter(|&id| self.workloads[id].spec.as_ref().is_some_and(selects))
        })
    }

    fn apply_pod(&mut self, object: &model::Pod, class: ClassId, revision: Option<RevisionId>) -> Result<(), Error> {
        let (rules, shape) = (&object.template.rules, self.scheduler.cluster.shape_of(&object.template.requests));
        let key = || (rules.namespace.clone(), object.name.clone());
        if let Some(old) = self.named_pods.as_ref().and_then(|pods| pods.get(&key()).copied()) {
            let pod = &self.pods[old];
            let stays_put =
                object.node_name.as_deref().is_none_or(|name| pod.is_bound() && self.node_name(pod.node) == name);
            if stays_put && (pod.class, pod.shape) == (class, shape) {
                return Ok(());
            }
            let same_rank = self.rules(pod.class).priority == rules.priority;
            if stays_put && same_rank && pod.state == State::Waiting {
                self.amend_waiting_pod(old, class, shape);
                return Ok(());
            }
            self.delete_pod(old, "apply");
        }
        let usual = PodHistory::default();
        let history = object.history.as_deref().unwrap_or(&usual);
        let owner_kind = history.owner.as_ref().map_or("", |owner| &owner.kind);
        let is_daemon = owner_kind == WorkloadKind::DaemonSet.as_str();
        let own_node = object.node_name.as_ref().or(tied_node(rules)).filter(|_| is_daemon);
        let pinned = own_node.and_then(|name| self.fleet.find(name));
        let particulars = Particulars {
            name: Some(object.name.clone()),
            pinned,
            age: history.age,
            started_ago: history.started_ago.unwrap_or_default(),
            stays_on_node: is_daemon || owner_kind == "Node",
            ..Particulars::default()
        };
        let mut pod = Pod { revision, particulars: Some(Box::new(particulars)), ..Pod::new(class, shape) };
        if matches!(history.phase, Phase::Succeeded | Phase::Failed) {
            return self.record_finished_pod(pod, object, history.phase);
        }
        self.prepare_for_adoption(&mut pod, &object.name, history.terminating);
        let id = self.admit(pod)?;
        if let Some(pods) = &mut self.named_pods {
            pods.insert(key(), id);
        }
        self.restore(id, object, history);
        // A DaemonSet keeps its pods by node, so as in a real cluster this one does not outlast its own.
        if own_node.is_some() && pinned.is_none() && self.is_replaced_without_end(id) && !self.is_snapshot {
            self.delete_pod(id, "node removal");
        }
        Ok(())
    }

    /// As when its scheduling gates are lifted: it keeps its place in the queue.
    fn amend_waiting_pod(&mut self, id: PodId, class: ClassId, shape: ShapeId) {
        self.dequeue(id);
        let pod = &mut self.pods[id];
        let workload = pod.revision.map(|revision| self.revisions[revision].workload);
        self.budgets.count_pod(pod.class, workload, false);
        self.budgets.count_pod(class, workload, true);
        (pod.class, pod.shape) = (class, shape);
        self.enqueue(id);
        self.activity += 1;
    }

    /// Puts the pod where the object says that it is.
    fn restore(&mut self, id: PodId, object: &model::Pod, history: &PodHistory) {
        match object.node_name.as_ref().map(|name| (name, self.fleet.find(name))) {
            Some((_, Some(node))) if history.phase == Phase::Running => {
                self.put_on_node(id, node);
                self.mark_bound(id);
                self.create_instance(id);
                self.mark_running(id);
                self.set_ready(id, !history.unready && self.fleet.machines[node].evicts_from.is_none());
                if self.fleet.machines[node].outages > 0 {
                    self.stop_pod(id);
                }
                if !self.is_snapshot {
                    self.enforce_taints_on(id);
                }
            }
            Some((name, _)) => self.bind_by_name(id, name),
            None => {
                self.enqueue(id);
                if let Some(node) = history.nominated_node.as_ref().and_then(|name| self.fleet.find(name)) {
                    self.renominate(id, Some(node));
                }
            }
        }
        if history.terminating {
            self.delete_pod(id, "input");
        }
    }

    /// It holds nothing, and its controller has counted it already.
    fn record_finished_pod(&mut self, mut pod: Pod, object: &model::Pod, phase: Phase) -> Result<(), Error> {
        let revision = pod.revision.take();
        pod.state = State::NodeMissing;
        let id = self.admit(pod)?;
        let pod = &mut self.pods[id];
        if let Some(node) = object.node_name.as_ref().and_then(|name| self.fleet.find(name)) {
            (pod.node, pod.zone, pod.scheduled) = (node, self.fleet.machines[node].zone, self.now);
        }
        (pod.first_ran, pod.revision) = (self.now, revision);
        let ending =
            if phase == Phase::Succeeded { Ending::Succeeded } else { Ending::Failed("it had failed in the input") };
        self.record_pod(id, Some(ending));
        self.pods[id].revision = None;
        self.budgets.count_pod(self.pods[id].class, None, false);
        self.remove_pod(id);
        Ok(())
    }

    /// An active pod, whether an object or made by a controller.
    pub fn find_pod(&self, namespace: &Name, name: &Name) -> Option<PodId> {
        let mut buffer = String::new();
        let mut is_it = |&id: &PodId| {
            self.write_name(&self.pods[id], &mut buffer);
            self.pods[id].is_active() && buffer == **name && self.rules(self.pods[id].class).namespace == *namespace
        };
        let Some(objects) = &self.named_pods else { return self.pods.ids().find(is_it) };
        objects.get(&(namespace.clone(), name.clone())).copied().or_else(|| {
            let revisions = self.revisions.iter().filter(|revision| name.starts_with(&*revision.prefix));
            revisions.flat_map(|revision| &revision.pods).copied().find(&mut is_it)
        })
    }

    pub fn forget_name(&mut self, id: PodId) {
        let pod = &self.pods[id];
        if let Some(objects) = &mut self.named_pods
            && let Some(name) = pod.particulars.as_ref().and_then(|particulars| particulars.name.clone())
        {
            objects.remove(&(self.scheduler.cluster.classes.key(pod.class).rules.namespace.clone(), name));
        }
    }
}
