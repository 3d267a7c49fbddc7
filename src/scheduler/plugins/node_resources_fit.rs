//! NodeResourcesFit: the pod has to fit, and the profile's strategy scores what it would leave free.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/noderesources/fit.go` and `resource_allocation.go`.

use super::MAX_SCORE;
use crate::model::{CPU, EPHEMERAL_STORAGE, FitArgs, MEMORY, Name, Size, Strategy};
use crate::scheduler::cluster::nodes::{Load, NodeState, ResourceNames, Shape};

/// A resource that a profile scores.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Resource {
    Cpu,
    Memory,
    /// An `optional` one counts only for a pod that asks for it.
    Other {
        index: usize,
        optional: bool,
    },
}

impl Resource {
    pub fn named(name: &Name, names: &mut ResourceNames) -> Resource {
        match &**name {
            CPU => Resource::Cpu,
            MEMORY => Resource::Memory,
            other => Resource::Other { index: names.index(name), optional: other != EPHEMERAL_STORAGE },
        }
    }

    /// (requested, allocatable) with the pod added, given the sum of cpu and memory. `None` if it is left out.
    #[inline]
    pub fn usage(self, node: &NodeState, shape: Shape<'_>, sum: Size) -> Option<(i64, i64)> {
        let usage = match self {
            Resource::Cpu => (sum.millicores, node.allocatable.millicores),
            Resource::Memory => (sum.bytes, node.allocatable.bytes),
            Resource::Other { index, optional: true } if shape.other(index) == 0 => return None,
            Resource::Other { index, .. } => {
                (node.load.other(index).saturating_add(shape.other(index)), node.allocatable_other(index))
            }
        };
        (usage.1 > 0).then_some((usage.0.max(0), usage.1))
    }
}

#[derive(Debug, Clone)]
pub struct Fit {
    pub strategy: Strategy,
    pub weights: Vec<(Resource, i64)>,
    ignored: Vec<Name>,
    ignored_groups: Vec<Name>,
}

/// A request of 0 always fits, even on a node that is over-committed.
#[inline]
pub fn is_short(wanted: i64, allocatable: i64, requested: i64) -> bool {
    wanted > 0 && wanted > allocatable.saturating_sub(requested)
}

/// By cpu, memory and pod slots.
#[inline]
pub fn size_fits(node: &NodeState, load: &Load, size: Size) -> bool {
    load.pods < node.pod_slots
        && !is_short(size.millicores, node.allocatable.millicores, load.size.millicores)
        && !is_short(size.bytes, node.allocatable.bytes, load.size.bytes)
}

impl Fit {
    pub fn new(args: &FitArgs, names: &mut ResourceNames) -> Fit {
        Fit {
            strategy: args.strategy.clone(),
            weights: args.weights.iter().map(|(name, weight)| (Resource::named(name, names), *weight)).collect(),
            ignored: args.ignored_resources.clone(),
            ignored_groups: args.ignored_groups.clone(),
        }
    }

    /// Only extended resources can be ignored.
    fn ignores(&self, name: &Name) -> bool {
        let Some((group, _)) = name.split_once('/') else { return false };
        !name.contains("kubernetes.io/")
            && (self.ignored.contains(name) || self.ignored_groups.iter().any(|ignored| &**ignored == group))
    }

    /// The pod's requests beyond cpu and memory that have to fit.
    pub fn checked<'a>(&'a self, shape: Shape<'a>, names: &'a ResourceNames) -> impl Iterator<Item = (usize, i64)> {
        let checks_all = self.ignored.is_empty() && self.ignored_groups.is_empty();
        shape.others.iter().copied().filter(move |&(index, _)| checks_all || !self.ignores(names.name(index)))
    }

    #[inline]
    pub fn others_fit(&self, node: &NodeState, load: &Load, shape: Shape<'_>, names: &ResourceNames) -> bool {
        self.checked(shape, names).all(|(index, wanted)| wanted <= node.room_for_other(load, index, names))
    }

    #[inline]
    pub fn fits(&self, node: &NodeState, load: &Load, shape: Shape<'_>, names: &ResourceNames) -> bool {
        size_fits(node, load, shape.size()) && self.others_fit(node, load, shape, names)
    }

    #[inline]
    pub fn score(&self, node: &NodeState, shape: Shape<'_>) -> i64 {
        let scored = node.load.scored.plus(shape.requests.scored_incoming);
        let (mut sum, mut weights) = (0, 0);
        for &(resource, weight) in &self.weights {
            let Some((requested, allocatable)) = resource.usage(node, shape, scored) else { continue };
            let used = requested.min(allocatable);
            let score = match &self.strategy {
                Strategy::LeastAllocated => percent(allocatable - used, allocatable),
                Strategy::MostAllocated => percent(used, allocatable),
                Strategy::RequestedToCapacityRatio(points) => match interpolate(points, percent(used, allocatable)) {
                    0 => continue,
                    score => score,
                },
            };
            sum += score * weight;
            weights += weight;
        }
        match self.strategy {
            _ if weights == 0 => 0,
            Strategy::RequestedToCapacityRatio(_) => (2 * sum + weights) / (2 * weights),
            _ => sum / weights,
        }
    }
}

#[inline]
fn percent(part: i64, whole: i64) -> i64 {
    match part.checked_mul(MAX_SCORE) {
        Some(scaled) => scaled / whole,
        None => (i128::from(part) * i128::from(MAX_SCORE) / i128::from(whole)) as i64,
    }
}

/// The shape's scores run from 0 to 10, and the result from 0 to 100.
fn interpolate(points: &[(i64, i64)], utilization: i64) -> i64 {
    let point = |index: usize| points.get(index).map_or((0, 0), |&(x, y)| (x, y * MAX_SCORE / 10));
    match points.iter().position(|&(x, _)| utilization <= x) {
        None => point(points.len().saturating_sub(1)).1,
        Some(0) => point(0).1,
        Some(next) => {
            let ((x0, y0), (x1, y1)) = (point(next - 1), point(next));
            y0 + (y1 - y0) * (utilization - x0) / (x1 - x0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_is_interpolated_towards_zero() {
        let points = [(10, 2), (60, 10), (90, 4)];
        let scores = [0, 10, 11, 60, 61, 90, 100].map(|utilization| interpolate(&points, utilization));
        assert_eq!(scores, [20, 20, 21, 100, 98, 40, 40]);
    }

    #[test]
    fn a_share_of_a_huge_amount_does_not_overflow() {
        assert_eq!([percent((1 << 62) - 1, 1 << 62), percent(1, 3)], [99, 33]);
    }
}
