//! NodeResourcesBalancedAllocation: a node scores higher the more evenly its resources would be used.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/noderesources/balanced_allocation.go`.

use smallvec::SmallVec;

use super::MAX_SCORE;
use super::node_resources_fit::Resource;
use crate::scheduler::cluster::nodes::{NodeState, Shape};

/// The score is skipped for a pod that requests none of the resources.
pub fn applies(resources: &[Resource], shape: Shape<'_>) -> bool {
    resources.iter().any(|resource| match *resource {
        Resource::Cpu => shape.size().millicores > 0,
        Resource::Memory => shape.size().bytes > 0,
        Resource::Other { index, .. } => shape.other(index) > 0,
    })
}

#[inline]
pub fn score(resources: &[Resource], node: &NodeState, shape: Shape<'_>) -> i64 {
    let requested = node.load.size.plus(shape.size());
    let mut shares: SmallVec<[f64; 4]> = SmallVec::new();
    for resource in resources {
        if let Some((requested, allocatable)) = resource.usage(node, shape, requested) {
            shares.push((requested as f64 / allocatable as f64).min(1.0));
        }
    }
    let deviation = match shares[..] {
        [] | [_] => 0.0,
        [first, second] => ((first - second) / 2.0).abs(),
        _ => {
            let mean = shares.iter().sum::<f64>() / shares.len() as f64;
            (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / shares.len() as f64).sqrt()
        }
    };
    ((1.0 - deviation) * MAX_SCORE as f64) as i64
}
