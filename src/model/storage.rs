//! Claims, the volumes that they bind to, and the classes that make volumes.

use std::sync::Arc;

use super::{Labels, Name, Node, NodeTerm, Selector};

/// A claim's namespace and name.
pub type ClaimKey = (Name, Name);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AccessModes(pub u8);

impl AccessModes {
    pub const ONE_NODE: AccessModes = AccessModes(1);
    pub const ONE_POD: AccessModes = AccessModes(2);
    pub const MANY_READERS: AccessModes = AccessModes(4);
    pub const MANY_WRITERS: AccessModes = AccessModes(8);

    pub fn include(self, others: AccessModes) -> bool {
        self.0 & others.0 == others.0
    }

    pub fn allow_many_nodes(self) -> bool {
        self.include(Self::MANY_READERS) || self.include(Self::MANY_WRITERS)
    }
}

/// What a claim, or a template of claims, asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ClaimSpec {
    /// `None`: the default class. Empty: no class.
    pub class: Option<Name>,
    pub bytes: i64,
    pub modes: AccessModes,
    pub is_block: bool,
    pub selector: Option<Selector>,
    /// `volumeName`.
    pub volume: Option<Name>,
}

/// A PersistentVolumeClaim.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Claim {
    pub key: ClaimKey,
    pub spec: ClaimSpec,
    /// `None` unless it comes from a cluster.
    pub phase: Option<ClaimPhase>,
    /// The node for which its volume is being made.
    pub selected_node: Option<Name>,
    pub is_being_deleted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClaimPhase {
    Pending,
    Bound,
    Lost,
}

/// Where a volume can be attached. With neither rule, anywhere.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    /// Any one term has to match.
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// The volume's own zone and region labels, each with its values (`a__b` is two).
    pub zone_labels: Vec<(Name, Vec<Name>)>,
}

/// A PersistentVolume.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Volume {
    pub name: Name,
    /// Empty: no class.
    pub class: Name,
    pub bytes: i64,
    pub modes: AccessModes,
    pub is_block: bool,
    pub labels: Labels,
    pub reach: Reach,
    /// Its CSI driver, or the one that has taken over its in-tree plugin.
    pub driver: Option<Name>,
    /// `claimRef`.
    pub claim: Option<ClaimKey>,
    /// Released, Failed or being deleted: no new claim gets it.
    pub is_retired: bool,
}

impl Volume {
    /// Whatever the class, which is the caller's to compare.
    pub fn suits(&self, claim: &ClaimSpec) -> bool {
        self.bytes >= claim.bytes
            && self.is_block == claim.is_block
            && self.modes.include(claim.modes)
            && claim.selector.as_ref().is_none_or(|selector| selector.matches(&self.labels))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct StorageClass {
    pub name: Name,
    /// The CSI driver. `None` for a class whose volumes are all made by hand.
    pub provisioner: Option<Name>,
    /// `volumeBindingMode: WaitForFirstConsumer`.
    pub waits_for_pod: bool,
    /// Any one term has to match.
    pub allowed_topologies: Option<Vec<NodeTerm>>,
    /// If it is marked as the default: when it was created. Of several, the newest counts.
    pub default_since: Option<i64>,
}

/// A CSINode: what the drivers say of the node of this name.
#[derive(Debug, Clone, PartialEq)]
pub struct CsiNode {
    pub name: Name,
    pub drivers: Vec<CsiDriver>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CsiDriver {
    pub name: Name,
    pub attach_limit: Option<u32>,
    pub topology_keys: Vec<Name>,
}

/// A disk that a pod names itself, with no claim.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Disk {
    pub id: Name,
    /// Pods on one node can share it if they all only read.
    pub is_shareable: bool,
}

/// A claim that is bound once its pod has a node.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WaitingClaim {
    /// With its class filled in.
    pub spec: ClaimSpec,
    /// Unless a volume is being made for it already.
    pub takes_free_volume: bool,
    /// The nodes for which a volume can be made. `None`: all.
    pub provisioned_on: Option<Vec<NodeTerm>>,
}

impl Node {
    /// Any one term has to match. With no `terms`, every node does.
    pub fn is_within(&self, terms: Option<&Vec<NodeTerm>>) -> bool {
        terms.is_none_or(|terms| terms.iter().any(|term| term.matches(self)))
    }

    /// For each claim in turn, the smallest free volume here that suits it and that no earlier one took.
    pub fn free_volumes_for(&self, claims: &[WaitingClaim]) -> Vec<Option<&Arc<Volume>>> {
        let mut taken: Vec<Option<&Arc<Volume>>> = Vec::new();
        for WaitingClaim { spec, takes_free_volume, .. } in claims {
            let is_open = |volume: &&Arc<Volume>| {
                Some(&volume.class) == spec.class.as_ref() && volume.suits(spec) && !taken.contains(&Some(volume))
            };
            taken.push(self.free_volumes.iter().find(is_open).filter(|_| *takes_free_volume));
        }
        taken
    }

    pub fn can_bind(&self, claims: &[WaitingClaim]) -> bool {
        let can_be_made = |claim: &WaitingClaim| self.is_within(claim.provisioned_on.as_ref());
        claims.iter().zip(self.free_volumes_for(claims)).all(|(claim, free)| free.is_some() || can_be_made(claim))
    }
}

/// The labels that CSI drivers and the cloud would give a node that zonesim makes, as far as volumes ask for them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct VolumeLabels {
    /// Each holds the node's zone.
    pub zone_keys: Vec<Name>,
    /// The same on every node: the region.
    pub shared: Labels,
}
