//! Exact derivatives of ordinary Rust functions and closures.
//!
//! Each call here is a request, which `gradalog-rustc` resolves when the program is linked. Without
//! that wrapper, the linker reports an undefined `__enzyme_autodiff` or `__enzyme_fwddiff`.
//!
//! Whatever a closure captures is a constant.

mod parameters;
mod requests;

pub use parameters::Parameters;
pub use requests::{derivative, jvp, vjp, Input};

/// The value of `f` at `x`, and its gradient, which has the shape of `x`.
pub fn value_and_grad<T: Input + ?Sized>(f: impl FnMut(&T) -> f64, x: &T) -> (f64, T::Gradient) {
    x.value_and_grad(f)
}

/// The gradient of `f` at `x`, which has the shape of `x`.
pub fn grad<T: Input + ?Sized>(f: impl FnMut(&T) -> f64, x: &T) -> T::Gradient {
    x.value_and_grad(f).1
}

/// The Jacobian at `x` of a function that fills a slice of `outputs` floats: a row for each output.
pub fn jacobian(mut f: impl FnMut(&[f64], &mut [f64]), x: &[f64], outputs: usize) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; x.len()]; outputs];
    for column in 0..x.len() {
        let mut unit = vec![0.0; x.len()];
        unit[column] = 1.0;
        for (row, slope) in rows.iter_mut().zip(jvp(&mut f, x, &unit, outputs).1) {
            row[column] = slope;
        }
    }
    rows
}

/// The gradient of `f` at `x`, and the product of its Hessian with `v`.
pub fn hvp(mut f: impl FnMut(&[f64]) -> f64, x: &[f64], v: &[f64]) -> (Vec<f64>, Vec<f64>) {
    jvp(|x, slopes| _ = requests::add_gradient(&mut f, x, slopes), x, v, x.len())
}

/// The second derivatives of `f` at `x`.
pub fn hessian(mut f: impl FnMut(&[f64]) -> f64, x: &[f64]) -> Vec<Vec<f64>> {
    jacobian(|x, slopes| _ = requests::add_gradient(&mut f, x, slopes), x, x.len())
}
