//! Orders nodes for waiting pods: packs them, largest first, onto nodes that don't exist yet, and keeps the count.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{Autoscaler, EXPENDABLE_BELOW};
use crate::model::{Error, Node, Size};
use crate::scheduler::Probe;
use crate::scheduler::ids::{NodeId, PodId};
use crate::sim::store::{Api, WhatIf};

/// A pool from which a node could be ordered.
#[derive(Debug)]
struct Expansion {
    /// Its places among the autoscaler's pools, and among the store's.
    index: usize,
    pool: usize,
    template: Node,
    daemons: Vec<Probe>,
    /// What the DaemonSets leave.
    room: Size,
    pod_slots: i64,
    is_backed_off: bool,
    on_order: u32,
    /// With the nodes that the packing has added.
    size: u32,
    most: u32,
    added: u32,
}

impl Expansion {
    fn pods_it_holds(&self, size: Size) -> i64 {
        let share = |room: i64, wanted: i64| if wanted == 0 { i64::MAX } else { room / wanted };
        share(self.room.millicores, size.millicores).min(share(self.room.bytes, size.bytes)).min(self.pod_slots)
    }

    fn add_node(&self, what_if: &mut WhatIf<'_>) -> NodeId {
        // The count of nodes only makes the name one of its own.
        let node = what_if.add_node(what_if.pool_node(self.pool, u32::MAX - what_if.cluster().nodes.len() as u32));
        self.daemons.iter().for_each(|&daemon| what_if.place(daemon, node));
        node
    }
}

impl Autoscaler {
    pub(super) fn scale_up(&mut self, due: &[usize], api: &mut Api<'_>) -> Result<(), Error> {
        for &index in due {
            let pool = &self.pools[index];
            if !pool.zone_is_down(api) {
                self.order_nodes(index, pool.settings.min_per_zone.saturating_sub(pool.target_size(api)), api);
            }
        }
        if api.waiting_pods() == 0 {
            return Ok(());
        }
        let mut options: Vec<Expansion> =
            (0..self.pools.len()).filter_map(|index| self.expansion(index, due.contains(&index), api)).collect();
        let pods = pods_a_node_might_help(&options, api);
        if !pods.is_empty() {
            api.what_if(|what_if| pack(&pods, &mut options, what_if))?;
            options.iter().for_each(|option| self.order_nodes(option.index, option.added, api));
        }
        Ok(())
    }

    /// A pool that is not due to be scanned cannot grow, but the nodes that it has on order count.
    fn expansion(&self, index: usize, is_due: bool, api: &mut Api<'_>) -> Option<Expansion> {
        let pool = Some(&self.pools[index]).filter(|pool| !pool.zone_is_down(api))?;
        let template = api.pool_node(pool.id, u32::MAX);
        let daemons: Vec<Probe> =
            api.daemons_for(&template).into_iter().map(|revision| api.probe_of(revision, None)).collect();
        let sizes = daemons.iter().map(|daemon| api.cluster().shape(daemon.shape).size());
        Some(Expansion {
            index,
            pool: pool.id,
            room: sizes.fold(template.allocatable.size, Size::minus),
            pod_slots: template.pod_slots - daemons.len() as i64,
            template,
            daemons,
            is_backed_off: pool.backoff.until > api.now(),
            on_order: pool.on_order,
            size: pool.target_size(api),
            most: if is_due { pool.settings.max_per_zone } else { 0 },
            added: 0,
        })
    }
}

/// By priority, then largest first. Empty if no pool may grow.
fn pods_a_node_might_help(options: &[Expansion], api: &mut Api<'_>) -> Vec<PodId> {
    let mut pods = Vec::new();
    for set in api.waiting_sets() {
        let Some(first) = api.waiting_in(set).first().map(|pod| api.pod(pod.value).probe(pod.value)) else { continue };
        let priority = api.rules(first.class).priority;
        if first.pinned.or(first.nominated).is_some() || priority < EXPENDABLE_BELOW || api.is_placed_by_provider(first)
        {
            continue;
        }
        let is_usable = |option: &&Expansion| option.size < option.most && api.could_use(first.class, &option.template);
        let usable: Vec<&Expansion> = options.iter().filter(is_usable).collect();
        let fits = |size: Size| usable.iter().any(|option| option.pods_it_holds(size) > 0);
        let waiting = api.waiting_in(set);
        if fits(waiting.floor()) {
            let fitting = waiting.iter().filter(|pod| fits(pod.size));
            pods.extend(
                fitting.map(|pod| (Reverse((priority, pod.size.millicores, pod.size.bytes)), pod.key, pod.value)),
            );
        }
    }
    pods.sort_unstable();
    pods.into_iter().map(|(.., pod)| pod).collect()
}

fn pack(pods: &[PodId], options: &mut [Expansion], what_if: &mut WhatIf<'_>) -> Result<(), Error> {
    // A node on its way out can hold a spread's minimum. Replacing it would only start the round again.
    let nodes = what_if.cluster().nodes.existing().map(|(node, _)| node);
    let leaving: Vec<NodeId> = nodes.filter(|&node| what_if.node(node).is_to_be_removed).collect();
    leaving.into_iter().for_each(|node| what_if.hide_node(node));
    for option in options.iter() {
        (0..option.on_order).for_each(|_| _ = option.add_node(what_if));
    }
    let mut hopeless = FxHashSet::default();
    for (index, &pod) in pods.iter().enumerate() {
        what_if.count_work()?;
        let probe = what_if.pod(pod).probe(pod);
        if hopeless.contains(&(probe.class, probe.shape)) {
            continue;
        }
        // From the new nodes on, since the others had no place for it. But a new zone can open them up again.
        let node = what_if.first_fit_from_added(probe);
        match node.or_else(|| add_node_for(probe, (pods.len() - index) as i64, options, what_if)) {
            Some(node) => what_if.place(probe, node),
            None => _ = hopeless.insert((probe.class, probe.shape)),
        }
    }
    Ok(())
}

/// Prefers a pool that has not failed of late, then the node that holds the most of the `left` pods, the cheapest, the
/// smallest, and the emptiest pool.
fn add_node_for(probe: Probe, left: i64, options: &mut [Expansion], what_if: &mut WhatIf<'_>) -> Option<NodeId> {
    let size = what_if.cluster().shape(probe.shape).size();
    let mut order: Vec<&mut Expansion> =
        options.iter_mut().filter(|option| option.size < option.most && option.pods_it_holds(size) > 0).collect();
    order.sort_by_key(|option| {
        let cost = option.template.hourly_cost.map_or(u64::MAX, f64::to_bits);
        let holds = Reverse(option.pods_it_holds(size).min(left));
        (option.is_backed_off, holds, cost, option.room.millicores, option.room.bytes, option.size)
    });
    order.into_iter().find_map(|option| {
        if !what_if.could_use(probe.class, &option.template) {
            return None;
        }
        let node =
            what_if.keep_if(|what_if| Some(option.add_node(what_if)).filter(|&node| what_if.fits(probe, node)))?;
        (option.size, option.added) = (option.size + 1, option.added + 1);
        Some(node)
    })
}
