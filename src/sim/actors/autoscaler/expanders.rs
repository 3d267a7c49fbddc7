//! Which of the pools that could help is grown.
//!
//! Follows cluster-autoscaler's `expander` package.

use super::Autoscaler;
use super::estimate::Estimate;
use crate::model::{Expander, GPU, Node, Size, relative_price};
use crate::sim::store::Store;

#[derive(Debug, Clone)]
pub struct Expansion<'a> {
    /// Its pool's place among the autoscaler's, then those of the pools that share the order.
    pub pools: Vec<usize>,
    pub node: &'a Node,
    pub estimate: Estimate,
}

impl Expansion<'_> {
    /// The idle share of the added cpu, plus that of the added memory.
    fn waste(&self) -> f64 {
        let (capacity, Estimate { nodes, requested, .. }) = (self.node.capacity, self.estimate);
        let idle = |requested: i64, each: i64| 1.0 - requested as f64 / (each.max(1) as f64 * f64::from(nodes));
        idle(requested.millicores, capacity.millicores) + idle(requested.bytes, capacity.bytes)
    }

    /// What the nodes cost for what the pods are worth, made worse for a size that does not suit the cluster's.
    /// `unit` is what a relative price of 1 is in the scenario's money.
    fn dearness(&self, unit: f64, cluster_nodes: u32, store: &Store) -> f64 {
        let (node, Estimate { nodes, requested, gpus, .. }) = (self.node, self.estimate);
        let price = known_price(node, store).map_or_else(|| own_relative_price(node), |price| price / unit);
        let steadying = relative_price(Size { millicores: 500, bytes: 500 << 20 }, 0);
        let suited = 1_000 << [2, 6, 20, 60, 200].iter().filter(|most| cluster_nodes > **most).count();
        let ratio = node.capacity.millicores.max(1) as f64 / f64::from(suited);
        let unfitness = (ratio.max(1.0 / ratio) - 1.0) * (1.0 - libm::tanh(f64::from(nodes - 1) / 15.0)) + 1.0;
        let unfitness = if node.allocatable.get(GPU) > 0 { 1_000.0 } else { unfitness };
        unfitness * (price * f64::from(nodes) + steadying) / (relative_price(requested, gpus) + steadying)
    }
}

fn known_price(node: &Node, store: &Store) -> Option<f64> {
    node.hourly_cost.or_else(|| store.scenario().cloud.list_price(node))
}

fn own_relative_price(node: &Node) -> f64 {
    relative_price(node.capacity, node.allocatable.get(GPU))
}

impl Autoscaler {
    pub(super) fn choose<'a>(&mut self, mut options: Vec<Expansion<'a>>, store: &Store) -> Option<Expansion<'a>> {
        let units = options.iter().filter_map(|own| Some(known_price(own.node, store)? / own_relative_price(own.node)));
        let unit = units.filter(|unit| unit.is_normal()).reduce(f64::max).unwrap_or(1.0);
        for expander in &self.flags.expanders {
            let badness = |option: &Expansion| match expander {
                Expander::LeastWaste => option.waste(),
                Expander::LeastNodes => option.estimate.nodes.into(),
                Expander::MostPods => -(option.estimate.pods as f64),
                Expander::Price => option.dearness(unit, self.census.nodes, store),
                Expander::Priority => {
                    let pool = &self.pools[option.pools[0]];
                    let priority = pool.settings.priorities.get(store.pools()[pool.id].zone_index).copied().flatten();
                    priority.map_or(f64::INFINITY, |priority| -(priority as f64))
                }
                Expander::Random => 0.0,
            };
            let least = options.iter().map(badness).min_by(f64::total_cmp)?;
            options.retain(|option| badness(option).total_cmp(&least).is_eq());
            if *expander == Expander::Random {
                break;
            }
        }
        let pick = if options.len() > 1 { self.ties.below(options.len()) } else { 0 };
        options.into_iter().nth(pick)
    }
}
