// Each function loses a derivative on the way through text. Each marked line must be refused.
use std::cell::OnceCell;
use std::fmt::{self, Write};

fn shown(x: f64) -> f64 {
    x.to_string().parse::<f32>().unwrap() as f64 // refuse: text
}

fn written(x: f64) -> f64 {
    let mut text = String::new();
    write!(text, "{:?}", [Box::new(x)]).unwrap();
    text[1..text.len() - 1].parse().unwrap() // refuse: text
}

fn through_a_file(x: f64) -> f64 {
    std::fs::write("kept", format!("{x}")).unwrap();
    std::fs::read_to_string("kept").unwrap().parse().unwrap() // refuse: text
}

fn digit_by_digit(x: f64) -> f64 {
    let digits: Vec<char> = format!("{x:.9}").chars().collect();
    digits.iter().rev().fold(0.0, |sum, &c| 0.1 * sum + (c as u32 - 48) as f64) // refuse: text
}

struct Square(f64, OnceCell<f64>);

impl Square {
    fn area(&self) -> f64 {
        *self.1.get_or_init(|| self.0 * self.0)
    }
}

impl fmt::Display for Square {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.area())
    }
}

fn kept_by_a_formatter(x: f64) -> f64 {
    let square = Square(x, OnceCell::new());
    println!("{square}"); // refuse: may store a float
    square.area()
}

#[allow(improper_ctypes)]
extern "C" {
    fn __enzyme_fwddiff(function: fn(f64) -> f64, ...) -> f64;
}

#[no_mangle]
pub unsafe extern "C" fn slopes(x: f64) -> f64 {
    __enzyme_fwddiff(shown, x, 1.0)
        + __enzyme_fwddiff(written, x, 1.0)
        + __enzyme_fwddiff(through_a_file, x, 1.0)
        + __enzyme_fwddiff(digit_by_digit, x, 1.0)
        + __enzyme_fwddiff(kept_by_a_formatter, x, 1.0)
}
