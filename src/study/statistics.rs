//! Means, and their 95% intervals.

use serde::Serialize;

/// Student's t at 97.5%, for 1 to 10 degrees of freedom.
const T_TABLE: [f64; 10] = [12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.3060, 2.2622, 2.2281];
const NORMAL_QUANTILE: f64 = 1.959_963_984_540_054;

/// Welford's running mean and variance, of values of which some may be missing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mean {
    pub present: u64,
    pub missing: u64,
    mean: f64,
    squared_deviations: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    /// The 95% interval. One value gives none.
    pub interval: Option<[f64; 2]>,
}

impl Mean {
    pub fn add(&mut self, value: Option<f64>) {
        let Some(value) = value else { return self.missing += 1 };
        self.present += 1;
        let deviation = value - self.mean;
        self.mean += deviation / self.present as f64;
        self.squared_deviations += deviation * (value - self.mean);
    }

    /// `None` if any value is missing: leaving out the runs that never got there would flatter the rest.
    pub fn estimate(&self) -> Option<Estimate> {
        (self.present > 0 && self.missing == 0).then(|| {
            let interval = (self.present > 1).then(|| {
                let variance = self.squared_deviations / (self.present - 1) as f64;
                let margin = t_quantile(self.present - 1) * (variance / self.present as f64).sqrt();
                [self.mean - margin, self.mean + margin]
            });
            Estimate { mean: self.mean, interval }
        })
    }
}

impl Estimate {
    /// Whether the interval leaves out zero.
    pub fn is_clear(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 0.0 || high < 0.0)
    }
}

/// Past the table, the Cornish-Fisher expansion. Plain arithmetic gives the same digits on every platform.
fn t_quantile(degrees: u64) -> f64 {
    T_TABLE.get(degrees as usize - 1).copied().unwrap_or_else(|| {
        let (z, zz, n) = (NORMAL_QUANTILE, NORMAL_QUANTILE * NORMAL_QUANTILE, degrees as f64);
        let first = (zz + 1.0) / 4.0;
        let second = ((5.0 * zz + 16.0) * zz + 3.0) / 96.0;
        let third = (((3.0 * zz + 19.0) * zz + 17.0) * zz - 15.0) / 384.0;
        z * (1.0 + (first + (second + third / n) / n) / n)
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn estimate(values: impl IntoIterator<Item = f64>) -> Option<Estimate> {
        let mut mean = Mean::default();
        values.into_iter().for_each(|value| mean.add(Some(value)));
        mean.estimate()
    }

    #[test]
    fn t_matches_the_published_table() {
        for (degrees, t) in [(1, 12.706), (10, 2.228), (11, 2.201), (29, 2.045), (120, 1.980)] {
            assert!((t_quantile(degrees) - t).abs() < 0.0005, "{degrees}");
        }
    }

    #[test]
    fn edge_cases() {
        assert_eq!(estimate([]), None);
        assert_eq!(estimate([3.0]), Some(Estimate { mean: 3.0, interval: None }));
        assert_eq!(estimate([3.0, 3.0]), Some(Estimate { mean: 3.0, interval: Some([3.0, 3.0]) }));
    }

    #[test]
    fn intervals_cover_the_true_mean_95_times_in_100() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut exponential = move || -libm::log(1.0 - rng.random::<f64>());
        let mut covered = |seeds: usize, skewed: bool| {
            let covers = |_: &u32| {
                let mut difference = || match skewed {
                    true => 2.0 * exponential() - exponential() - 1.0,
                    false => (0..4).map(|_| exponential() - exponential()).sum(),
                };
                !estimate((0..seeds).map(|_| difference())).unwrap().is_clear()
            };
            (0..3000).filter(covers).count() as f64 / 3000.0
        };
        for (seeds, skewed, range) in
            [(3, false, 0.94..0.965), (12, false, 0.94..0.965), (30, false, 0.94..0.965), (30, true, 0.92..0.96)]
        {
            let share = covered(seeds, skewed);
            assert!(range.contains(&share), "{seeds} seeds: {share}");
        }
    }
}
