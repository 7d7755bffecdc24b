// LLVM moves `Shared`'s pointer as two floats in one function, and `Pair`'s floats as a pointer in
// the other.
use std::hint::black_box;

#[derive(Clone, Copy)]
enum Weight<'a> {
    Pair(u32, f32, f32),
    Shared(&'a f64),
}

#[inline(never)]
fn keep_small<'a>(weights: &[Weight<'a>], kept: &mut [Weight<'a>]) {
    for (&weight, place) in weights.iter().zip(kept) {
        if !matches!(weight, Weight::Pair(_, a, b) if a * b > 19.0) {
            *place = weight;
        }
    }
}

#[inline(never)]
fn value(weight: Weight) -> f64 {
    match weight {
        Weight::Pair(n, a, b) => (n as f32 * a * b) as f64,
        Weight::Shared(v) => v * v,
    }
}

#[no_mangle]
pub extern "C" fn kernel(x: &[f64; 8], y: &mut [f64; 4]) {
    let pair = |i: usize| Weight::Pair(2, x[i] as f32, x[i + 4] as f32);
    let weights = [pair(0), Weight::Shared(&x[1]), pair(2), Weight::Shared(&x[3])];
    let mut kept = [Weight::Pair(0, 0.0, 0.0); 4];
    keep_small(&weights[..black_box(4)], &mut kept);
    for (out, &weight) in y.iter_mut().zip(&kept[..black_box(4)]) {
        *out = value(weight);
    }
}
