"""Faulty rules get an error with a place, a cause and a remedy."""

import pytest

SCHEMA = (
    ".type value <: symbol .type argument <: value .type block <: symbol .type size <: number "
    ".decl v(X: value) .decl a(X: argument) .decl b(X: block) .decl s(X: symbol) "
    ".decl n(X: number) .decl z(X: size) .decl edge(X: number, Y: number)\n"
)


@pytest.mark.parametrize(
    ("rules", "column", "message"),
    [
        ("n(X) :- egde(X, _).", 9, "`egde` is not declared; did you mean `edge`?"),
        (".output missing", 9, "`missing` is not declared"),
        (".decl n(Y: number)", 7, "`n` is already declared at rules.dl:1:"),
        (".decl block(Y: number)", 7, "names both a type and a relation"),
        (".decl r(X: number, X: number)", 20, "column `X` appears twice"),
        (".decl r(X: valeu)", 9, "unknown type `valeu`; did you mean `value`?"),
        (".type block <: symbol", 7, "type `block` is already declared"),
        (".type number <: symbol", 7, "is built in"),
        (".type t <: u .type u <: t", 7, "defined by itself"),
        (".type t = value | size", 7, "mixes symbols and numbers"),
        (".type t <: u .type u = value | block", 7, "subtype of a union"),
        ("n(X) :- edge(X).", 9, "has 2 column(s), not 1; write `edge(X, Y)`"),
        ('n("1").', 3, "has type `symbol`, but column `X` of `n` needs `number`"),
        ("s(X) :- n(X).", 3, "symbols and numbers do not mix"),
        ("n(1) :- s(X), !n(X).", 18, "symbols and numbers do not mix"),
        ("n(X + 1) :- s(X).", 3, "`+` needs `number`"),
        ("n(as(X, number)) :- s(X).", 6, "this cast needs `number`"),
        ("n(1) :- v(X), b(X).", 17, "`X` has type `value`, but column `X` of `b` needs `block`"),
        ("a(X) :- v(X).", 3, "cast it with `as(..., argument)`"),
        ("v(Y) :- s(X), Y = X.", 3, "`Y` has type `symbol`"),
        ("z(M) :- M = min X : n(X).", 3, "`M` has type `number`"),
        ("v(X) :- v(X), b(Y), X != Y.", 23, "compares `value` with `block`"),
        ("n(X).", 3, "variable `X` is unbound"),
        ("n(1) :- !n(X), n(2).", 12, "variable `X` is unbound"),
        ("n(X) :- n(X + 1).", 3, "variable `X` is unbound"),
        ("n(X) :- n(X); n(1).", 3, "variable `X` is unbound"),
        ("n(X) :- X = Y, Y = X.", 3, "variable `X` is unbound"),
        ("n(X) :- M = min Y : edge(X, Y).", 3, "variable `X` is unbound"),
        ("n(M) :- M = sum Y : edge(_, _).", 17, "variable `Y` is unbound"),
        ("n(_) :- n(1).", 3, "`_` has no value here"),
        ("n(X) :- n(X), X < _.", 19, "`_` has no value here"),
        ("n(X) :- z(X), X = min X : edge(X, _).", 23, "also used outside the aggregate"),
        ("n(N) :- N = count : { edge(X, _), z(X) }.", 31, "give the column a variable"),
        ("n(N) :- N = count : { z(X), !edge(X, _) }.", 38, "Soufflé rejects this `_`"),
        ("n(2147483648).", 3, "does not fit in 32 bits"),
        ("n(-2147483649).", 3, "does not fit in 32 bits"),
        ("n(X / 0) :- n(X).", 5, "division by zero"),
        ("n(X) :- z(X), !n(X).", 16, "negation of `n` (n -> n)"),
        ("n(N) :- N = count : z(_). z(1) :- edge(_, _). edge(X, X) :- n(X).", 21, "n -> z -> edge"),
        ("n(1) n(2).", 6, "unexpected `n`; expected `,` or `.` or `:-`"),
        ("n(1)", 4, "unexpected end of file"),
        (".decl count(X: number)", 7, "`count` is a keyword"),
        (".type t .decl r()", 9, "a type needs `<: symbol`"),
        ('s("open).', 3, "this string does not end"),
        ("/* open", 1, "this comment never ends"),
        ("n(1) § n(2).", 6, "unexpected character '§'"),
        (r's("\q").', 3, r"unknown escape `\q`"),
    ],
)
def test_error(complaint, rules, column, message):
    lines = complaint(SCHEMA + rules).splitlines()
    assert any(line.startswith(f"rules.dl:2:{column}: ") and message in line for line in lines)


@pytest.mark.parametrize(
    ("rules", "feature"),
    [
        (".comp Graph { }", "components"),
        (".type pair = [a: number, b: number]", "records"),
        (".type tree = Leaf {} | Node {a: tree}", "algebraic data types"),
        (".decl r(X: float)", "float"),
        ("n(1.5).", "floats"),
        ("n(1u).", "unsigned"),
        ('s(cat("a", "b")).', "string functors"),
        ("n(X) :- n(X), z(X). .plan 0: (2, 1)", "query plans"),
        ("#define N 3", "#define"),
        (".decl r(X: number) choice-domain X", "choice domains"),
        (".decl r(X: number) inline", "qualifiers"),
        (".input n(IO=file)", "parameters"),
        ("n(1 band 2).", "bitwise"),
        ("n(@f(1)).", "user-defined functors"),
        ("n(X) <= n(Y) :- X < Y.", "subsumption"),
        ("n(N) :- N = count : { z(1); z(2) }.", "`;` inside an aggregate"),
        ("n(N) :- N = count : { z(X), X = count : s(_) }.", "nested aggregates"),
    ],
)
def test_unsupported_feature_is_named(complaint, rules, feature):
    message = complaint(SCHEMA + rules)
    assert message.startswith("rules.dl:2:")
    assert feature in message
    assert "unsupported" in message


def test_all_errors_come_at_once_and_once_each(complaint):
    message = complaint(SCHEMA + "n(X) :- z(1); z(2).\nq(1).\n\ts(1).")
    assert [line.split(": ")[0] for line in message.splitlines()] == [
        "rules.dl:2:3",
        "rules.dl:3:1",
        "rules.dl:4:4",
    ]


@pytest.mark.parametrize(
    "rules",
    [
        "v(X) :- a(X).",
        "a(X) :- v(X), a(X).",
        "v(X) :- v(X), !b(X).",
        'a(X) :- X = "x".',
        "z(X + 1) :- n(X).",
        "z(N) :- N = count : s(_).",
        "n(A + B) :- A = count : v(X), B = count : b(X).",
        's("cat [1.5] .plan"). // .comp $',
    ],
)
def test_well_typed_rules_run(derive, rules):
    uses_all = ".decl out() out() :- v(_); a(_); s(_); n(_); z(_)."
    assert derive(SCHEMA + rules + "\n" + uses_all, n=[(1,)]) == [()]
