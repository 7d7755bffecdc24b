//! Fits two rate constants to measurements, by gradient descent.

use kinetics::{first_order, saturating, Chain};

#[derive(Clone, Copy)]
struct Rates {
    decay: f64,
    enzyme: f64,
}
gradalog::parameters!(Rates { decay, enzyme });

fn product(rates: &Rates, time: f64) -> f64 {
    let chain = Chain(vec![first_order(rates.decay), saturating(rates.enzyme, 0.5)]);
    chain.product(time).unwrap()
}

fn misfit(rates: &Rates, measured: &[(f64, f64)]) -> f64 {
    measured.iter().map(|&(time, amount)| (product(rates, time) - amount).powi(2)).sum()
}

fn main() {
    let truth = Rates { decay: 2.0, enzyme: 0.6 };
    let measured = [0.3, 0.6, 1.0, 2.0, 4.0].map(|time| (time, product(&truth, time)));

    let mut rates = Rates { decay: 1.5, enzyme: 0.5 };
    for _ in 0..5000 {
        let slopes = gradalog::grad(|rates| misfit(rates, &measured), &rates);
        rates.decay -= 10.0 * slopes.decay;
        rates.enzyme -= 0.5 * slopes.enzyme;
    }
    println!("decay {:.4}, enzyme {:.4}", rates.decay, rates.enzyme);
}

#[test]
fn the_slope_agrees_with_a_difference() {
    let at = |time| product(&Rates { decay: 2.0, enzyme: 0.6 }, time);
    let (_, slope) = gradalog::derivative(at, 1.0);
    assert!((slope - (at(1.0 + 1e-6) - at(1.0 - 1e-6)) / 2e-6).abs() < 1e-8);
}
