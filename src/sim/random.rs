//! Chance. Each source has its own stream, keyed by the seed and a name, so that no source disturbs another's luck.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::model::{Delay, Time};

/// The 99th percentile of the standard normal distribution.
const NORMAL_P99: f64 = 2.326_347_874_040_841;

#[derive(Debug, Clone)]
pub struct Random(ChaCha8Rng);

/// Scatters a number over all 64 bits (the SplitMix64 finaliser).
pub fn scatter(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// The same on every platform and in every release.
pub fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(text.len() as u64, |hash, byte| scatter(hash.wrapping_add(u64::from(byte) + 1)))
}

impl Random {
    pub fn new(seed: u64, name: &str) -> Random {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(stable_hash(name));
        Random(generator)
    }

    /// From 0, to just below 1.
    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    /// `bound` is above 0.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound as u32) as usize
    }

    /// With a mean of 1.
    pub fn exponential(&mut self) -> f64 {
        -libm::log(1.0 - self.unit())
    }

    #[inline]
    pub fn delay(&mut self, delay: &Delay) -> Time {
        match delay {
            Delay::Fixed(time) => *time,
            _ => self.delay_in_two_draws(delay),
        }
    }

    /// Takes two draws whatever the distribution, so that what follows does not depend on it.
    pub fn delay_in_two_draws(&mut self, delay: &Delay) -> Time {
        let (first, second) = (self.unit(), self.unit());
        let micros = match delay {
            Delay::Fixed(time) => return *time,
            Delay::Samples(times) => {
                return times.get((first * times.len() as f64) as usize).copied().unwrap_or_default();
            }
            Delay::Uniform { min, max } => min.0 as f64 + first * (*max - *min).0 as f64,
            Delay::Exponential { mean } => -libm::log(1.0 - first) * mean.0 as f64,
            Delay::Lognormal { p50, p99 } => {
                let normal = (-2.0 * libm::log(1.0 - first)).sqrt() * libm::cos(TAU * second);
                let sigma = libm::log(p99.0 as f64 / p50.0 as f64) / NORMAL_P99;
                p50.0 as f64 * libm::exp(sigma * normal)
            }
        };
        Time((micros + 0.5) as u64)
    }
}
