// No request names anything here.

struct Square(f64);

impl parts::Shape for Square {
    fn area(&self, scale: f64) -> f64 {
        (scale * self.0).powi(2)
    }
}

#[inline(never)]
pub fn square(side: f64) -> Box<dyn parts::Shape> {
    Box::new(Square(side))
}
