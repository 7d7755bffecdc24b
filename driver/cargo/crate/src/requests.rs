//! The calls in Enzyme's convention. Each names a function that takes the closure as an argument.

use crate::Parameters;

extern "C-unwind" {
    fn __enzyme_autodiff(function: *const (), ...) -> f64;
    fn __enzyme_fwddiff(function: *const (), ...) -> Dual;
    fn __enzyme_autodiff_void(function: *const (), ...);
    fn __enzyme_fwddiff_void(function: *const (), ...);
    static enzyme_const: i32;
    static enzyme_dup: i32;
    static enzyme_primal_return: i32;
}

#[repr(C)]
struct Dual(f64, f64);

fn of_float<F: FnMut(f64) -> f64>(f: &mut F, x: f64) -> f64 {
    f(x)
}

fn of_value<T, F: FnMut(&T) -> f64>(f: &mut F, x: &T) -> f64 {
    f(x)
}

fn of_slice<T, F: FnMut(&[T]) -> f64>(f: &mut F, x: &[T]) -> f64 {
    f(x)
}

fn filling<F: FnMut(&[f64], &mut [f64])>(f: &mut F, x: &[f64], y: &mut [f64]) {
    f(x, y)
}

/// What a gradient can be taken with respect to: any [`Parameters`], or a slice of them.
pub trait Input {
    /// The same type, or a `Vec` for a slice.
    type Gradient;

    #[doc(hidden)]
    fn value_and_grad<F: FnMut(&Self) -> f64>(&self, f: F) -> (f64, Self::Gradient);
}

impl<T: Parameters> Input for T {
    type Gradient = T;

    #[rustfmt::skip]
    fn value_and_grad<F: FnMut(&T) -> f64>(&self, mut f: F) -> (f64, T) {
        let mut gradient = self.zeros();
        // SAFETY: `Parameters` promises that the shadow has the shape of the argument.
        let value = unsafe {
            __enzyme_autodiff(
                of_value::<T, F> as *const (), enzyme_primal_return,
                enzyme_const, &raw mut f,
                enzyme_dup, self as *const T, &raw mut gradient,
            )
        };
        (value, gradient)
    }
}

impl<T: Parameters> Input for [T] {
    type Gradient = Vec<T>;

    fn value_and_grad<F: FnMut(&[T]) -> f64>(&self, mut f: F) -> (f64, Vec<T>) {
        let mut gradient: Vec<T> = self.iter().map(T::zeros).collect();
        (add_gradient(&mut f, self, &mut gradient), gradient)
    }
}

/// `sum` must have the shape of `x`.
#[rustfmt::skip]
pub(crate) fn add_gradient<T, F: FnMut(&[T]) -> f64>(f: &mut F, x: &[T], sum: &mut [T]) -> f64 {
    // SAFETY: the callers make the shadow.
    unsafe {
        __enzyme_autodiff(
            of_slice::<T, F> as *const (), enzyme_primal_return,
            enzyme_const, f as *mut F,
            enzyme_dup, x.as_ptr(), sum.as_mut_ptr(), x.len(),
        )
    }
}

/// The value and the slope of `f` at `x`, in forward mode.
#[rustfmt::skip]
pub fn derivative<F: FnMut(f64) -> f64>(mut f: F, x: f64) -> (f64, f64) {
    // SAFETY: there is no shadow in memory.
    let Dual(value, slope) = unsafe {
        __enzyme_fwddiff(
            of_float::<F> as *const (), enzyme_primal_return,
            enzyme_const, &raw mut f,
            enzyme_dup, x, 1.0,
        )
    };
    (value, slope)
}

/// The `outputs` floats that `f` fills in, which start as zeros, and their slopes along `direction`.
///
/// # Panics
/// If `direction` is not as long as `x`.
#[rustfmt::skip]
pub fn jvp<F>(mut f: F, x: &[f64], direction: &[f64], outputs: usize) -> (Vec<f64>, Vec<f64>)
where
    F: FnMut(&[f64], &mut [f64]),
{
    assert_eq!(x.len(), direction.len(), "the direction must be as long as the input");
    let (mut y, mut slopes) = (vec![0.0; outputs], vec![0.0; outputs]);
    // SAFETY: the lengths agree, and the shadow of `x` is only read.
    unsafe {
        __enzyme_fwddiff_void(
            filling::<F> as *const (),
            enzyme_const, &raw mut f,
            enzyme_dup, x.as_ptr(), direction.as_ptr(), x.len(),
            enzyme_dup, y.as_mut_ptr(), slopes.as_mut_ptr(), outputs,
        );
    }
    (y, slopes)
}

/// The floats that `f` fills in, one for each weight, and the gradient of their weighted sum.
#[rustfmt::skip]
pub fn vjp<F>(mut f: F, x: &[f64], weights: &[f64]) -> (Vec<f64>, Vec<f64>)
where
    F: FnMut(&[f64], &mut [f64]),
{
    let (mut y, mut seeds) = (vec![0.0; weights.len()], weights.to_vec());
    let mut gradient = vec![0.0; x.len()];
    // SAFETY: the lengths agree.
    unsafe {
        __enzyme_autodiff_void(
            filling::<F> as *const (),
            enzyme_const, &raw mut f,
            enzyme_dup, x.as_ptr(), gradient.as_mut_ptr(), x.len(),
            enzyme_dup, y.as_mut_ptr(), seeds.as_mut_ptr(), weights.len(),
        );
    }
    (y, gradient)
}
