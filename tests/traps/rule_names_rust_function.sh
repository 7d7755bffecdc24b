#!/bin/sh
# needs: rustc
# A rule names a function by its path, even one so small that rustc would inline it.
set -e
cat > model.rs <<'END'
mod grid {
    pub fn quantise(x: f64) -> f64 { x.round() }
    pub fn noise<T: Copy>(x: T) -> T { x }
}
struct Meter;
impl Meter { fn read(x: f64) -> f64 { x } }
#[no_mangle] pub extern "C" fn loss(x: f64) -> f64 {
    3.0 * grid::quantise(x) + grid::noise(x) + Meter::read(x)
}
END
cat > own.dl <<'END'
partial("grid::quantise", 0, "1"). inactive_function("noise"). inactive_function("Meter::read").
END
gradalog grad model.rs --function loss --rules own.dl --at x=0.3 | grep -q 'd/dx  *3$'
