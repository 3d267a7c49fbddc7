//! A pod's claims: they are made for a StatefulSet's pod, shape its class, and are bound once it has a node.

use std::sync::Arc;

use super::{Applied, ClaimEntry, ClaimTotal, Standing, Storage};
use crate::model::{
    AccessModes, Claim, ClaimKey, ClaimPhase, ClaimSpec, Controller, Name, Node, PodRules, Volume, WaitingClaim,
    Workload,
};
use crate::scheduler::cluster::classes::ClassSpec;
use crate::scheduler::cluster::mounts::{Attachment, ClaimFault, Mounts};
use crate::scheduler::ids::{ClassId, PodId};
use crate::sim::store::workloads::WorkloadEntry;
use crate::sim::store::{PodState, Store, WorkloadId};

fn claim_templates(spec: &Workload) -> &[(Name, ClaimSpec)] {
    if let Controller::StatefulSet(set) = &spec.controller { &set.claim_templates } else { &[] }
}

/// Those of a StatefulSet's pod, as its controller would make them. Other kinds have none.
pub fn own_claims(spec: &Workload, ordinal: u32) -> Vec<Claim> {
    let claim = |(template, claim): &(Name, ClaimSpec)| Claim {
        key: (spec.id.namespace.clone(), format!("{template}-{}-{ordinal}", spec.id.name).into()),
        spec: claim.clone(),
        ..Claim::default()
    };
    claim_templates(spec).iter().map(claim).collect()
}

/// Whether a claim of this name is one of the StatefulSet's, for any ordinal.
pub fn is_own_claim(spec: &Workload, claim: &str) -> bool {
    let stem = claim.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map(|(stem, _)| stem);
    let template = stem.and_then(|stem| stem.strip_suffix(&*spec.id.name)?.strip_suffix('-'));
    claim_templates(spec).iter().any(|(name, _)| Some(&**name) == template)
}

fn keys(rules: &PodRules, own: &[Claim]) -> Vec<ClaimKey> {
    let named = rules.claims.iter().map(|claim| (rules.namespace.clone(), claim.clone()));
    let mut keys: Vec<ClaimKey> = named.chain(own.iter().map(|claim| claim.key.clone())).collect();
    keys.sort();
    keys.dedup();
    keys
}

impl Storage {
    /// `own` need not exist yet.
    fn mounts(&self, rules: &PodRules, own: &[Claim]) -> Mounts {
        let mut mounts = Mounts::default();
        for key in keys(rules, own) {
            match (self.claims.get(&key), own.iter().find(|claim| claim.key == key)) {
                (Some(ClaimEntry { claim, volume }), _) => self.mount(claim, volume.as_deref(), &mut mounts),
                (None, Some(claim)) => self.mount(claim, self.reserved.get(&key).map(|volume| &**volume), &mut mounts),
                (None, None) if self.has_classes || self.has_volumes => {
                    add_fault(ClaimFault::NotFound(key.1), &mut mounts)
                }
                (None, None) => {}
            }
        }
        for spec in &rules.ephemeral_claims {
            self.mount(&Claim { spec: spec.clone(), ..Claim::default() }, None, &mut mounts);
        }
        mounts.waiting.sort_by_key(|claim| claim.spec.bytes);
        mounts
    }

    /// A claim with no name is the pod's alone.
    fn mount(&self, claim: &Claim, volume: Option<&Volume>, mounts: &mut Mounts) {
        match self.standing(claim, volume) {
            Standing::Bound(reach) if *reach != Default::default() => mounts.bound.push(reach.clone()),
            Standing::Waiting(waiting) => mounts.waiting.push(waiting),
            Standing::Faulty(fault) => add_fault(fault, mounts),
            Standing::Bound(_) | Standing::AboutToBind | Standing::Unknown => {}
        }
        let name = Some(claim.key.1.clone()).filter(|name| !name.is_empty());
        let driver =
            volume.map_or_else(|| self.class_of(&claim.spec)?.provisioner.as_ref(), |volume| volume.driver.as_ref());
        if let Some(driver) = driver.filter(|driver| self.limited_drivers.contains(*driver)) {
            mounts.attachments.push(Attachment { driver: driver.clone(), claim: name.clone() });
        }
        mounts.exclusive.extend(name.filter(|_| claim.spec.modes.include(AccessModes::ONE_POD)));
    }

    pub fn has_claim(&self, key: &ClaimKey) -> bool {
        self.claims.get(key).is_some_and(|entry| !entry.claim.is_being_deleted)
    }

    pub fn delete_claim(&mut self, key: &ClaimKey) {
        self.claims.remove(key);
        self.unbound.swap_remove(key);
    }

    /// Claims that outlived a scale-down too.
    pub fn delete_claims_of(&mut self, spec: &Workload) {
        for (template, _) in claim_templates(spec) {
            let named_so = self.claims.starting_with(&spec.id.namespace, &format!("{template}-{}-", spec.id.name));
            named_so.iter().filter(|(_, name)| is_own_claim(spec, name)).for_each(|key| self.claims.remove(key));
        }
        let stays = |(namespace, claim): &ClaimKey| *namespace != spec.id.namespace || !is_own_claim(spec, claim);
        self.unbound.retain(stays);
    }

    fn create_claim(&mut self, claim: &Claim) {
        self.delete_claim(&claim.key);
        self.apply_claim(Arc::new(claim.clone()));
        self.bind_as_written(&claim.key);
    }

    /// What the namespace's claims come to, by class.
    pub fn claims_in(&self, namespace: &Name) -> impl Iterator<Item = (ClaimTotal, Name)> {
        self.claims.totals(namespace).map(|(class, total)| (*total, self.class_name(class)))
    }
}

fn add_fault(fault: ClaimFault, mounts: &mut Mounts) {
    mounts.fault = mounts.fault.take().into_iter().chain([fault]).min();
}

impl Store {
    /// The class, with the pod's claims as they stand.
    pub(in crate::sim::store) fn class_with_claims(&mut self, class: ClassId, own: &[Claim]) -> ClassId {
        let spec = self.cluster().classes.key(class);
        if own.is_empty() && spec.rules.claims.is_empty() && spec.rules.ephemeral_claims.is_empty() {
            return class;
        }
        let mounts = self.storage.mounts(&spec.rules, own);
        if mounts == spec.mounts { class } else { self.scheduler.cluster.class(ClassSpec { mounts, ..spec.clone() }) }
    }

    /// What each claim alone means for a pod. `member` is a pod's workload and number. An ephemeral claim has no name.
    pub fn mounts_by_claim(&self, class: ClassId, member: Option<(WorkloadId, u32)>) -> Vec<(Name, Mounts)> {
        let own =
            member.and_then(|(id, ordinal)| Some(own_claims(self.stateful_set(id)?, ordinal))).unwrap_or_default();
        let (rules, storage) = (self.rules(class), &self.storage);
        let named = keys(rules, &own).into_iter().map(|key| {
            let own: Vec<Claim> = own.iter().filter(|claim| claim.key == key).cloned().collect();
            let alone = PodRules { namespace: key.0, claims: vec![key.1.clone()], ..PodRules::default() };
            (key.1, storage.mounts(&alone, &own))
        });
        let ephemeral = PodRules { ephemeral_claims: rules.ephemeral_claims.clone(), ..PodRules::default() };
        named.chain([(Name::default(), storage.mounts(&ephemeral, &[]))]).collect()
    }

    /// The free volumes that a new node like this would reach.
    pub fn free_volumes_at(&self, node: &Node) -> Vec<Arc<Volume>> {
        self.storage.equip(Arc::new(node.clone())).free_volumes.clone()
    }

    fn own_claims_of(&self, id: PodId) -> Vec<Claim> {
        self.stateful_set_of(id).map_or(Vec::new(), |spec| own_claims(spec, self.pods[id].number))
    }

    /// The pod's class if it were made now.
    pub(in crate::sim::store) fn present_class(&mut self, id: PodId) -> ClassId {
        self.class_with_claims(self.pods[id].class, &self.own_claims_of(id))
    }

    /// Of a pod on a node, only what it attaches and holds still matters.
    fn follow_claims(&mut self, id: PodId) {
        let (old, new) = (self.pods[id].class, self.present_class(id));
        let held = |class| {
            let mounts = &self.cluster().classes.key(class).mounts;
            (&mounts.attachments, &mounts.exclusive)
        };
        if old != new && (!self.pods[id].holds_room || held(old) != held(new)) {
            self.amend_pod(id, new, self.pods[id].shape);
        }
    }

    /// Makes those of a StatefulSet's pod that do not exist, or tells why one is refused.
    pub(in crate::sim::store) fn create_own_claims(&mut self, workload: WorkloadId, ordinal: u32) -> Option<Name> {
        for claim in own_claims(self.stateful_set(workload)?, ordinal) {
            if !self.storage.has_claim(&claim.key) {
                if let Some(refusal) = self.claim_refusal(&claim) {
                    return Some(refusal);
                }
                self.storage.create_claim(&claim);
                self.bind_at_once([&claim.key].into_iter());
            }
        }
        None
    }

    /// A pod that runs has its claims, even if the input leaves them out.
    pub(in crate::sim::store) fn vouch_for_claims(&mut self, id: PodId) {
        let (rules, own) = (self.rules(self.pods[id].class), self.own_claims_of(id));
        let unseen = keys(rules, &own).into_iter().filter(|key| self.storage.claims.get(key).is_none());
        let vouched = |key: ClaimKey| {
            let claim = own.iter().find(|claim| claim.key == key).cloned();
            claim.unwrap_or(Claim { key, phase: Some(ClaimPhase::Bound), ..Claim::default() })
        };
        let claims: Vec<Claim> = unseen.map(vouched).collect();
        claims.iter().for_each(|claim| self.storage.create_claim(claim));
    }

    /// After objects have been applied, and the pods that came with them.
    pub(in crate::sim::store) fn settle_storage(&mut self, applied: Applied) {
        if applied == Applied::Nothing {
            return;
        }
        let unbound: Vec<ClaimKey> = self.storage.unbound.iter().cloned().collect();
        self.bind_at_once(unbound.iter());
        if applied == Applied::NewClaims {
            return;
        }
        self.equip_nodes(|_| true);
        self.pods.ids().for_each(|id| {
            if self.pods[id].is_active() {
                self.follow_claims(id);
            }
        });
    }

    fn equip_nodes(&mut self, is_affected: impl Fn(&Node) -> bool) {
        let affected = self.cluster().nodes.existing().filter(|(_, node)| is_affected(&node.spec));
        let equipped: Vec<_> = affected.map(|(id, node)| (id, self.storage.equip(node.spec.clone()))).collect();
        for (id, node) in equipped {
            if !Arc::ptr_eq(&node, self.node_spec(id)) {
                self.scheduler.cluster.replace_node(id, node);
            }
        }
    }

    /// Binds those of the claims that wait for no pod.
    fn bind_at_once<'a>(&mut self, claims: impl Iterator<Item = &'a ClaimKey>) {
        for key in claims {
            let storage = &self.storage;
            if let Some(ClaimEntry { claim, volume: None }) = storage.claims.get(key)
                && let class = storage.class_of(&claim.spec)
                && claim.spec.volume.is_none()
                && claim.phase != Some(ClaimPhase::Bound)
                && !class.is_some_and(|class| class.waits_for_pod)
                && !self.is_snapshot
            {
                match storage.free_volume_for(&claim.spec).cloned() {
                    Some(volume) => self.storage.bind(key, volume),
                    None if class.is_some_and(|class| class.provisioner.is_some()) => {
                        let claim = claim.clone();
                        let volume = self.storage.provision_among(&claim, &self.scheduler.cluster.nodes);
                        self.storage.bind(key, volume);
                    }
                    None if class.is_none()
                        && claim.spec.class.as_deref() != Some("")
                        && storage.tells_all_about(claim) =>
                    {
                        let cause =
                            "claims stay unbound, since their StorageClass (or a default one) is not in the input";
                        self.findings.warn("storage-class", cause, format!("{}/{}", key.0, key.1));
                    }
                    None => {}
                }
            }
            self.update_users(key);
        }
    }

    /// Pods that wait have to learn what has become of the claim.
    fn update_users(&mut self, key: &ClaimKey) {
        if !self.storage.named.contains(key) {
            return;
        }
        for subqueue in self.queue.occupied_subqueues() {
            let pods = &self.queue.subqueues[subqueue].pods;
            if pods.first().is_some_and(|pod| self.rules(self.pods[pod.value].class).claims.contains(&key.1)) {
                let pods: Vec<PodId> = pods.iter().map(|pod| pod.value).collect();
                pods.into_iter().for_each(|id| self.follow_claims(id));
            }
        }
    }

    /// For a pod that has begun to wait for a node.
    #[inline]
    pub(in crate::sim::store) fn watch_claims(&mut self, id: PodId) {
        let rules = self.rules(self.pods[id].class);
        if rules.claims.is_empty() {
            return;
        }
        for key in keys(rules, &[]) {
            let is_unknown = match self.storage.claims.get(&key) {
                Some(entry) => {
                    matches!(self.storage.standing(&entry.claim, entry.volume.as_deref()), Standing::Unknown)
                }
                None => !self.storage.has_classes && !self.storage.has_volumes,
            };
            let is_own = |entry: &WorkloadEntry| {
                entry.spec.as_ref().is_some_and(|spec| spec.id.namespace == key.0 && is_own_claim(spec, &key.1))
            };
            if self.storage.named.insert(key.clone()) && is_unknown && !self.workloads.iter().any(is_own) {
                let cause = "a claim is not bound to a PersistentVolume of the input, so it ties its pods to no zone";
                self.findings.warn("unknown-claim", cause, self.subject(id));
            }
        }
    }

    /// The pod has just been bound: its claims take free volumes on its node, or get new ones there.
    #[inline]
    pub(in crate::sim::store) fn bind_claims(&mut self, id: PodId) {
        debug_assert_eq!(self.pods[id].state, PodState::Starting);
        if !(self.storage.unbound.is_empty() && self.storage.free.is_empty() || self.is_snapshot) {
            self.bind_claims_on_node(id);
        }
    }

    fn bind_claims_on_node(&mut self, id: PodId) {
        let (storage, own, pod) = (&self.storage, self.own_claims_of(id), &self.pods[id]);
        let (rules, node) = (self.rules(pod.class), self.node_spec(pod.node));
        let unbound = keys(rules, &own).into_iter().filter(|key| storage.unbound.contains(key));
        // The ephemeral claims of a dumped pod are in the dump.
        let ephemeral = rules.ephemeral_claims.iter().filter(|_| pod.own_name().is_none());
        let mut claims: Vec<Claim> = (unbound.filter_map(|key| Some(Claim::clone(&storage.claims.get(&key)?.claim))))
            .chain(ephemeral.map(|spec| Claim { spec: spec.clone(), ..Claim::default() }))
            .collect();
        claims.sort_by_key(|claim| claim.spec.bytes);
        let wish = |claim: &Claim| match storage.standing(claim, None) {
            Standing::Waiting(waiting) => waiting,
            _ => WaitingClaim { spec: claim.spec.clone(), takes_free_volume: false, provisioned_on: None },
        };
        let wishes: Vec<_> = claims.iter().map(wish).collect();
        let choose = |(claim, free): (&Claim, Option<&Arc<Volume>>)| {
            // Of a claim that the input says nothing about, only a StatefulSet's is taken to follow its pod.
            let follows_pod = storage.class_of(&claim.spec).is_some() || own.iter().any(|own| own.key == claim.key);
            let volume = free.cloned().or_else(|| follows_pod.then(|| storage.provision_for(claim, node)))?;
            Some((claim.key.clone(), volume, free.is_some()))
        };
        let chosen: Vec<_> = claims.iter().zip(node.free_volumes_for(&wishes)).filter_map(choose).collect();
        for (key, volume, was_free) in &chosen {
            self.storage.bind(key, volume.clone());
            if *was_free {
                self.equip_nodes(|node| node.free_volumes.iter().any(|free| Arc::ptr_eq(free, volume)));
            }
            self.update_users(key);
        }
        if !chosen.is_empty() && !self.storage.limited_drivers.is_empty() {
            self.follow_claims(id);
        }
    }
}
