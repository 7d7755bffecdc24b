// The source of horner.ll:
//   rustc --crate-type=lib -Copt-level=s -Cpanic=abort --emit=llvm-ir horner.rs
#![no_std]

#[no_mangle]
pub unsafe extern "C" fn horner(coefficients: *const f64, count: usize, x: f64) -> f64 {
    let terms = core::slice::from_raw_parts(coefficients, count);
    terms.iter().rev().fold(0.0, |sum, term| sum * x + term)
}
