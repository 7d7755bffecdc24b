/// A type whose floats can each have a derivative. [`parameters!`] implements it for a struct.
///
/// # Safety
/// `zeros` must give a value of the same shape, with the same variants and lengths, that shares no
/// memory with `self`. The type must not change behind a shared reference.
pub unsafe trait Parameters: Sized {
    /// A copy with 0 for each float.
    fn zeros(&self) -> Self;
}

/// Implements [`Parameters`] for a struct, given all its fields: `parameters!(Model { k, table })`.
#[macro_export]
macro_rules! parameters {
    ($name:ty { $($field:tt),* $(,)? }) => {
        // SAFETY: each field keeps its shape.
        unsafe impl $crate::Parameters for $name {
            fn zeros(&self) -> Self {
                Self { $($field: $crate::Parameters::zeros(&self.$field)),* }
            }
        }
    };
}

macro_rules! implement {
    ($([$($generics:tt)*] $type:ty, |$value:ident| $zeros:expr;)*) => {$(
        unsafe impl<$($generics)*> Parameters for $type {
            fn zeros(&self) -> Self {
                let $value = self;
                $zeros
            }
        }
    )*};
}

macro_rules! without_floats {
    ($($type:ty),*) => { implement! { $([] $type, |value| value.to_owned();)* } };
}

without_floats!(bool, char, String, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

implement! {
    [] f64, |_value| 0.0;
    [] f32, |_value| 0.0;
    [T: Parameters, const N: usize] [T; N], |array| array.each_ref().map(T::zeros);
    [T: Parameters] Vec<T>, |vector| vector.iter().map(T::zeros).collect();
    [T: Parameters] Box<[T]>, |slice| slice.iter().map(T::zeros).collect();
    [T: Parameters] Box<T>, |boxed| Box::new(T::zeros(boxed));
    [T: Parameters] Option<T>, |option| option.as_ref().map(T::zeros);
    [A: Parameters, B: Parameters] (A, B), |pair| (pair.0.zeros(), pair.1.zeros());
    [A: Parameters, B: Parameters, C: Parameters] (A, B, C), |t| (t.0.zeros(), t.1.zeros(), t.2.zeros());
}
