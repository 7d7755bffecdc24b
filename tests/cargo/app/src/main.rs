use gradalog::{derivative, grad, hessian, parameters, value_and_grad, vjp};
use std::alloc::{GlobalAlloc, Layout, System};

struct Own;

unsafe impl GlobalAlloc for Own {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        System.alloc(layout)
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        System.dealloc(block, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Own = Own;

#[derive(Debug, PartialEq)]
struct Model {
    name: String,
    rows: Vec<Vec<f32>>,
    bias: Option<f64>,
}
parameters!(Model { name, rows, bias });

fn model(rows: Vec<Vec<f32>>, bias: f64) -> Model {
    Model { name: "abc".into(), rows, bias: Some(bias) }
}

fn score(model: &Model) -> f64 {
    let mut products = Vec::new();
    for row in &model.rows {
        products.push(row.iter().product::<f32>() as f64);
    }
    products.iter().sum::<f64>() * model.bias.unwrap() * model.name.len() as f64
}

fn main() {
    let shape = shapes::square(3.0);
    let all = |x| parts::cubic(x) + shape.area(x) + 5.0 * parts::quantise(x);
    assert_eq!(derivative(all, 2.0), (96.0 + 36.0 + 10.0, 144.0 + 36.0 + 5.0));
    assert_eq!(parts::calls(), 1);

    let slopes = model(vec![vec![6.0, 3.0], vec![3.0]], 15.0);
    assert_eq!(value_and_grad(score, &model(vec![vec![1.0, 2.0], vec![3.0]], 1.0)), (15.0, slopes));

    assert_eq!(hessian(|x| x[0] * x[0] * x[1], &[3.0, 5.0]), [[10.0, 6.0], [6.0, 0.0]]);
    let products = |x: &[f64], y: &mut [f64]| y.copy_from_slice(&[x[0] * x[1], x[1]]);
    assert_eq!(vjp(products, &[3.0, 5.0], &[1.0, 10.0]), (vec![15.0, 5.0], vec![5.0, 13.0]));

    let third = |x: &[f64]| grad(|x: &[f64]| x[2] * x[2], x);
    assert_eq!(third(&[1.0, 2.0, 3.0]), [0.0, 0.0, 6.0]);
    assert!(std::panic::catch_unwind(|| third(&[1.0])).is_err());
    println!("all agree");
}
