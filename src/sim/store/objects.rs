//! `kubectl apply`, for the input and for events, and finding a pod by its name.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pods::MANY_PODS;
use super::storage::Applied;
use super::{Origin, Revision, Store, Writer};
use crate::model::{Error, Name, Object};
use crate::scheduler::ids::PodId;

impl Store {
    fn name_of_object(&self, id: PodId) -> Option<(Name, Name)> {
        let name = self.pods[id].own_name()?;
        Some((self.rules(self.pods[id].class).namespace.clone(), name.clone()))
    }

    /// Most runs never look for a pod by its name, and spare the index.
    fn index_pod_names(&mut self) -> &FxHashMap<(Name, Name), PodId> {
        let index = self.pods_by_name.take().unwrap_or_else(|| {
            let active = self.pods.ids().filter(|&id| self.pods[id].is_active());
            active.filter_map(|id| Some((self.name_of_object(id)?, id))).collect()
        });
        self.pods_by_name.insert(index)
    }

    /// An active pod, whether an object or made by a controller.
    pub(super) fn find_pod(&mut self, namespace: &Name, name: &Name) -> Option<PodId> {
        self.index_pod_names().get(&(namespace.clone(), name.clone())).copied().or_else(|| {
            let is_stream = |own: &Revision| matches!(self.workloads[own.workload].origin, Origin::Stream { .. });
            let revisions = self.revisions.iter().filter(|own| name.starts_with(&*own.prefix) || is_stream(own));
            let mut buffer = String::new();
            revisions.flat_map(|revision| &revision.pods).copied().find(|&id| {
                self.write_name(&self.pods[id], &mut buffer);
                buffer == **name && self.rules(self.pods[id].class).namespace == *namespace
            })
        })
    }

    #[inline]
    pub(super) fn forget_name(&mut self, id: PodId) {
        if let Some(key) = self.pods_by_name.as_ref().and_then(|_| self.name_of_object(id)) {
            self.pods_by_name.as_mut().map(|index| index.remove(&key));
        }
    }
}

impl Writer<'_> {
    /// Time 0. No name is there twice.
    pub fn apply_input(&mut self) -> Result<(), Error> {
        let scenario = self.scenario.clone();
        // Growing by steps would copy them all, and touch twice the memory.
        let workloads = scenario.objects.iter().filter_map(Object::as_workload).filter(|own| !own.is_revision());
        let replicas: usize =
            workloads.filter(|own| own.job().is_none()).map(|own| own.replicas.unwrap_or(1) as usize).sum();
        // A quota may keep most of them from ever being made.
        self.reserve_pods(replicas.max(scenario.objects.len()).min(MANY_PODS));
        let storage = self.storage.apply(&scenario.objects);
        self.apply_surroundings(&scenario.objects)?;
        self.fill_written_pools()?;
        if let Some(elastic) = &scenario.elastic {
            for zone in &elastic.made_zones {
                let node = elastic.virtual_node(zone);
                if self.nodes.find(&node.name).is_some() {
                    return Err(Error::new(format!(
                        "`elastic` needs the name {} for a virtual node, but the input has a Node of that name. Remove the Node",
                        node.name
                    )));
                }
                self.apply_node(Arc::new(node))?;
            }
        }
        self.apply_workloads_and_pods(&scenario.objects, storage)?;
        self.remake_adopted_pools()?;
        self.forget_pod_events();
        self.check_budgets_reports();
        self.note_progress();
        Ok(())
    }

    pub(super) fn apply(&mut self, objects: &[Object]) -> Result<(), Error> {
        self.foresee(objects);
        if objects.iter().any(|object| object.as_pod().is_some()) {
            self.index_pod_names();
        }
        let storage = self.storage.apply(objects);
        self.apply_surroundings(objects)?;
        self.apply_workloads_and_pods(objects, storage)
    }

    /// All that pods and workloads may refer to, so that the order of objects does not matter.
    fn apply_surroundings(&mut self, objects: &[Object]) -> Result<(), Error> {
        let objects: Vec<&Object> =
            objects.iter().filter(|object| !matches!(object, Object::Pod(_) | Object::Workload(_))).collect();
        let mut has_uncounted_quota = false;
        for object in &objects {
            let store = &mut *self.store;
            let cluster = &mut store.scheduler.cluster;
            match object {
                Object::Node(node) => self.apply_node(node.clone()).map(|id| self.adopt_node(id))?,
                Object::Namespace { name, labels } => cluster.set_namespace(name, labels),
                Object::Service(service) => cluster.set_service(service),
                Object::ResourcePolicy(policy) => cluster.set_policy(policy),
                Object::EciProfile(selectors) => store.provider.profile = selectors.clone(),
                Object::Quota(quota) => has_uncounted_quota |= store.apply_quota(quota),
                Object::Budget(budget) => store.budgets.apply(budget, cluster),
                Object::Claim(_) | Object::Volume(_) | Object::StorageClass(_) | Object::CsiNode(_) => {}
                Object::Pod(_) | Object::Workload(_) | Object::Hpa(_) | Object::DeschedulerPolicy(_) => {}
                Object::NodePool(_) | Object::NodeClass(_) | Object::NodeClaim(_) => {}
            }
            self.changes.raise_version();
        }
        if has_uncounted_quota {
            self.count_usage();
        }
        if objects.iter().any(|object| matches!(object, Object::Quota(_) | Object::Budget(_))) {
            self.review_finished_pods();
        }
        self.retry_refused(objects.iter().any(|object| matches!(object, Object::Quota(_))));
        if objects.iter().any(|object| matches!(object, Object::ResourcePolicy(_))) {
            self.requeue_waiting_pods();
        }
        let steers = |object: &&Object| {
            matches!(object, Object::Namespace { .. } | Object::ResourcePolicy(_) | Object::EciProfile(_))
        };
        if objects.iter().any(steers) {
            self.forget_classes_of_revisions();
            self.provider.routes.clear();
            self.policies_changed();
            self.scheduler.changes().rules = true;
        }
        Ok(())
    }

    fn apply_workloads_and_pods(&mut self, objects: &[Object], storage: Applied) -> Result<(), Error> {
        let workloads = objects.iter().filter_map(Object::as_workload);
        let (owned, free): (Vec<_>, Vec<_>) = workloads.partition(|workload| workload.is_revision());
        free.into_iter().chain(owned).for_each(|workload| self.apply_workload(workload));
        self.apply_pods(objects.iter().filter_map(Object::as_pod).collect())?;
        self.settle_storage(storage);
        Ok(())
    }
}
