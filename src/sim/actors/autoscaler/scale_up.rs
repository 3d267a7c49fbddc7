//! Orders nodes for the waiting pods that neither the nodes at hand nor those on order will take.
//!
//! Follows cluster-autoscaler's `core/scaleup/orchestrator` and `core/podlistprocessor/filter_out_schedulable.go`.

use std::cell::OnceCell;
use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::estimate::LikePods;
use super::expanders::Expansion;
use super::health::{Growth, Hindrance};
use super::prospects::Prospects;
use super::template::Template;
use super::{Autoscaler, Scan, lift_expendable_pods};
use crate::model::{Error, GPU, Offering, Size, Time};
use crate::scheduler::Probe;
use crate::scheduler::ids::NodeId;
use crate::sim::store::{Api, Store, Supply, WhatIf};

/// More pods may be about to come, so it waits until the oldest is this old.
const BATCHING_TIME: Time = Time::from_seconds(2);
const GPU_BATCHING_TIME: Time = Time::from_seconds(30);

/// Pods of one class and shape, with their ages. The oldest is last, and is placed first.
struct Waiting {
    probe: Probe,
    size: Size,
    ages: Vec<Time>,
}

/// What one scan's trial has come to.
struct Round<'a> {
    /// By pool.
    templates: &'a [Template],
    /// By pool, the others that may share its orders.
    similar: Vec<OnceCell<Vec<usize>>>,
    growth: Growth,
    /// By priority, then largest first.
    waiting: Vec<Waiting>,
    cursor: usize,
    /// Pools, each once for every node.
    orders: Vec<usize>,
}

impl Round<'_> {
    /// Round-robin, as the real one does. Gives the nodes that got pods, of those before the position `end`.
    fn refit(&mut self, end: usize, what_if: &mut WhatIf<'_>) -> Result<Vec<NodeId>, Error> {
        let mut touched = Vec::new();
        for pods in &mut self.waiting {
            while !pods.ages.is_empty()
                && let Some((node, after)) = what_if.next_fit(pods.probe, self.cursor)
            {
                what_if.count_work()?;
                what_if.place(pods.probe, node);
                touched.extend((after <= end).then_some(node));
                self.cursor = after;
                pods.ages.pop();
            }
        }
        touched.sort_unstable();
        touched.dedup();
        Ok(touched)
    }
}

impl Autoscaler {
    /// Says whether it ordered nodes, or waits for more pods. Either keeps this scan from removing any.
    pub(super) fn scale_up(&mut self, scan: &mut Scan, api: &mut Api<'_>) -> Result<bool, Error> {
        let mut is_busy = false;
        while api.waiting_pods() > 0 {
            let (orders, is_batching, is_unfinished) = api.what_if(|what_if| self.plan_orders(scan, what_if))?;
            is_busy |= is_batching || !orders.is_empty();
            orders.chunk_by(usize::eq).try_for_each(|same| self.order_nodes(same[0], same.len() as u32, api))?;
            if !is_unfinished {
                break;
            }
        }
        Ok(is_busy | (self.flags.enforces_min_size && self.fill_minimums(scan, api)?))
    }

    /// With frequent loops, one scan follows another at once. They share a trial for as long as no order can fail.
    fn plan_orders(&mut self, scan: &mut Scan, what_if: &mut WhatIf<'_>) -> Result<(Vec<usize>, bool, bool), Error> {
        let templates: &[Template] = &Vec::from_iter(self.pools.iter().map(|pool| Template::of(pool.id, what_if)));
        let (similar, growth) = (vec![OnceCell::new(); templates.len()], Growth::new(what_if));
        let mut round = Round { templates, similar, growth, waiting: Vec::new(), cursor: 0, orders: Vec::new() };
        round.waiting = self.pods_a_node_might_help(&round, scan, what_if);
        if round.waiting.is_empty() {
            return Ok((Vec::new(), false, false));
        }
        lift_expendable_pods(self.flags.expendable_below, what_if);
        for (pool, template) in self.pools.iter().zip(templates) {
            (0..what_if.pools()[pool.id].on_order).for_each(|_| _ = template.add_copy(what_if));
        }
        round.refit(0, what_if)?;
        let Some(pods) = self.ripe_pods(&round.waiting, scan, what_if) else { return Ok((Vec::new(), true, false)) };
        if pods.iter().all(|pods| pods.count == 0) {
            return Ok((Vec::new(), false, false));
        }
        let mut prospects = Prospects::new(templates, pods, what_if);
        loop {
            let options = self.options(&mut prospects, &round, scan, what_if)?;
            let Some(Expansion { pools, estimate, .. }) = self.choose(options, what_if) else {
                return Ok((round.orders, false, false));
            };
            // One of each pool's new nodes stands for the rest.
            let (nodes_before, mut samples) =
                (what_if.cluster().nodes.len(), IndexMap::<_, _, FxBuildHasher>::default());
            let mut is_sure = true;
            for _ in 0..estimate.nodes {
                let open = pools.iter().filter(|&&index| self.room(index, &round, what_if).is_ok());
                let Some(&index) = open.min_by_key(|&&index| round.growth.size_of(&self.pools[index], what_if)) else {
                    break;
                };
                let template = &round.templates[index];
                round.growth.add(&self.pools[index], template.node.capacity);
                round.orders.push(index);
                is_sure &= what_if.supply(&Offering::of(&template.node)) == Supply::Plenty;
                samples.insert(index, template.add_copy(what_if));
            }
            if !is_sure || !self.flags.has_frequent_loops {
                round.orders.sort_unstable();
                return Ok((round.orders, false, self.flags.has_frequent_loops));
            }
            let mut touched = round.refit(nodes_before, what_if)?;
            touched.extend(samples.values());
            let Some(pods) = self.ripe_pods(&round.waiting, scan, what_if) else {
                return Ok((round.orders, true, false));
            };
            prospects.update(pods, &touched, what_if);
        }
    }

    fn room(&self, index: usize, round: &Round<'_>, store: &Store) -> Result<u32, Hindrance> {
        self.room_in(&self.pools[index], round.templates[index].node.capacity, &round.growth, store)
    }

    /// The same, for a pool that this scan wants to grow.
    fn room_now(&mut self, index: usize, room: Result<u32, Hindrance>, scan: &mut Scan, store: &Store) -> Option<u32> {
        if let Err(Hindrance::BackedOff(until)) = room {
            scan.waits_for(until);
            self.waits_in_vain |= self.pools[index].keeps_failing(store);
        }
        room.ok().filter(|_| scan.is_due[index])
    }

    /// Empty if no pool could grow.
    fn pods_a_node_might_help(&self, round: &Round<'_>, scan: &Scan, what_if: &mut WhatIf<'_>) -> Vec<Waiting> {
        let may_grow = |index: usize| matches!(self.room(index, round, what_if), Ok(_) | Err(Hindrance::BackedOff(_)));
        if !(0..self.pools.len()).any(|index| scan.is_due[index] && may_grow(index)) {
            return Vec::new();
        }
        let counts = |&index: &usize| may_grow(index) || what_if.pools()[self.pools[index].id].on_order > 0;
        let templates: Vec<&Template> =
            (0..self.pools.len()).filter(counts).map(|index| &round.templates[index]).collect();
        let mut alike = IndexMap::<_, Waiting, FxBuildHasher>::default();
        for set in what_if.waiting_sets() {
            let Some(first) = what_if.waiting_in(set).first().map(|pod| what_if.pod(pod.value).probe(pod.value)) else {
                continue;
            };
            if what_if.rules(first.class).priority < self.flags.expendable_below || !what_if.wants_any_node(first) {
                continue;
            }
            let mut rooms: Vec<Size> = Vec::new();
            for own in &templates {
                if !rooms.iter().any(|room| own.room.fits_in(*room)) && what_if.could_use(first.class, &own.node) {
                    rooms.push(own.room);
                }
            }
            let (fits, waiting) = (|size: Size| rooms.iter().any(|room| size.fits_in(*room)), what_if.waiting_in(set));
            for item in
                fits(waiting.floor()).then(|| waiting.iter()).into_iter().flatten().filter(|item| fits(item.size))
            {
                let pod = what_if.pod(item.value);
                let new = || Waiting { probe: pod.probe(item.value), size: item.size, ages: Vec::new() };
                alike.entry((pod.class, pod.shape)).or_insert_with(new).ages.push(pod.age(scan.now));
            }
        }
        let mut all: Vec<Waiting> = alike.into_values().collect();
        all.iter_mut().for_each(|pods| pods.ages.sort_unstable());
        all.sort_by_key(|Waiting { probe, size, .. }| {
            let order = what_if.pod(probe.pod).order;
            (Reverse((order.priority(), size.millicores, size.bytes)), order)
        });
        all
    }

    /// Each with the count of those that are old enough. `None` while it waits for more to come.
    fn ripe_pods(&self, waiting: &[Waiting], scan: &mut Scan, store: &Store) -> Option<Vec<LikePods>> {
        let least_age =
            if self.flags.new_pod_delay > Time::ZERO { self.flags.new_pod_delay + Time(1) } else { Time::ZERO };
        let (mut ripe, mut oldest, mut oldest_with_gpu) = (Vec::new(), None, None);
        for pods in waiting {
            let (young, old) = pods.ages.split_at(pods.ages.partition_point(|age| *age < least_age));
            young.last().into_iter().for_each(|age| _ = scan.waits_for(scan.now + (least_age - *age)));
            let wants_gpu = store.cluster().shape(pods.probe.shape).requests.amounts.get(GPU) > 0;
            (oldest, oldest_with_gpu) = (oldest.max(old.last()), oldest_with_gpu.max(old.last().filter(|_| wants_gpu)));
            ripe.push(LikePods { probe: pods.probe, size: pods.size, count: old.len() });
        }
        let left = [(oldest, BATCHING_TIME), (oldest_with_gpu, GPU_BATCHING_TIME)]
            .map(|(age, time)| age.map(|age| time - *age));
        (!scan.waits_for(scan.now + left[0].max(left[1]).unwrap_or_default())).then_some(ripe)
    }

    fn options<'a>(
        &mut self,
        prospects: &mut Prospects<'_>,
        round: &Round<'a>,
        scan: &mut Scan,
        what_if: &mut WhatIf<'_>,
    ) -> Result<Vec<Expansion<'a>>, Error> {
        // By pool: its room, if it may grow and its next node would take some pod.
        let mut rooms = Vec::new();
        for index in 0..self.pools.len() {
            let room = self.room(index, round, what_if);
            let helps = matches!(room, Ok(_) | Err(Hindrance::BackedOff(_))) && prospects.takes_any(index, what_if);
            rooms.push(helps.then(|| self.room_now(index, room, scan, what_if)).flatten());
        }
        let mut options = Vec::new();
        for index in (0..rooms.len()).filter(|&index| rooms[index].is_some()) {
            let similar = round.similar[index].get_or_init(|| self.similar_pools(index, round.templates, what_if));
            let sharing =
                similar.iter().filter(|&&other| rooms[other].is_some() && prospects.takes_all_that(other, index));
            let pools: Vec<usize> = [index].iter().chain(sharing).copied().collect();
            let most = pools.iter().filter_map(|&pool| rooms[pool]).fold(0, u32::saturating_add);
            let estimate = prospects.estimate(index, most.min(self.flags.max_nodes_per_scale_up), what_if)?;
            options.extend((estimate.nodes > 0).then_some(Expansion {
                pools,
                node: &round.templates[index].node,
                estimate,
            }));
        }
        Ok(options)
    }

    fn similar_pools(&self, index: usize, templates: &[Template], store: &Store) -> Vec<usize> {
        let group = |index: usize| store.pools()[self.pools[index].id].group;
        let is_similar = |other: usize| {
            group(other) == group(index)
                || self.flags.balances_similar_groups
                    && templates[index].is_like(&templates[other], &self.flags.labels_ignored_in_balancing)
        };
        (0..templates.len()).filter(|&other| other != index && is_similar(other)).collect()
    }

    /// Says whether it ordered any.
    fn fill_minimums(&mut self, scan: &mut Scan, api: &mut Api<'_>) -> Result<bool, Error> {
        let (before, mut stuck) = (self.last_key, Vec::new());
        loop {
            let lacking = |&index: &usize| {
                let (pool, least) = (&self.pools[index], *self.pools[index].settings.total.start());
                !stuck.contains(&index)
                    && (pool.size(api) < pool.settings.min_per_zone || least > 0 && pool.group_size(api) < least)
            };
            let Some(index) = (0..self.pools.len()).filter(lacking).min_by_key(|&index| self.pools[index].size(api))
            else {
                return Ok(self.last_key != before);
            };
            let pool = &self.pools[index];
            let wanted = pool.settings.min_per_zone.saturating_sub(pool.size(api)).max(1);
            let room = self.room_in(pool, api.pool_node(pool.id, 0).capacity, &Growth::new(api), api);
            match self.room_now(index, room, scan, api) {
                Some(room) => self.order_nodes(index, wanted.min(room), api)?,
                None => stuck.push(index),
            }
        }
    }
}
