//! Amounts of resources: cpu in millicores, everything else in whole units (bytes, devices).

use super::Name;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";

/// The resources whose limits a ResourceQuota can cap.
pub const LIMITED: [&str; 3] = [CPU, MEMORY, EPHEMERAL_STORAGE];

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

impl Resources {
    pub fn plus(mut self, other: &Resources) -> Resources {
        for (name, amount) in &other.others {
            match self.others.binary_search_by(|(own, _)| own.cmp(name)) {
                Ok(at) => self.others[at].1 = self.others[at].1.saturating_add(*amount),
                Err(at) => self.others.insert(at, (name.clone(), *amount)),
            }
        }
        Resources { size: self.size.plus(other.size), ..self }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        let others = self.others.iter().map(|(name, amount)| (&**name, *amount));
        [(CPU, self.size.millicores), (MEMORY, self.size.bytes)].into_iter().chain(others)
    }

    /// For a resource beyond cpu and memory.
    pub fn set_other(&mut self, name: &Name, amount: i64) {
        self.others.retain(|(other, _)| other != name);
        if amount > 0 {
            self.others.insert(self.others.partition_point(|(other, _)| other < name), (name.clone(), amount));
        }
    }

    pub fn get(&self, name: &str) -> i64 {
        match name {
            CPU => self.size.millicores,
            MEMORY => self.size.bytes,
            _ => self.others.iter().find(|(other, _)| &**other == name).map_or(0, |(_, amount)| *amount),
        }
    }
}

/// A resource that a node has in pieces of `size`, such as GPUs in thousandths.
#[derive(Debug, Clone, PartialEq)]
pub struct Device {
    pub resource: Name,
    /// Above 0.
    pub size: i64,
}

/// Of one resource, on one node.
pub const MOST_DEVICES: i64 = 1024;

/// What a pod asks for, with init containers, sidecars, overhead and pod-level resources worked in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Requests {
    pub amounts: Resources,
    /// What the NodeResourcesFit score counts for the pod being placed: a missing request is 100m or 200Mi.
    pub scored_incoming: Size,
    /// The same for a pod on the node. The two differ only with pod-level resources.
    pub scored_resident: Size,
    /// The elastic instance that it needs, before rounding: summed limits, else requests. 0 where it has neither.
    pub instance: Size,
    pub declared: Declared,
}

/// What a ResourceQuota reads of a pod beside its requests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Declared {
    /// Of each of `LIMITED`, unless all are 0.
    pub limits: Option<Box<[i64; 3]>>,
    /// For cpu and memory: whether every container has one, or the pod as a whole.
    pub has_requests: [bool; 2],
    pub has_limits: [bool; 2],
    /// No container has a request or a limit of cpu or memory above 0.
    pub is_best_effort: bool,
}

impl Requests {
    /// 0 for BestEffort, 1 for Burstable and 2 for Guaranteed.
    pub fn quality_of_service(&self) -> u8 {
        let Declared { limits, has_limits, is_best_effort, .. } = &self.declared;
        let Size { millicores, bytes } = self.amounts.size;
        let is_guaranteed =
            *has_limits == [true; 2] && limits.as_ref().is_some_and(|own| own[..2] == [millicores, bytes]);
        u8::from(!is_best_effort) + u8::from(is_guaranteed)
    }
}

/// As Kubernetes would write an amount: `1400m`, `2`, `512Mi`.
pub fn written_amount(resource: &str, amount: i64) -> String {
    let units: &[(i64, &str)] = match resource.rsplit(['.', '/']).next().unwrap_or(resource) {
        CPU if amount % 1000 != 0 => &[(1, "m")],
        CPU => &[(1000, "")],
        MEMORY | EPHEMERAL_STORAGE | "storage" if amount != 0 => {
            &[(1 << 40, "Ti"), (1 << 30, "Gi"), (1 << 20, "Mi"), (1 << 10, "Ki")]
        }
        _ => &[],
    };
    let (size, suffix) = units.iter().find(|(size, _)| amount % size == 0).unwrap_or(&(1, ""));
    format!("{}{suffix}", amount / size)
}
