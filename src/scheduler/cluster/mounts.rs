//! What a pod's claims mean for its placement, as they stand when its class is made.

use crate::model::{Name, Reach, WaitingClaim};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Mounts {
    pub fault: Option<ClaimFault>,
    /// Of the bound volumes that cannot be attached just anywhere.
    pub bound: Vec<Reach>,
    /// Smallest first.
    pub waiting: Vec<WaitingClaim>,
    /// Only of the drivers that limit them on some node.
    pub attachments: Vec<Attachment>,
    /// The names of its `ReadWriteOncePod` claims.
    pub exclusive: Vec<Name>,
}

impl Mounts {
    pub fn narrow_the_choice(&self) -> bool {
        !(self.bound.is_empty() && self.waiting.is_empty())
    }
}

/// Why a pod is tried on no node. Of several, the lowest is told.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClaimFault {
    NotFound(Name),
    Lost { claim: Name, volume: Name },
    BeingDeleted(Name),
    UnboundImmediate,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub driver: Name,
    /// In the pod's namespace. `None` for a volume that no other pod can mount.
    pub claim: Option<Name>,
}
