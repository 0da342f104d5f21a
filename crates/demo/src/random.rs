//! Noise and ids from a seeded generator.

use fastrand::Rng;

/// A factor near 1 whose logarithm is about normal, with `spread` as its standard deviation.
pub fn noise(random: &mut Rng, spread: f64) -> f64 {
    (spread * 2.0 * (random.f64() + random.f64() + random.f64() - 1.5)).exp()
}

pub fn hex_id(random: &mut Rng, digits: usize) -> String {
    (0..digits).map(|_| random.digit(16)).collect()
}
