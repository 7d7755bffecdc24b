// Bodies from the standard library's bitcode, and the parts of it that stay closed.
use std::collections::{HashMap, VecDeque};
use std::fmt::Write;

struct Log {
    text: String,
    values: VecDeque<f64>,
}

#[no_mangle]
pub extern "C" fn kernel(x: &[f64; 8], y: &mut [f64; 4]) {
    let mut sums = HashMap::new();
    let mut log = Log { text: String::new(), values: VecDeque::new() };
    for i in 0..40 {
        let product = x[i % 8] * x[(i + 3) % 8];
        *sums.entry(format!("k{}", i % 17)).or_insert(0.0) += product;
        write!(log.text, "{product:?};").unwrap();
        log.values.push_front(product.sin());
    }
    y[0] = sums["k0"] * sums["k16"];
    y[1] = sums.values().map(|v| v * v).sum();
    y[2] = log.values[5] * "1.5".parse::<f64>().unwrap();
    y[3] = x[0] * log.text.clone().matches(';').count() as f64;
}
