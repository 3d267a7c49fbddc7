//! Percentiles in bounded memory. A histogram holds the waits, but for the commonest: it would round a fixed creation
//! time of 30 s up, and fail `pending_s.p99<=30`.

use std::cmp::Reverse;

use hdrhistogram::Histogram;

use crate::model::Time;

/// With no more different waits than this, all are kept exactly.
const EXACT_WAITS: usize = 4096;
/// Past that, so many are.
const COMMON_WAITS: usize = 1024;
/// A wait in the histogram is known to within 0.1%.
const SIGNIFICANT_DIGITS: u8 = 3;

#[derive(Debug, Clone, Default)]
pub struct Waits {
    /// Each with the number of pods that had it.
    exact: Vec<(Time, u64)>,
    /// The length of `exact` after the last `compact`.
    compacted: usize,
    /// The others, in microseconds. It takes some 200 KB, which most workloads never need.
    rounded: Option<Box<Histogram<u64>>>,
    longest: Time,
}

impl Waits {
    pub fn add(&mut self, wait: Time) {
        self.longest = self.longest.max(wait);
        match self.exact.last_mut() {
            Some((last, count)) if *last == wait => *count += 1,
            _ => self.exact.push((wait, 1)),
        }
        if self.exact.len() > 2 * self.compacted.max(256) {
            self.compact();
        }
    }

    pub fn count(&self) -> u64 {
        self.exact.iter().map(|(_, count)| count).sum::<u64>()
            + self.rounded.as_ref().map_or(0, |rounded| rounded.len())
    }

    /// The nearest-rank percentiles of these waits together with `others`. They are never too low.
    pub fn percentiles<const N: usize>(&self, others: &Waits, percents: [u64; N]) -> [Option<Time>; N] {
        let mut all: Vec<(Time, u64)> = self.entries().chain(others.entries()).collect();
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
        Waits { exact: vec![(Time::NEVER, self.count())], ..Waits::default() }
    }

    /// Those of the histogram are rounded up.
    fn entries(&self) -> impl Iterator<Item = (Time, u64)> {
        let buckets = self.rounded.iter().flat_map(|rounded| rounded.iter_recorded());
        let rounded =
            buckets.map(|bucket| (Time(bucket.value_iterated_to()).min(self.longest), bucket.count_at_value()));
        self.exact.iter().copied().chain(rounded)
    }

    fn compact(&mut self) {
        self.exact.sort_by_key(|&(wait, _)| wait);
        self.exact.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        if self.exact.len() > EXACT_WAITS {
            self.rounded = self.rounded.take().or_else(|| Histogram::new(SIGNIFICANT_DIGITS).ok().map(Box::new));
            self.exact.sort_by_key(|&(_, count)| Reverse(count));
            let mut rare = self.exact.split_off(COMMON_WAITS);
            // A wait of over a hundred thousand years is past the histogram's range.
            rare.retain(|&(wait, count)| self.rounded.as_mut().is_none_or(|to| to.record_n(wait.0, count).is_err()));
            self.exact.append(&mut rare);
        }
        self.compacted = self.exact.len();
    }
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
        assert!(of((0..300_000).map(|i| 1_000_000 + i * 7919 % 1_000_000)).exact.len() < 10_000);
    }

    proptest! {
           #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
           #[test]
           fn a_percentile_is_at_most_a_thousandth_too_high(
               mut micros in prop::collection::vec(0..100_000_000u64, 1..30_000),
           ) {
               let got = of(micros.iter().copied()).percentiles(&of([]), [50, 90, 99, 100]);
               micros.sort_unstable();
               for (percent, got) in [50, 90, 99, 100].into_iter().zip(got) {
                   let (got, exact) = (got.unwrap().0, micros[(micros.len() * percent).div_ceil(100) - 1]);
                   prop_assert!(exact <= got && got <= exact + exact / 1000);
    prop_assert!(got == exact || percent < 100 && micros.len() > EXACT_WAITS);
               }
           }
       }
}
