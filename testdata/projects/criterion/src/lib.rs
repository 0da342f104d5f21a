//! Prices a shopping basket.

use std::hint::black_box;

const PASSES: usize = 10;

#[inline(never)]
fn checksum(prices: &[u64]) -> u64 {
    let mut sum = 0_u64;
    for _ in 0..PASSES {
        sum = black_box(prices).iter().fold(sum, |sum, price| sum.wrapping_mul(31) ^ price);
    }
    sum
}

#[inline(never)]
pub fn total(prices: &[u64]) -> u64 {
    let mut sum = 0_u64;
    for _ in 0..10 {
        sum = black_box(prices).iter().fold(sum, |sum, price| sum.wrapping_mul(7) ^ (price % 97));
    }
    sum
}

pub fn checkout(prices: &[u64]) -> u64 {
    checksum(prices) ^ total(prices)
}
