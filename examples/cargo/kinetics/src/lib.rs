//! Chemical reactions, which know nothing of derivatives either.

pub type Law = Box<dyn Fn(f64) -> f64>;

pub fn first_order(constant: f64) -> Law {
    Box::new(move |amount| constant * amount)
}

pub fn saturating(most: f64, half: f64) -> Law {
    Box::new(move |amount| most * amount / (half + amount))
}

/// Each reaction turns one species into the next.
pub struct Chain(pub Vec<Law>);

impl ode::System for Chain {
    fn rates(&self, amounts: &[f64]) -> Vec<f64> {
        let mut rates = vec![0.0; amounts.len()];
        for (from, law) in self.0.iter().enumerate() {
            let flow = law(amounts[from]);
            rates[from] -= flow;
            rates[from + 1] += flow;
        }
        rates
    }
}

impl Chain {
    /// How much of the first species has become the last.
    pub fn product(&self, time: f64) -> Result<f64, String> {
        if time < 0.0 {
            return Err(format!("the time {time} is negative"));
        }
        let mut amounts = vec![0.0; self.0.len() + 1];
        amounts[0] = 1.0;
        Ok(ode::solve(self, amounts, time, 50)[self.0.len()])
    }
}
