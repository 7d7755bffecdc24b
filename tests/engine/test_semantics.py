"""What rules mean. Every test runs on both engines."""

import itertools

import pytest

from gradalog.engine import escape_symbol, evaluate, unescape_symbol

LOWEST, HIGHEST = -(2**31), 2**31 - 1
SCHEMA = """
.decl n(X: number)
.decl e(X: number, Y: number)
.decl none(X: number)
n(1). n(2). n(3). n(4).
e(1, 2). e(1, 3). e(2, 3). e(3, 3).
"""


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("out(X) :- n(X), !e(X, _).", [4]),
        ("out(X) :- n(X), !e(_, X), !e(X, X).", [1, 4]),
        ("out(X) :- n(X), !e(X, X + 1).", [3, 4]),
        ("out(X) :- n(X), !none(_), e(_, _).", [1, 2, 3, 4]),
        ("out(X) :- n(X), !e(_, _).", []),
        ("out(X) :- e(X, X).", [3]),
        ("out(x) :- n(x), (x = 1; x > 2, !e(x, _)).", [1, 4]),
        ("out(X) :- n(X), !(X < 2; e(X, X)).", [2, 4]),
        ("out(X) :- n(X), X < 2, true; n(X), false.", [1]),
        ("out(X), out(-X) :- e(X, 2).", [-1, 1]),
        ("out(Z) :- Z = Y * 2, X + 1 = Y, e(X, 2).", [4]),
        ("out(X) :- X = Y, Y = 7.", [7]),
        ("out(X) :- X = 1, X = 2.", []),
        ("out(X) :- n(X), X = X * X.", [1]),
        ("out(X) :- e(X + 1, 3), n(X).", [1, 2]),
        ("out(X) :- e(X, X + 1).", [1, 2]),
        ("out(X) :- n(X), n(Y), X = Y + 2.", [3, 4]),
        ("out(X) :- n(X), X * 0 = 0, 0 < X, X < 2000000000.", [1, 2, 3, 4]),
        ("out(1 + 2 * 3 - -4). out(-(1 - 3) * 2). out(0x10). out(0b11).", [3, 4, 11, 16]),
        ("out(10 - 3 - 2). out(100 / 5 / 2).", [5, 10]),
        ("out(0). out(X + 2) :- out(X), X < 5.", [0, 2, 4, 6]),
        ("out(6 / (X - 1)) :- n(X).", [2, 3, 6]),
        ("out(X) :- n(X), !none(6 % (X - 1)).", [2, 3, 4]),
        ("out(max(X, 2, 3)) :- n(X).", [3, 4]),
        ("out(X) :- n(X), n(Y), e(X, Z), e(Y, Z), Y < X.", [2, 3]),
        ("out(N) :- N = count : { e(_, _) }.", [4]),
        ("out(N) :- N = count : none(_).", [0]),
        ("out(N) :- N = sum Y : e(_, Y).", [11]),
        ("out(N) :- N = sum -Y * 2 : { e(_, Y), Y > 2 }.", [-18]),
        ("out(N) :- N = sum Y : none(Y).", [0]),
        ("out(N) :- N = min Y : none(Y).", []),
        ("out(N + 1) :- N = max Y : none(Y).", []),
        ("out(N) :- N = min (Y + 1) : n(Y).", [2]),
        ("out(X * 10 + N) :- n(X), N = count : { e(X, _) }.", [12, 21, 31, 40]),
        ("out(X * 10 + M) :- M = min Y : { e(X, Y) }, n(X).", [12, 23, 33]),
        ("out(X) :- n(X), 1 = count : { e(X, _) }.", [2, 3]),
        ("out(X) :- n(X), count : { e(_, X) } > 1.", [3]),
        ("out(X) :- n(X), X = max Y : { e(_, Y) }.", [3]),
        ("out(X) :- n(X), X = count : { e(_, X) }.", [3]),
        ("out(X) :- X = max Y : { e(X, Y) }, n(X).", [3]),
        ("out(M) :- n(X), M = min Y : { n(Y), Y > X }.", [2, 3, 4]),
        ("out(N) :- N = count : { n(X), !e(X, 3) }.", [1]),
        ("out(N) :- N = min X : { n(X), !e(X, _) }.", [4]),
        ("out(N) :- N = count : { e(X, Y), n(X), n(Y) }.", [4]),
        ("out(N) :- N = count : { e(X, Y), n(X) }.", [4]),
        ("out(N) :- N = sum X : { e(X, Y), n(X) }.", [7]),
        ("out(N) :- N = sum Z : { n(Y), Z = 6 / (Y - 1) }.", [11]),
        ("out(A - B) :- A = max X : n(X), B = min X : n(X).", [3]),
        ("out(B) :- A = min X : n(X), B = count : e(A, _).", [2]),
        ("out(1). out(N) :- out(X), N = sum Y : e(X, Y).", [0, 1, 5]),
        ("out(1). out(N) :- out(X), N = min Y : e(X, Y).", [1, 2, 3]),
        ("out(1). out(Y) :- out(X), e(X, Y), out(_), n(Y).", [1, 2, 3]),
    ],
)
def test_rule(derive, rules, expected):
    assert derive(f"{SCHEMA} .decl out(X: number) {rules}") == [(value,) for value in expected]


def test_recursion_through_a_long_body(derive):
    rules = """
    .decl next(X: number, Y: number)
    .decl owner(X: number, F: symbol)
    .decl out(F: symbol, X: number)
    out("f", 0).
    out(F, Y) :- out(F, X), next(X, Y), owner(Y, F).
    """
    steps = [(index, index + 1) for index in range(3000)]
    owners = [(index, "f" if index < 2000 else "g") for index in range(3000)]
    assert derive(rules, next=steps, owner=owners) == [("f", index) for index in range(2000)]


def wrap(value):
    return (value - LOWEST) % 2**32 + LOWEST


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize(
    ("expression", "reference"),
    [
        ("A + B", lambda a, b: a + b),
        ("A - B", lambda a, b: a - b),
        ("A * B", lambda a, b: a * b),
        ("-A", lambda a, b: -a),
        ("A / B", lambda a, b: quotient(a, b) if b else None),
        ("A % B", lambda a, b: a - b * quotient(a, b) if b else None),
        ("min(A, B)", min),
        ("max(A, B)", max),
        ("max(A, -2147483648)", lambda a, b: a),
    ],
)
def test_arithmetic_is_32_bit(derive, expression, reference):
    values = [LOWEST, LOWEST + 1, -7, -2, 0, 1, 2, 7, HIGHEST]
    rules = f"""
    .decl n(X: number)
    .decl out(A: number, B: number, C: number)
    out(A, B, {expression}) :- n(A), n(B).
    """
    results = [(a, b, reference(a, b)) for a, b in itertools.product(values, repeat=2)]
    expected = [(a, b, wrap(c)) for a, b, c in results if c is not None]
    assert derive(rules, n=[(value,) for value in values]) == expected


def test_nullary_relations(load, engine):
    program = load("""
    .decl on() .decl off() .decl yes() .decl no()
    .input on, off
    .output yes, no
    yes() :- on(), !off().
    no() :- off(); !on().
    """)
    assert evaluate(program, {"on": [()]}, engine) == {"yes": [()], "no": []}
    assert evaluate(program, {"off": [()]}, engine) == {"yes": [], "no": [()]}


def test_symbols_compare_by_their_text(derive):
    rules = '.decl s(X: symbol) .decl out(X: symbol) s("é"). out(X) :- s(X), X > "b".'
    assert derive(rules, s=[("z",), ("B",), ("10",), ("ba",)]) == [("ba",), ("z",), ("é",)]


def test_subtypes_unions_and_casts(derive):
    rules = """
    .type value <: symbol
    .type argument <: value
    .type block <: symbol
    .type place = value | block
    .type spot = place
    .decl a(A: argument) .decl b(B: block) .decl p(P: spot) .decl out(B: block)
    p(P) :- a(P); b(P).
    out(as(P, block)) :- p(P), !b(P).
    out(P) :- p(P), b(P).
    """
    assert derive(rules, a=[("x",)], b=[("entry",)]) == [("entry",), ("x",)]


def test_any_text_survives_escaped(derive):
    texts = [
        "",
        " ",
        "a\tb",
        "a\nb\r",
        "\\n",
        '"q"',
        "`",
        "`09",
        "ünï 🙂",
        "\0",
        "\udc80",
        "\ufeff",
    ]
    texts += ["()", "[a, b]", "$1$", "V0", " pad ", "\u2028", "1", "a//b"]
    rules = ".decl s(X: symbol) .decl out(X: symbol) out(X) :- s(X)."
    rows = derive(rules, s=[(escape_symbol(text),) for text in texts])
    assert sorted(unescape_symbol(symbol) for (symbol,) in rows) == sorted(texts)


def test_literals_denote_escaped_symbols(derive):
    rules = r"""
    .decl s(X: symbol) .decl out(X: symbol)
    out(X) :- s(X), (X = "a\"b\\c\t"; X = "x0^2 // #é /* $0$"; X = "`").
    out("").
    """
    rows = [(escape_symbol(text),) for text in ["", 'a"b\\c\t', "x0^2 // #é /* $0$"]]
    assert derive(rules, s=[*rows, ("other",)]) == [("",), *rows]


def test_only_the_rules_for_the_outputs_run(load, engine):
    program = load("""
    .decl endless(X: number) .decl small(X: number) .decl empty(X: symbol)
    .output endless
    endless(0). endless(X + 1) :- endless(X).
    small(1).
    """)
    result = evaluate(program, {"small": iter([(2,), (1,), (2,)])}, engine, ["small", "empty"])
    assert result == {"small": [(1,), (2,)], "empty": []}
    assert evaluate(program, {}, engine, []) == {}
