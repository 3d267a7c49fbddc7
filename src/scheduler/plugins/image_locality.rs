//! ImageLocality: a node that holds the pod's images scores higher, the more so the more nodes hold them.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/imagelocality/image_locality.go`.

use super::MAX_SCORE;
use crate::model::Name;
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::tally::Tally;
use crate::scheduler::ids::{NodeId, grown};
use crate::scheduler::plan::{Cell, Draft, Scorer};

const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_A_CONTAINER: i64 = 1000 << 20;

pub fn scorer(draft: &mut Draft<'_>) -> Box<dyn Scorer> {
    Box::new(ImageScorer { images: draft.pod.images.clone(), scores: Tally::default(), basis: None })
}

#[derive(Debug, Clone)]
struct ImageScorer {
    images: Vec<Name>,
    scores: Tally,
    /// The images' version and the count of nodes for which `scores` holds.
    basis: Option<(usize, usize)>,
}

impl Scorer for ImageScorer {
    fn sync(&mut self, cluster: &Cluster) {
        let order = &cluster.nodes.order;
        if self.basis.replace((cluster.images.version, cluster.nodes.len())) != self.basis {
            let mut sums: Vec<i64> = Vec::new();
            for image in self.images.iter().filter_map(|name| cluster.images.get(name)) {
                let bytes = (image.bytes as f64 * (image.holders.len() as f64 / cluster.nodes.len() as f64)) as i64;
                for holder in &image.holders {
                    let sum = grown(&mut sums, holder.index());
                    *sum = sum.saturating_add(bytes);
                }
            }
            let most = MOST_BYTES_A_CONTAINER * self.images.len() as i64;
            self.scores = Tally::default();
            for (node, &sum) in sums.iter().enumerate().filter(|(_, sum)| **sum > LEAST_BYTES) {
                let score = MAX_SCORE * (sum.min(most) - LEAST_BYTES) / (most - LEAST_BYTES);
                self.scores.set(order, NodeId::new(node), score as u32);
            }
        }
        self.scores.align(order);
    }

    fn planes<'a>(&'a self, _: &'a Cluster, planes: &mut dyn FnMut(&'a [u64])) {
        self.scores.planes().for_each(planes);
    }

    fn score(&self, _: &Cluster, cells: &[Cell], scores: &mut [i64]) {
        scores.iter_mut().zip(cells).for_each(|(score, cell)| *score = self.scores.at(cell.position).into());
    }
}
