//! Whether a shape fits each node, and its two resource scores there. These are cached by block of 64 nodes: a bind
//! spoils one lane, which the plugins repair, and a block that is further out of date is done afresh with vector
//! instructions, on several threads if there are many.

use rayon::prelude::*;

use super::bits::{self, QUAD, Quad, WORD, bit, combine};
use multiversion::multiversion;

use super::cluster::columns::{Block, Columns};
use super::cluster::nodes::{NodeState, Nodes, ResourceNames, Shape};
use super::lanes::{self, Ask};
use super::plugins::MAX_SCORE;
use super::plugins::node_resources_balanced_allocation as balanced;
use super::plugins::node_resources_fit::{Fit, Resource};
use crate::model::{Plugin, Profile, Strategy};

/// Shapes share this many cached columns. A clash costs time, never a wrong result.
const CACHED_SHAPES: usize = 64;
/// Below this many stale blocks, a second thread costs more than it saves.
const BLOCKS_WORTH_THREADS: usize = 128;
const QUADS_A_TASK: usize = 8;
/// With fewer stale lanes than this, it is quicker to take them one at a time.
const LANES_WORTH_VECTORS: u32 = 9;

/// What a profile makes of requests.
#[derive(Debug, Clone)]
pub struct ResourceRules {
    pub fit: Fit,
    pub filters: bool,
    fit_weight: i64,
    balanced: Vec<Resource>,
    balanced_weight: i64,
    /// The weights of cpu and memory, if the vector code can stand in for the plugins.
    vector_weights: Option<[f64; 2]>,
}

impl ResourceRules {
    pub fn new(profile: &Profile, names: &mut ResourceNames) -> ResourceRules {
        let weight = |wanted| profile.scores.iter().find(|(plugin, _)| *plugin == wanted).map_or(0, |&(_, w)| w);
        let mut rules = ResourceRules {
            fit: Fit::new(&profile.fit, names),
            filters: profile.filters.contains(&Plugin::NodeResourcesFit),
            fit_weight: weight(Plugin::NodeResourcesFit),
            balanced: profile.balanced_resources.iter().map(|name| Resource::named(name, names)).collect(),
            balanced_weight: weight(Plugin::NodeResourcesBalancedAllocation),
            vector_weights: None,
        };
        if let [(Resource::Cpu, cpu), (Resource::Memory, memory)] | [(Resource::Memory, memory), (Resource::Cpu, cpu)] =
            rules.fit.weights[..]
            && let [Resource::Cpu, Resource::Memory] | [Resource::Memory, Resource::Cpu] = rules.balanced[..]
            && let Strategy::LeastAllocated | Strategy::MostAllocated = rules.fit.strategy
            && rules.filters
            && rules.digits() <= 32
        {
            rules.vector_weights = Some([cpu as f64, memory as f64]);
        }
        rules
    }

    /// How many binary digits the sum of the two scores can have.
    pub fn digits(&self) -> usize {
        (i64::BITS - (MAX_SCORE * (self.fit_weight + self.balanced_weight)).leading_zeros()) as usize
    }

    fn balanced_weight_for(&self, shape: Shape<'_>) -> i64 {
        if balanced::applies(&self.balanced, shape) { self.balanced_weight } else { 0 }
    }

    /// Weighted. A plugin that is off or skipped is left out.
    pub fn scores(&self, node: &NodeState, shape: Shape<'_>) -> [Option<(Plugin, i64)>; 2] {
        let (fit, balance) = (self.fit_weight, self.balanced_weight_for(shape));
        [
            (fit > 0).then(|| (Plugin::NodeResourcesFit, fit * self.fit.score(node, shape))),
            (balance > 0).then(|| {
                (Plugin::NodeResourcesBalancedAllocation, balance * balanced::score(&self.balanced, node, shape))
            }),
        ]
    }
}

/// A shape and a profile, on the nodes as they stand.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub rules: &'a ResourceRules,
    pub shape: Shape<'a>,
    pub nodes: &'a Nodes,
    pub columns: &'a Columns,
    /// Stands for `rules` and `shape`. Never 0.
    pub key: u64,
}

/// Where things lie in a quad's entry. The score's binary digits follow, most significant first.
const KEY: usize = 0;
const VERSION: usize = 1;
const FITS: usize = 2;
const DIGITS: usize = 3;

#[derive(Debug, Clone)]
pub struct ResourceCache {
    columns: Vec<Answers>,
}

/// An entry for each quad of blocks.
#[derive(Debug, Clone)]
pub struct Answers {
    entries: Vec<Quad>,
    stride: usize,
}

impl ResourceCache {
    pub fn new(digits: usize) -> ResourceCache {
        ResourceCache { columns: vec![Answers { entries: Vec::new(), stride: DIGITS + digits }; CACHED_SHAPES] }
    }

    #[inline(always)]
    pub fn answers(&mut self, question: &Question<'_>) -> &mut Answers {
        let answers = &mut self.columns[(question.key ^ (question.key >> 29)) as usize % CACHED_SHAPES];
        let needed = question.columns.blocks.len() / QUAD * answers.stride;
        if answers.entries.len() < needed {
            answers.entries.resize(needed, [0; QUAD]);
        }
        answers
    }
}

impl Answers {
    /// Clears from `mask`, which starts at `first_word`, the nodes that the shape does not fit.
    #[inline(always)]
    pub fn keep_fitting(&mut self, question: &Question<'_>, first_word: usize, mask: &mut [u64]) {
        let (stride, entries) = (self.stride, &mut self.entries[first_word / QUAD * self.stride..]);
        if mask.len() < BLOCKS_WORTH_THREADS || !question.keep_fitting_in_parallel(first_word, entries, stride, mask) {
            question.keep_fitting(first_word, entries, stride, mask);
        }
    }

    /// For each word: the best score among nodes that `keep_fitting` has just kept, and the nodes that have it.
    /// A word with no node scores 0.
    #[inline(always)]
    pub fn best(&self, quad: usize, mut among: Quad) -> ([i64; QUAD], Quad) {
        let mut scores = [0; QUAD];
        for digit in &self.entries[quad * self.stride..][DIGITS..self.stride] {
            for word in 0..QUAD {
                let lacks_digit = u64::from(among[word] & digit[word] == 0).wrapping_neg();
                among[word] &= digit[word] | lacks_digit;
                scores[word] = scores[word] * 2 + 1 + lacks_digit as i64;
            }
        }
        (scores, among)
    }
}

impl Question<'_> {
    /// Does nothing, and says so, unless there is another thread and the shape is new to the cache.
    fn keep_fitting_in_parallel(
        &self,
        first_word: usize,
        entries: &mut [Quad],
        stride: usize,
        mask: &mut [u64],
    ) -> bool {
        let entries = &mut entries[..mask.len() / QUAD * stride];
        let is_new = |entry: &[Quad]| !entry[KEY].contains(&self.key);
        let is_worth_it = rayon::current_num_threads() > 1 && entries.chunks(QUADS_A_TASK * stride).all(is_new);
        if is_worth_it {
            let tasks = entries.par_chunks_mut(QUADS_A_TASK * stride).zip(mask.par_chunks_mut(QUADS_A_TASK * QUAD));
            tasks.enumerate().for_each(|(task, (entries, mask))| {
                self.keep_fitting(first_word + task * QUADS_A_TASK * QUAD, entries, stride, mask);
            });
        }
        is_worth_it
    }

    #[inline(always)]
    fn keep_fitting(&self, first_word: usize, entries: &mut [Quad], stride: usize, mask: &mut [u64]) {
        let versions = bits::quads(&self.columns.versions);
        for (index, (quad, kept)) in bits::quads_from(first_word, mask).enumerate() {
            let entry = &mut entries[index * stride..][..stride];
            let other_key = combine(entry[KEY], [self.key; QUAD], |a, b| a ^ b);
            let stale = combine(other_key, combine(entry[VERSION], versions[quad], |a, b| a ^ b), |a, b| a | b);
            if bits::any(stale) {
                repair(self, quad, entry, combine(stale, *kept, |stale, kept| u64::from(stale != 0 && kept != 0)));
            }
            *kept = combine(*kept, entry[FITS], |a, b| a & b);
        }
    }

    /// `None` if the plugins have to answer.
    #[inline(always)]
    fn ask(&self) -> Option<Ask> {
        let (rules, shape) = (self.rules, self.shape);
        let prefers_empty = matches!(rules.fit.strategy, Strategy::LeastAllocated);
        Ask::new(shape.requests, rules.vector_weights?, prefers_empty, [rules.fit_weight, rules.balanced_weight])
    }

    /// The score, if the shape fits.
    fn answer_by_plugins(&self, position: usize) -> Option<u64> {
        let node = self.nodes.at(position);
        let fits = !self.rules.filters || self.rules.fit.fits(node, &node.load, self.shape, &self.nodes.resource_names);
        fits.then(|| self.rules.scores(node, self.shape).iter().flatten().map(|&(_, score)| score as u64).sum())
    }

    /// The lanes whose devices have room.
    #[inline(always)]
    fn with_device_room(&self, block: &Block) -> u64 {
        let mut lanes = u64::MAX;
        for (resource, wanted) in self.rules.fit.checked(self.shape, &self.nodes.resource_names) {
            if let Some(room) = block.device_room.get(resource) {
                lanes &= lanes::with_room(room, wanted);
            }
        }
        lanes
    }

    #[inline(always)]
    fn keep_where_others_fit(&self, word: usize, lanes: u64) -> u64 {
        let block = &self.columns.blocks[word];
        if lanes != 0 && self.shape.others.iter().all(|&(resource, _)| resource < block.device_room.len()) {
            return lanes & self.with_device_room(block);
        }
        bits::keep_where(lanes, |lane| {
            let node = self.nodes.at(word * WORD + lane);
            self.rules.fit.others_fit(node, &node.load, self.shape, &self.nodes.resource_names)
        })
    }
}

/// Brings up to date the blocks of a quad for which `wanted` is not 0.
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512vpopcntdq+bmi1+bmi2+popcnt+lzcnt",
    "x86_64+avx2+bmi1+bmi2+popcnt+lzcnt"
))]
fn repair(question: &Question<'_>, quad: usize, entry: &mut [Quad], wanted: Quad) {
    let ask = question.ask();
    for column in (0..QUAD).filter(|&column| wanted[column] != 0) {
        let word = quad * QUAD + column;
        let block = &question.columns.blocks[word];
        let changed =
            question.columns.changed_since(word, entry[VERSION][column]).filter(|_| entry[KEY][column] == question.key);
        let present = bits::below(question.nodes.order.list().len(), word);
        let stale = changed.unwrap_or(u64::MAX) & present;
        let mut regular = if ask.is_some() { stale & !block.irregular } else { 0 };
        let mut one_by_one = stale;
        if let Some(ask) = ask.as_ref().filter(|_| regular.count_ones() >= LANES_WORTH_VECTORS) {
            let among = if block.device_room.is_empty() { u64::MAX } else { question.with_device_room(block) };
            entry[FITS][column] =
                if among == 0 { 0 } else { lanes::answer_block(block, ask, among, &mut entry[DIGITS..], column) };
            (one_by_one, regular) = (present & block.irregular, present & !block.irregular);
        }
        for lane in bits::ones(one_by_one) {
            let answer = match &ask {
                Some(ask) if regular & bit(lane) != 0 => ask.fits(block, lane).then(|| ask.score(block, lane).into()),
                _ => question.answer_by_plugins(word * WORD + lane),
            };
            let write = |quad: &mut Quad, set: u64| quad[column] = quad[column] & !bit(lane) | (set & 1) << lane;
            write(&mut entry[FITS], answer.is_some().into());
            let mut score = answer.unwrap_or(0);
            for digit in entry[DIGITS..].iter_mut().rev() {
                write(digit, score);
                score >>= 1;
            }
        }
        if !question.shape.others.is_empty() {
            let fits = &mut entry[FITS][column];
            *fits = *fits & !regular | question.keep_where_others_fit(word, *fits & regular);
        }
        (entry[KEY][column], entry[VERSION][column]) = (question.key, question.columns.versions[word]);
    }
}
