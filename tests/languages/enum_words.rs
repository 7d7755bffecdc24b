// `Flag` makes LLVM move the other variants' doubles and pointers as a byte and seven more.
#[derive(Clone)]
enum Value {
    Number(f64),
    Flag(bool),
    List(Vec<f64>),
}

#[no_mangle]
pub extern "C" fn kernel(x: &[f64; 8], y: &mut [f64; 4]) {
    let mut stack = vec![Value::Number(x[0])];
    for step in 0..std::hint::black_box(24) {
        let value = match (step % 4, &stack[step / 2]) {
            (0, Value::Number(v)) => Value::Number((v * x[step % 8]).sin()),
            (1, Value::Number(v)) => Value::List(vec![*v, x[step % 8]]),
            (2, Value::Number(v)) => Value::Flag(*v > 5.0),
            (_, Value::Flag(flag)) => Value::Number(if *flag { 1.0 } else { x[step % 8] }),
            (_, other) => other.clone(),
        };
        stack.push(value);
    }
    y.fill(0.0);
    for (index, value) in stack.iter().enumerate() {
        y[index % 4] += match value {
            Value::Number(v) => *v,
            Value::List(list) => list[0] * list[1],
            Value::Flag(_) => 0.0,
        };
    }
}
