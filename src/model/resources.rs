//! Amounts of resources: cpu in millicores, everything else in whole units (bytes, devices).

use super::Name;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";

/// Cpu and memory. No amount is negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Size {
    pub millicores: i64,
    pub bytes: i64,
}

impl Size {
    pub fn fits_in(self, room: Size) -> bool {
        self.millicores <= room.millicores && self.bytes <= room.bytes
    }

    pub fn plus(self, other: Size) -> Size {
        Size {
            millicores: self.millicores.saturating_add(other.millicores),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    pub fn minus(self, other: Size) -> Size {
        Size {
            millicores: self.millicores.saturating_sub(other.millicores),
            bytes: self.bytes.saturating_sub(other.bytes),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    pub size: Size,
    /// Ephemeral storage, huge pages and extended resources: sorted by name, and none is 0.
    pub others: Vec<(Name, i64)>,
}

/// What a pod asks for, with init containers, sidecars, overhead and pod-level resources worked in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Requests {
    pub amounts: Resources,
    /// What the NodeResourcesFit score counts for the pod being placed: a missing request is 100m or 200Mi.
    pub scored_incoming: Size,
    /// The same for a pod on the node. The two differ only with pod-level resources.
    pub scored_resident: Size,
    /// The elastic instance that it needs, before rounding: summed limits, else requests, else 2 vCPU and 4 GiB.
    pub instance: Size,
}
