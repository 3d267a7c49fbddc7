//! One figure of two variants, seed by seed.

use super::{Estimate, Mean};

#[derive(Debug, Clone, Copy, Default)]
pub struct Paired {
    pub old: Mean,
    pub new: Mean,
    pub difference: Mean,
    /// The seeds on which `new` is higher, on which it is lower, and on which only one of the two is null.
    pub higher: u64,
    pub lower: u64,
    pub one_null: u64,
}

impl Paired {
    pub fn add(&mut self, old: Option<f64>, new: Option<f64>) {
        let difference = new.zip(old).map(|(new, old)| new - old);
        self.old.add(old);
        self.new.add(new);
        self.difference.add(difference);
        self.higher += u64::from(difference.is_some_and(|difference| difference > 0.0));
        self.lower += u64::from(difference.is_some_and(|difference| difference < 0.0));
        self.one_null += u64::from(old.is_some() != new.is_some());
    }

    /// On any seed, by any amount.
    pub fn differs(&self) -> bool {
        self.higher + self.lower + self.one_null > 0
    }

    /// The mean difference, if its interval leaves out zero even when it is made `caution` times as wide. One seed has no
    /// interval, and is taken as it is.
    pub fn clear_difference(&self, caution: f64) -> Option<f64> {
        let Estimate { mean, interval } = self.difference.estimate()?;
        let margin = interval.map_or(0.0, |[_, high]| high - mean);
        (mean.abs() > caution * margin).then_some(mean)
    }
}
