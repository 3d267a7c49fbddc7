//! What each NodePool could launch: its instance types, with the room that DaemonSets leave on each.
//!
//! Follows Karpenter's `pkg/controllers/provisioning/scheduling/nodeclaimtemplate.go`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::requirements::{Requirements, Values, usual_key};
use super::wishes::node_terms;
use crate::model::{
    CAPACITY_TYPE_LABEL, CPU, CapacityType, Cloud, HostPort, InstanceType, MEMORY, NODE_POOL_LABEL, Name, NodeClass,
    NodePool, OS_LABEL, Object, REGION_LABEL, Resources, Selector, Size, ZONE_LABEL,
};
use crate::scheduler::Probe;
use crate::sim::store::{Api, RevisionId, Store};

#[derive(Clone, Default)]
pub struct Catalog {
    specs: BTreeMap<Name, Arc<NodePool>>,
    classes: BTreeMap<Name, Arc<NodeClass>>,
    /// The DaemonSets' revisions that `pools` allow for. `None` once an object has changed.
    daemons: Option<Vec<RevisionId>>,
    /// The heaviest first.
    pub pools: Vec<Arc<Pool>>,
    /// By name, each one's place among those.
    places: BTreeMap<Name, usize>,
    /// By pool, where its limits start in a list of all pools' limits.
    first_limits: Vec<usize>,
    pub has_soft_taints: bool,
    /// The labels that some instance type has.
    type_keys: BTreeSet<Name>,
}

#[derive(Debug)]
pub struct Pool {
    pub spec: Arc<NodePool>,
    /// With its labels, and the cloud's zones and capacity types.
    pub requirements: Requirements,
    pub kinds: Vec<Kind>,
    pub daemon_ports: Vec<HostPort>,
}

/// The objects from which a node is made, as they stand at that time.
#[derive(Debug, Clone)]
pub struct Blueprint {
    pub pool: Arc<NodePool>,
    pub class: Option<Arc<NodeClass>>,
}

/// An instance type as one pool would launch it.
#[derive(Debug)]
pub struct Kind {
    pub of: Arc<InstanceType>,
    pub pod_slots: i64,
    /// What its DaemonSets' pods leave, of cpu and memory and of its pod slots.
    pub room: Size,
    pub free_slots: i64,
    /// What those request.
    overhead: Resources,
}

/// As a pool's `limits` count a node.
pub fn counted(resource: &str, capacity: Size, allocatable: &Resources, pod_slots: i64) -> i64 {
    match resource {
        "nodes" => 1,
        "pods" => pod_slots,
        CPU => capacity.millicores,
        MEMORY => capacity.bytes,
        _ => allocatable.get(resource),
    }
}

impl Kind {
    pub fn counted(&self, resource: &str) -> i64 {
        counted(resource, self.of.capacity, &self.of.allocatable, self.pod_slots)
    }

    /// Of the resources beyond cpu and memory.
    pub fn has_others_for(&self, load: &Resources) -> bool {
        load.others.iter().all(|(name, amount)| *amount <= self.of.allocatable.get(name) - self.overhead.get(name))
    }
}

impl Catalog {
    pub fn new(cloud: &Cloud) -> Catalog {
        let type_keys = cloud.types.values().flat_map(|own| own.labels.iter()).map(|(key, _)| key.clone()).collect();
        Catalog { type_keys, ..Catalog::default() }
    }

    /// Says whether any was Karpenter's.
    pub fn apply(&mut self, objects: &[Object]) -> bool {
        let is_own = |object: &&Object| match object {
            Object::NodePool(pool) => self.specs.insert(pool.name.clone(), pool.clone()).is_none_or(|old| old != *pool),
            Object::NodeClass(class) => {
                self.classes.insert(class.name.clone(), class.clone()).is_none_or(|old| old != *class)
            }
            _ => false,
        };
        let has_changed = objects.iter().filter(is_own).count() > 0;
        self.daemons.take_if(|_| has_changed);
        has_changed
    }

    pub fn spec(&self, name: &str) -> Option<&Arc<NodePool>> {
        self.specs.get(name)
    }

    pub fn place_of(&self, pool: &str) -> Option<usize> {
        self.places.get(pool).copied()
    }

    pub fn limits_of(&self, pool: usize) -> Range<usize> {
        self.first_limits[pool]..self.first_limits[pool] + self.pools[pool].spec.limits.len()
    }

    pub fn class_of(&self, pool: &NodePool) -> Option<&Arc<NodeClass>> {
        self.classes.get(&pool.template.node_class)
    }

    pub fn blueprint(&self, pool: &Arc<NodePool>) -> Blueprint {
        Blueprint { pool: pool.clone(), class: self.class_of(pool).cloned() }
    }

    pub fn is_of_types(&self, key: &str) -> bool {
        self.type_keys.contains(key)
    }

    /// A pod may require such a label though no pool defines it.
    pub fn is_well_known(&self, key: &str) -> bool {
        self.is_of_types(key) || key == REGION_LABEL || key.starts_with("karpenter.k8s.aws/instance-")
    }

    /// The error is a label that the node could not have as the pod wants it.
    pub fn narrow(&self, node: &mut Requirements, pod: &Requirements) -> Result<(), Name> {
        pod.iter().try_for_each(|(key, values)| match node.get(key).is_some() || self.is_well_known(key) {
            true => node.narrow(key, values),
            false => values.accepts(None).then_some(()).ok_or_else(|| key.clone()),
        })
    }

    /// Whether an instance type meets those of the requirements that it need not have met `before`.
    pub fn type_test<'a>(
        &self,
        all: &'a Requirements,
        before: &Requirements,
    ) -> impl Fn(&InstanceType) -> bool + use<'a> {
        let new: Vec<_> =
            all.iter().filter(|(key, values)| self.is_of_types(key) && before.get(key) != Some(values)).collect();
        move |own| new.iter().all(|(key, values)| values.accepts(own.labels.get(key)))
    }

    /// Says whether `pools` were made anew.
    pub fn update(&mut self, api: &mut Api<'_>) -> bool {
        let revisions = api.daemon_revisions();
        if self.daemons.as_ref() == Some(&revisions) {
            return false;
        }
        let daemons: Vec<Probe> = revisions.iter().map(|&revision| api.probe_of(revision, None)).collect();
        self.pools = self.specs.values().rev().map(|spec| Arc::new(self.pool(spec, &daemons, api))).collect();
        self.pools.sort_by_key(|pool| Reverse(pool.spec.weight));
        self.places = self.pools.iter().map(|pool| pool.spec.name.clone()).zip(0..).collect();
        let first_limit =
            |next: &mut usize, pool: &Arc<Pool>| Some(std::mem::replace(next, *next + pool.spec.limits.len()));
        self.first_limits = self.pools.iter().scan(0, first_limit).collect();
        self.has_soft_taints = self.specs.values().flat_map(|spec| &spec.template.taints).any(|taint| !taint.is_hard());
        self.daemons = Some(revisions);
        self.pools.iter().for_each(|pool| self.warn_of(pool, api));
        true
    }

    fn warn_of(&self, pool: &Pool, api: &mut Api<'_>) {
        if pool.kinds.is_empty() {
            let cause = "NodePools allow no instance type, zone and capacity type of `cloud`, and so launch nothing";
            api.warn_of("karpenter", cause, pool.spec.name.to_string());
        }
        let keys = pool.spec.requirements.iter().map(|(own, _)| usual_key(&own.key, &api.scenario().cloud));
        // Other providers have keys of their own for the same.
        let is_undescribed =
            |key: &Name| (key.contains("/instance-") || key.contains("/sku-")) && !self.is_of_types(key);
        for key in keys.filter(is_undescribed).collect::<Vec<_>>() {
            let cause =
                "no instance type says what these labels are, so any is taken to meet what NodePools require of them";
            api.warn_of("instance-type", cause, key.to_string());
        }
    }

    fn pool(&self, spec: &Arc<NodePool>, daemons: &[Probe], store: &Store) -> Pool {
        let cloud = &store.scenario().cloud;
        let mut pool = Pool {
            spec: spec.clone(),
            requirements: Requirements::default(),
            kinds: Vec::new(),
            daemon_ports: Vec::new(),
        };
        let Ok(requirements) = requirements_of(spec, cloud) else { return pool };
        let bears_taints = |daemon: &&Probe| {
            let tolerations = &store.rules(daemon.class).tolerations;
            spec.template.taints.iter().all(|taint| !taint.is_hard() || taint.is_tolerated_by(tolerations))
        };
        // Each with what its alternatives make of the pool's requirements.
        let narrowed = |daemon: &Probe| {
            let terms = node_terms(store.rules(daemon.class), cloud).into_iter();
            let terms = terms.filter_map(|term| {
                let mut own = requirements.clone();
                self.narrow(&mut own, &term).is_ok().then_some(own)
            });
            (*daemon, terms.collect::<Vec<_>>())
        };
        let daemons: Vec<_> =
            daemons.iter().filter(bears_taints).map(narrowed).filter(|(_, terms)| !terms.is_empty()).collect();
        let is_sold = |own: &InstanceType| {
            CapacityType::ALL.iter().any(|bought| {
                own.price_as(*bought).is_some() && requirements.allows(CAPACITY_TYPE_LABEL, bought.as_str())
            })
        };
        let suits = self.type_test(&requirements, &Requirements::default());
        for own in cloud.types.values().filter(|own| suits(own) && is_sold(own)) {
            let (mut overhead, mut pods) = (Resources::default(), 0);
            for (daemon, _) in
                daemons.iter().filter(|(_, terms)| terms.iter().any(|term| self.type_test(term, &requirements)(own)))
            {
                (overhead, pods) = (overhead.plus(&store.cluster().shape(daemon.shape).requests.amounts), pods + 1);
            }
            let pod_slots = self.class_of(spec).and_then(|class| class.max_pods).unwrap_or(own.pod_slots);
            let (room, free_slots) = (own.allocatable.size.minus(overhead.size), pod_slots - pods);
            pool.kinds.push(Kind { of: own.clone(), pod_slots, room, free_slots, overhead });
        }
        let daemon_ports =
            daemons.iter().flat_map(|(daemon, _)| store.rules(daemon.class).host_ports.clone()).collect();
        Pool { requirements: requirements.clone(), daemon_ports, ..pool }
    }
}

fn requirements_of(spec: &NodePool, cloud: &Cloud) -> Result<Requirements, Name> {
    let mut labels = spec.template.labels.clone();
    labels.set(NODE_POOL_LABEL, spec.name.clone());
    labels.fill_from(&cloud.volume_labels.shared);
    let written = spec.requirements.iter().map(|(own, _)| own);
    let mut all = Requirements::default().with(&Selector::from_labels(&labels).0, cloud)?.with(written, cloud)?;
    all.narrow(&ZONE_LABEL.into(), &Values::among(cloud.zones.iter().cloned()))?;
    all.narrow(&CAPACITY_TYPE_LABEL.into(), &Values::among(CapacityType::ALL.map(|own| own.as_str().into())))?;
    let os = if all.allows(OS_LABEL, "linux") { "linux" } else { "windows" };
    all.narrow(&OS_LABEL.into(), &Values::among([os.into()])).map(|()| all)
}
