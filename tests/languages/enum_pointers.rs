// The filters look only at the variant with a pointer, so LLVM moves the doubles as pointers too.
use std::hint::black_box;

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(f64),
    Code(&'a u64),
}

enum Token {
    Number(f64),
    Word(String),
}

#[inline(never)]
fn without_comments(tokens: Vec<Token>) -> Vec<Token> {
    let mut kept = vec![];
    for token in tokens {
        if !matches!(&token, Token::Word(word) if word.starts_with('#')) {
            kept.push(token);
        }
    }
    kept
}

#[inline(never)]
fn without_code<'a>(values: &[Value<'a>], code: u64) -> Vec<Value<'a>> {
    let mut kept = vec![];
    for &value in values {
        if !matches!(value, Value::Code(own) if *own == code) {
            kept.push(value);
        }
    }
    kept
}

fn of_tokens(tokens: Vec<Token>) -> f64 {
    let square = |t: &Token| if let Token::Number(v) = t { v * v } else { 1.0 };
    without_comments(tokens).iter().map(square).sum()
}

fn of_values(values: &[Value]) -> f64 {
    let square = |v: &Value| if let Value::Number(v) = v { v * v } else { 1.0 };
    without_code(values, 3).iter().map(square).sum()
}

#[no_mangle]
pub extern "C" fn kernel(x: &[f64; 8], y: &mut [f64; 4]) {
    let token = |i: usize| if i % 3 == 1 { Token::Word("#".into()) } else { Token::Number(x[i % 2]) };
    let value = |i: usize| if i % 3 == 1 { Value::Code(&3) } else { Value::Number(x[4 + i % 2]) };
    y[0] = of_tokens((0..black_box(9)).map(token).collect());
    y[1] = of_tokens(vec![Token::Number(x[2]), Token::Word("b".into()), Token::Number(x[3])]);
    y[2] = of_values(&(0..black_box(9)).map(value).collect::<Vec<_>>());
    y[3] = of_values(&[Value::Number(x[6]), Value::Code(&4), Value::Number(x[7])][..black_box(3)]);
}
