//! Claims, volumes and their classes, and the controller that binds the first two where no pod has a say.
//!
//! Follows Kubernetes' `pkg/controller/volume/persistentvolume/pv_controller.go`.

mod claims;
mod free;
mod pods;
mod provisioning;

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub use self::claims::ClaimTotal;
use self::claims::{ClaimEntry, Claims};
use self::free::FreeVolumes;
pub use self::pods::{is_own_claim, own_claims};
use self::provisioning::{Places, Topologies};
use crate::model::{
    Claim, ClaimKey, ClaimPhase, ClaimSpec, CsiNode, Name, Node, NodeTerm, Object, Operator, Reach, Scenario,
    StorageClass, Volume, WaitingClaim,
};
use crate::scheduler::cluster::mounts::ClaimFault;

/// What a claim means for a pod that mounts it.
enum Standing<'a> {
    Bound(&'a Reach),
    Waiting(WaitingClaim),
    Faulty(ClaimFault),
    /// It binds at once, wherever its pod goes, but has not been made yet.
    AboutToBind,
    /// The input does not say what it binds to.
    Unknown,
}

/// What some objects had about storage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Applied {
    Nothing,
    /// They bear on no node, and on no pod that was there before.
    NewClaims,
    Anything,
}

#[derive(Clone, Default)]
pub struct Storage {
    /// Whether the scenario has any. Without them, it is taken to leave out how its claims are bound.
    has_classes: bool,
    has_volumes: bool,
    classes: FxHashMap<Name, Arc<StorageClass>>,
    default_class: Option<Name>,
    claims: Claims,
    unbound: IndexSet<ClaimKey, FxBuildHasher>,
    /// The claims that waiting pods have named.
    named: FxHashSet<ClaimKey>,
    volumes: FxHashMap<Name, Arc<Volume>>,
    free: FreeVolumes,
    /// The volumes whose `claimRef` waits for its claim.
    reserved: FxHashMap<ClaimKey, Arc<Volume>>,
    /// The classes that volumes were free in.
    stocked_classes: FxHashSet<Name>,
    csi_nodes: FxHashMap<Name, Arc<CsiNode>>,
    limited_drivers: FxHashSet<Name>,
    topologies: Topologies,
    places: Places,
}

impl Storage {
    pub fn new(scenario: &Scenario) -> Storage {
        let mut storage = Storage::default();
        for object in scenario.all_objects() {
            storage.has_classes |= matches!(object, Object::StorageClass(_));
            storage.has_volumes |= matches!(object, Object::Volume(_));
        }
        storage
    }

    /// Takes in the objects that are about storage.
    pub fn apply(&mut self, objects: &[Object]) -> Applied {
        let mut applied = Applied::Nothing;
        for object in objects {
            let is_news = |key| self.claims.get(key).is_none() && !self.named.contains(key);
            let is_new_claim = matches!(object, Object::Claim(claim) if is_news(&claim.key));
            match object {
                Object::Claim(claim) => self.apply_claim(claim.clone()),
                Object::Volume(volume) => self.apply_volume(volume),
                Object::StorageClass(class) => self.apply_class(class),
                Object::CsiNode(node) => {
                    let limited = node.drivers.iter().filter(|driver| driver.attach_limit.is_some());
                    self.limited_drivers.extend(limited.map(|driver| driver.name.clone()));
                    self.topologies.learn_drivers(node);
                    self.csi_nodes.insert(node.name.clone(), node.clone());
                }
                _ => continue,
            }
            // Among volumes of the input, a new claim may take one that others were counting on.
            applied = applied.max(if is_new_claim && self.volumes.is_empty() {
                Applied::NewClaims
            } else {
                Applied::Anything
            });
        }
        if applied == Applied::Anything {
            self.places = Places::default();
        }
        if applied != Applied::Nothing {
            self.unbound.clone().iter().for_each(|key| self.bind_as_written(key));
        }
        applied
    }

    /// A node's successor has its drivers, and so its attach limits.
    pub fn copy_csi_node(&mut self, old: &Name, new: &Name) {
        if let Some(drivers) = self.csi_nodes.get(old).cloned() {
            self.csi_nodes.insert(new.clone(), drivers);
        }
    }

    /// A claim that is bound stays so.
    fn apply_claim(&mut self, claim: Arc<Claim>) {
        let volume = self.claims.get(&claim.key).and_then(|old| old.volume.clone());
        if volume.is_none() {
            self.unbound.insert(claim.key.clone());
        }
        self.claims.insert(ClaimEntry { claim, volume });
    }

    fn apply_volume(&mut self, volume: &Arc<Volume>) {
        self.topologies.learn_volume(volume);
        if let Some(old) = self.volumes.insert(volume.name.clone(), volume.clone()) {
            self.withdraw(&old);
            if let Some(key) = self.claims.holder_of(&old.name) {
                return self.claims.bind(&key, volume.clone());
            }
        }
        match &volume.claim {
            _ if volume.is_retired => {}
            Some(claim) => _ = self.reserved.insert(claim.clone(), volume.clone()),
            None if volume.bytes > 0 => {
                self.stocked_classes.insert(volume.class.clone());
                self.free.insert(volume);
            }
            None => {}
        }
    }

    fn apply_class(&mut self, class: &Arc<StorageClass>) {
        self.classes.insert(class.name.clone(), class.clone());
        let defaults =
            self.classes.values().filter_map(|class| Some((std::cmp::Reverse(class.default_since?), &class.name)));
        self.default_class = defaults.min().map(|(_, name)| name.clone());
    }

    fn withdraw(&mut self, volume: &Volume) {
        self.free.remove(volume);
        volume.claim.iter().for_each(|claim| _ = self.reserved.remove(claim));
    }

    fn bind(&mut self, key: &ClaimKey, volume: Arc<Volume>) {
        self.withdraw(&volume);
        self.unbound.swap_remove(key);
        self.claims.bind(key, volume);
    }

    /// To the volume that it names, or that names it.
    fn bind_as_written(&mut self, key: &ClaimKey) {
        let Some(ClaimEntry { claim, volume: None }) = self.claims.get(key) else { return };
        let volume = match &claim.spec.volume {
            Some(name) => self.volumes.get(name).filter(|volume| volume.claim.as_ref().is_none_or(|own| own == key)),
            None => self.reserved.get(key),
        };
        volume.cloned().into_iter().for_each(|volume| self.bind(key, volume));
    }

    /// Empty: no class.
    pub fn class_name(&self, named: &Option<Name>) -> Name {
        named.as_ref().or(self.default_class.as_ref()).cloned().unwrap_or_default()
    }

    fn class_of(&self, spec: &ClaimSpec) -> Option<&Arc<StorageClass>> {
        self.classes.get(spec.class.as_ref().or(self.default_class.as_ref())?)
    }

    /// Of those with the fewest access modes, the smallest.
    fn free_volume_for(&self, spec: &ClaimSpec) -> Option<&Arc<Volume>> {
        let class = self.class_name(&spec.class);
        let suitable = self.free.iter().filter(|volume| volume.class == class && volume.suits(spec));
        suitable.min_by_key(|volume| volume.modes.0.count_ones())
    }

    /// Whether a claim that nothing in the input can bind would be unbound in the cluster too.
    fn tells_all_about(&self, claim: &Claim) -> bool {
        match (&claim.spec.volume, &claim.spec.class) {
            _ if claim.phase.is_some() => claim.phase == Some(ClaimPhase::Pending),
            (Some(_), _) => self.has_volumes,
            _ if self.has_classes => true,
            (None, Some(class)) => self.stocked_classes.contains(class) || class.is_empty() && self.has_volumes,
            (None, None) => false,
        }
    }

    fn standing<'a>(&'a self, claim: &Claim, volume: Option<&'a Volume>) -> Standing<'a> {
        let (name, spec) = (&claim.key.1, &claim.spec);
        let is_open = spec.volume.is_none() && claim.phase != Some(ClaimPhase::Bound);
        match (volume, self.class_of(spec).filter(|_| is_open)) {
            _ if claim.phase == Some(ClaimPhase::Lost) => Standing::Faulty(ClaimFault::Lost {
                claim: name.clone(),
                volume: spec.volume.clone().unwrap_or_default(),
            }),
            _ if claim.is_being_deleted => Standing::Faulty(ClaimFault::BeingDeleted(name.clone())),
            (Some(volume), _) => Standing::Bound(&volume.reach),
            (None, Some(class)) if class.waits_for_pod => Standing::Waiting(waiting(claim, class)),
            (None, class)
                if is_open
                    && claim.phase.is_none()
                    && (class.is_some_and(|class| class.provisioner.is_some())
                        || self.free_volume_for(spec).is_some()) =>
            {
                Standing::AboutToBind
            }
            _ if self.tells_all_about(claim) => Standing::Faulty(ClaimFault::UnboundImmediate),
            _ => Standing::Unknown,
        }
    }

    /// Gives the node its attach limits, and the free volumes that a pod there could bind.
    pub fn equip(&self, mut node: Arc<Node>) -> Arc<Node> {
        let drivers = self.csi_nodes.get(&node.name).into_iter().flat_map(|own| &own.drivers);
        let limits: Vec<_> = drivers.filter_map(|driver| Some((driver.name.clone(), driver.attach_limit?))).collect();
        let is_offered =
            |volume: &&Arc<Volume>| self.classes.get(&volume.class).is_some_and(|class| class.waits_for_pod);
        let free: Vec<_> = self.free.within_reach(&node).filter(is_offered).cloned().collect();
        if (&limits, &free) != (&node.attach_limits, &node.free_volumes) {
            let node = Arc::make_mut(&mut node);
            (node.attach_limits, node.free_volumes) = (limits, free);
        }
        node
    }
}

fn waiting(claim: &Claim, class: &StorageClass) -> WaitingClaim {
    let mut provisioned_on =
        if class.provisioner.is_some() { class.allowed_topologies.clone() } else { Some(Vec::new()) };
    if let Some(node) = &claim.selected_node {
        let terms = provisioned_on.get_or_insert_with(|| vec![NodeTerm::default()]);
        terms.iter_mut().for_each(|term| term.names.push(Operator::In(vec![node.clone()])));
    }
    let spec = ClaimSpec { class: Some(class.name.clone()), ..claim.spec.clone() };
    WaitingClaim { spec, takes_free_volume: claim.selected_node.is_none(), provisioned_on }
}
