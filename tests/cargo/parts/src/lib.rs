use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static CALLS: AtomicUsize = AtomicUsize::new(0);

pub trait Shape {
    fn area(&self, scale: f64) -> f64;
}

#[inline(never)]
pub fn calls() -> usize {
    CALLS.load(Relaxed)
}

/// 12 x^3, by way of a build script and a macro.
#[inline(never)]
pub fn cubic(x: f64) -> f64 {
    CALLS.fetch_add(1, Relaxed);
    env!("UNIT").len() as f64 * include!(concat!(env!("OUT_DIR"), "/factor.rs")) * macros::cube!(x)
}

#[inline(never)]
pub fn quantise(x: f64) -> f64 {
    x.round()
}
