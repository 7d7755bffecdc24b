"""Proofs, failures and questions, on small programs whose answers can be seen by eye."""

import pytest

from gradalog.engine import DatalogError, evaluate
from gradalog.engine.evaluation import counting_rules
from gradalog.engine.language.phrases import Phrases
from gradalog.engine.provenance.matching import solutions
from gradalog.engine.provenance.model import Fact, Model
from gradalog.engine.provenance.profile import profile_rules
from gradalog.engine.provenance.proofs import Prover, failures, obstacle
from gradalog.engine.questions import read_question

GRAPH = """\
.decl edge(From: symbol, To: symbol) .decl closed(Node: symbol) .decl start(Node: symbol)
.decl reached(Node: symbol) .decl lost(Node: symbol) .decl exits(Node: symbol, Count: number)
reached(Node) :- start(Node).
reached(To) :- reached(From), edge(From, To), !closed(To).
lost(Node) :- edge(Node, _), !reached(Node).
exits(Node, Count) :- reached(Node), Count = count : edge(Node, _), Count > 1.
start("a").
"""
EDGES = [tuple(pair) for pair in ["ab", "bc", "cd", "de", "ad", "eb", "ex", "xy", "pq", "qp"]]


@pytest.fixture
def model_of(load):
    def model_of(text, **facts):
        program = load(text)
        return Model(program, facts, evaluate(program, facts, outputs=program.declarations))

    return model_of


@pytest.fixture
def graph(model_of):
    return model_of(GRAPH, edge=EDGES, closed=[("x",)])


def leaves(proof):
    return [leaf for each in proof.premises for leaf in leaves(each)] or [proof.fact.row]


def test_the_proof_takes_the_shortest_way_through_a_cycle(graph):
    proof = Prover(graph).prove(Fact("reached", ("e",)))
    assert leaves(proof) == [("a",), ("a", "d"), ("d", "e")]
    assert proof.size == 6


def test_smallest_counts_rows_and_not_levels(model_of):
    text = """.decl f(X: number) .decl deep(X: number) .decl goal() f(1). f(2). f(3). f(4).
        goal() :- f(1), f(2), f(3), f(4).  goal() :- deep(2).
        deep(1) :- f(1).  deep(2) :- deep(1)."""
    assert Prover(model_of(text)).prove(Fact("goal", ())).size == 4


def test_with_too_many_instances_there_is_still_a_sound_proof(model_of, monkeypatch):
    monkeypatch.setattr("gradalog.engine.provenance.proofs.MOST_INSTANCES", 10)
    edges = [("a", "z"), *((one, other) for one in "bcdefz" for other in "bcdef")]
    prover = Prover(model_of(GRAPH, edge=edges))
    (start,), *path = leaves(prover.prove(Fact("reached", ("b",))))
    assert not prover.is_exact
    assert set(path) <= set(edges)
    assert [one for one, _ in path] == [start, *(other for _, other in path[:-1])]
    assert (start, path[-1][1]) == ("a", "b")


def test_a_pattern_is_proved_by_its_easiest_row(graph):
    assert Prover(graph).prove(Fact("reached", (None,))).fact.row == ("a",)


def test_a_cycle_does_not_prove_itself(graph):
    assert Prover(graph).prove(Fact("reached", ("p",))) is None


def test_a_given_row_needs_no_rule(model_of):
    proof = Prover(model_of(GRAPH, edge=EDGES, reached=[("p",)])).prove(Fact("reached", ("q",)))
    assert leaves(proof) == [("p",), ("p", "q")]


@pytest.mark.parametrize(
    "rule",
    [
        "out(X / Y, X % Y) :- n(X), n(Y).",
        "out(X * Y, min(X, -Y)) :- n(X), n(Y), X != Y.",
        "out(X, Y) :- n(X), n(X + 1), Y = X - 2.",
        "out(X, X) :- n(X), !n(X * 2).",
        "out(X, S) :- n(X), S = sum Y : { n(Y), Y < X }.",
        "out(X, M) :- n(X), M = max Y : { n(Y), Y < X }.",
        "out(C, 0) :- C = count : { pair(_, _) }.",
        "out(X, Y) :- pair(X, X), (pair(X, Y) ; Y = 7).",
        "out(0, 0). out(X + 1, Y - X) :- out(X, Y), X < 9.",
    ],
)
def test_proofs_and_the_engine_agree_on_every_row(model_of, rule):
    schema = ".decl n(X: number) .decl pair(X: number, Y: number) .decl out(X: number, Y: number)"
    numbers = [-7, -2, -1, 0, 1, 2, 3, 2**31 - 1]
    model = model_of(schema + rule, n=[(n,) for n in numbers], pair=[(1, 1), (1, 2), (3, 2)])
    prover, rows = Prover(model), model.rows("out")
    assert rows
    assert [prover.prove(Fact("out", row)).fact.row for row in rows] == rows
    for row in {(x, y) for x in numbers for y in numbers} - set(rows):
        assert all(outcome.failed for _, outcome in prover.attempts(Fact("out", row)))


def stops(model, relation, *row):
    found = failures(Prover(model), Fact(relation, row))
    return [Phrases().condition(each.condition, each.bindings) for each in found]


def test_each_rule_names_its_first_failing_condition(graph):
    assert stops(graph, "reached", "x") == ['start("x")', '!closed("x")']
    assert stops(graph, "reached", "y") == ['start("y")', 'reached("x")']
    assert stops(graph, "reached", "nowhere") == ['start("nowhere")', 'edge(From, "nowhere")']
    assert stops(graph, "exits", "b", None) == ["1 > 1"]
    assert stops(graph, "edge", "b", "a") == []


def test_the_obstacle_behind_a_negation(graph):
    (failure,) = obstacle(Prover(graph), Fact("reached", ("x",)))
    assert failure.forbidden == Fact("closed", ("x",))
    assert obstacle(Prover(graph), Fact("reached", ("p",))) == []


def answers(model, text):
    question = read_question(model.program, text)
    found = [each for body in question.alternatives for each in solutions(model, body)]
    return {tuple(each[name] for name in question.variables) for each in found}


def test_questions(graph):
    assert answers(graph, "lost") == {("p",), ("q",), ("x",)}
    assert answers(graph, "edge(A, B), edge(B, A), A < B.") == {("p", "q")}
    assert answers(graph, "closed(N) ; exits(N, _)") == {("x",), ("a",), ("e",)}
    assert answers(graph, "N = count : reached(_)") == {(5,)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lots", "did you mean `lost`"),
        ("lost(N), egde(N, _)", "column 10: .*did you mean `edge`"),
        ("edge(A)", "has 2 column"),
        ("lost(N", "ends too soon"),
        ("", "ends too soon"),
        ("!lost(N)", "`N` is unbound"),
        ('lost(N). start("z")', "one rule"),
    ],
)
def test_a_bad_question(load, text, message):
    with pytest.raises(DatalogError, match=message):
        read_question(load(GRAPH), text)


def test_only_recursions_that_compute_can_run_away(load):
    text = """.decl a(X: number) .decl b(X: number) .decl c(X: number) .decl d(X: number)
        a(X + 1) :- b(X).  b(X) :- a(X).  c(X + 1) :- a(X).  d(Y) :- d(X), Y = X * 2."""
    assert [rule.head.relation for rule in counting_rules(load(text))] == ["a", "d"]


def test_the_profile_counts_the_rows_of_a_wasteful_join(model_of):
    text = """.decl e(X: number, Y: number) .decl good(X: number) .decl bad(X: number)
        good(X) :- e(X, _).
        bad(X) :- e(X, Hub), e(Y, Hub), e(Y, X)."""
    model = model_of(text, e=[(n, 0) for n in range(40)])
    stored = {cost.relation: cost.stored for cost in profile_rules(model, ["e", "good", "bad"])}
    assert 40 <= stored["good"] < 200
    assert stored["bad"] >= 40 * 40


def test_one_new_cycle_is_reported_in_the_file_that_closes_it(tmp_path, complaint):
    (tmp_path / "base.dl").write_text(".decl a() .decl b() .decl c() a() :- !b().")
    (line,) = complaint('#include "base.dl"\nb() :- c(). c() :- !a().').splitlines()
    assert line.startswith("rules.dl:2:")
