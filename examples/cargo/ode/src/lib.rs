//! A solver that knows nothing of derivatives.

pub trait System {
    fn rates(&self, state: &[f64]) -> Vec<f64>;
}

pub fn advanced(state: &[f64], rates: &[f64], time: f64) -> Vec<f64> {
    state.iter().zip(rates).map(|(x, rate)| x + time * rate).collect()
}

/// The midpoint rule.
pub fn solve<S: System>(system: &S, mut state: Vec<f64>, time: f64, steps: usize) -> Vec<f64> {
    let step = time / steps as f64;
    for _ in 0..steps {
        let middle = advanced(&state, &system.rates(&state), step / 2.0);
        state = advanced(&state, &system.rates(&middle), step);
    }
    state
}
