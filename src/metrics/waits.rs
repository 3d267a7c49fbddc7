//! Percentiles in bounded memory that are always a wait that some pod had, which a plain histogram's are not.

use crate::model::Time;

/// With no more different waits than this, percentiles are exact.
const EXACT_WAITS: usize = 4096;
/// Past that, waits that agree in this many leading bits, and so to within 0.1%, may stand in for each other.
const SIGNIFICANT_BITS: u32 = 11;

/// Waits, each with the number of pods that had it.
#[derive(Debug, Clone, Default)]
pub struct Waits {
    entries: Vec<(Time, u64)>,
    /// The number of entries after the last `compact`.
    compacted: usize,
}

impl Waits {
    pub fn add(&mut self, wait: Time) {
        match self.entries.last_mut() {
            Some((last, count)) if *last == wait => *count += 1,
            _ => self.entries.push((wait, 1)),
        }
        if self.entries.len() > 2 * self.compacted.max(256) {
            self.compact();
        }
    }

    pub fn count(&self) -> u64 {
        self.entries.iter().map(|(_, count)| count).sum()
    }

    /// The nearest-rank percentiles of these waits together with `others`.
    pub fn percentiles<const N: usize>(&self, others: &Waits, percents: [u64; N]) -> [Option<Time>; N] {
        let mut all = [&self.entries[..], &others.entries[..]].concat();
        all.sort_by_key(|&(wait, _)| wait);
        let total = self.count() + others.count();
        percents.map(|percent| {
            let (rank, mut seen) = ((total * percent).div_ceil(100), 0);
            all.iter().find_map(|&(wait, count)| {
                seen += count;
                (seen >= rank).then_some(wait)
            })
        })
    }

    /// As many pods, all of which wait for ever.
    pub fn endless(&self) -> Waits {
        Waits { entries: self.entries.iter().map(|&(_, count)| (Time::NEVER, count)).collect(), compacted: 0 }
    }

    fn compact(&mut self) {
        self.entries.sort_by_key(|&(wait, _)| wait);
        self.entries.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        if self.entries.len() > EXACT_WAITS {
            self.entries = self.entries.chunk_by(|a, b| bucket(a.0) == bucket(b.0)).flat_map(stand_ins).collect();
        }
        self.compacted = self.entries.len();
    }
}

fn bucket(wait: Time) -> u64 {
    let dropped = (u64::BITS - wait.0.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
    wait.0 >> dropped << dropped
}

/// Keeps a bucket's commonest wait and its longest, and rounds the others up to them. A percentile is then never too
/// low, and a wait that many pods share, such as a fixed creation time, stays exact.
fn stand_ins(bucket: &[(Time, u64)]) -> impl Iterator<Item = (Time, u64)> {
    let commonest = (0..bucket.len()).max_by_key(|&at| bucket[at].1).unwrap_or(0);
    let (low, high) = bucket.split_at(commonest + 1);
    [low, high].into_iter().filter_map(|part| Some((part.last()?.0, part.iter().map(|(_, count)| count).sum())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(micros: impl IntoIterator<Item = u64>) -> Waits {
        let mut waits = Waits::default();
        micros.into_iter().for_each(|wait| waits.add(Time(wait)));
        waits
    }

    #[test]
    fn few_waits_give_the_nearest_rank_exactly() {
        let wanted = [50, 90, 99, 100].map(|wait| Some(Time(30_000_000 + wait)));
        assert_eq!(of(30_000_001..=30_000_060).percentiles(&of(30_000_061..=30_000_100), [50, 90, 99, 100]), wanted);
        assert_eq!(of([]).percentiles(&of([]), [50]), [None]);
    }

    #[test]
    fn a_common_wait_stays_exact_among_many_others() {
        let waits = of((0..40_000).flat_map(|i| [30_000_000, 29_000_000 + i * 47]));
        assert_eq!(waits.percentiles(&of([]), [50]), [Some(Time(30_000_000))]);
    }

    #[test]
    fn memory_is_bounded() {
        assert!(of((0..300_000).map(|i| 1_000_000 + i * 7919 % 1_000_000)).entries.len() < 10_000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_percentile_is_a_real_wait_at_most_a_thousandth_too_high(
            mut micros in prop::collection::vec(0..100_000_000u64, 1..30_000),
        ) {
            let got = of(micros.iter().copied()).percentiles(&of([]), [50, 90, 99, 100]);
            micros.sort_unstable();
            for (percent, got) in [50, 90, 99, 100].into_iter().zip(got) {
                let (got, exact) = (got.unwrap().0, micros[(micros.len() * percent).div_ceil(100) - 1]);
                prop_assert!(micros.binary_search(&got).is_ok() && exact <= got && got <= exact + exact / 1000);
            }
        }
    }
}
