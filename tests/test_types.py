"""Type results: the rules' verdicts, the Python view and `gradalog types`."""

import json
import sys

import pytest
from analysing import built_in_rules, extract
from running import run, write

from gradalog import InputError, TypeOptions, TypeResults
from gradalog.engine import evaluate, souffle_path
from gradalog.ir.module import Module
from gradalog.workbench.types.results import report_facts
from gradalog.workbench.types.trees import MAX_FIELDS, Trees

SOURCE = """
struct node { double weight; int count; struct node *next; };
struct table { int n; double cells[100]; float *scale; struct node *unused; };
__attribute__((noinline)) double scaled(const double *x, int k) { return x[k] * k; }
static double twice(double x) { return 2 * x; }
double f(struct node *list, struct table *t, double **rows, long idle, int c) {
  double sum = 0;
  for (struct node *p = list; p; p = p->next) sum += p->weight * p->count;
  for (int i = 0; i < t->n; i++) sum += t->cells[i] * t->scale[i];
  return twice(sum) + scaled(rows[0], c ? 2 : 5) + scaled(rows[1], 7);
}
"""

REGISTERS = """
define double @f(double %x, float %y, ptr %p, i32 %n, i64 %idle, i1 %c) {
entry:
  %bits = bitcast double %x to i64
  %low = bitcast float %y to i32
  %wide = zext i32 %low to i64
  %count = mul i32 %n, 3
  %long = zext i32 %count to i64
  %high = shl i64 %long, 32
  %packed = or disjoint i64 %wide, %high
  %address = ptrtoint ptr %p to i64
  %rest = urem i64 %address, 16
  %square = fmul double %x, %x
  %hashed = bitcast double %square to i64
  %hash = mul i64 %hashed, 31
  %nothing = select i1 %c, i64 0, i64 undef
  %pair = insertvalue { double, float } poison, double %x, 0
  %lanes = insertelement <2 x double> <double 0.0, double 1.0>, double %x, i32 1
  %first = load float, ptr %p
  %zeros = alloca i64
  store i64 0, ptr %zeros
  %reused = alloca i64
  store double %x, ptr %reused
  %spare = alloca i64
  store ptr %spare, ptr %reused
  %either = alloca i64
  store ptr %p, ptr %either
  store i64 %rest, ptr %either
  ret double %x
}
"""

NUMBERS = """
define i32 @down(i32 %depth) {
entry:
  %less = sub i32 %depth, 1
  %inner = call i32 @down(i32 %less)
  ret i32 %inner
}
define double @f(i1 %c, i1 %d, i32 %n) {
entry:
  %a = select i1 %c, i32 2, i32 -5
  %b = select i1 %d, i32 10, i32 100
  %sum = add i32 %a, %b
  %square = mul i32 %a, %a
  %open = select i1 %c, i32 1, i32 %n
  %tainted = add i32 %open, 1
  %unsigned = zext i32 %a to i64
  %signed = sext i32 %a to i64
  %mask = sext i1 %c to i32
  %huge = shl i32 %b, 26
  %after = add i32 %huge, 1
  %byte = trunc i32 %b to i8
  %wraps = add i8 %byte, 100
  %deep = call i32 @down(i32 3)
  br label %short
short:
  %i = phi i32 [ 0, %entry ], [ %i.next, %short ]
  %doubled = phi i32 [ 1, %entry ], [ %doubled.next, %short ]
  %doubled.next = mul i32 %doubled, 2
  %i.next = add i32 %i, 1
  %more = icmp slt i32 %i.next, ROUNDS
  br i1 %more, label %short, label %done
done:
  ret double 0.0
}
"""


def types_of(text, **options):
    return TypeResults(extract(text), built_in_rules(), TypeOptions(**options))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(tmp_path_factory.mktemp("types") / "f.c", SOURCE)


@pytest.fixture(scope="module")
def program(source):
    return TypeResults.from_files(source, "f")


@pytest.fixture(scope="module")
def registers():
    return types_of(REGISTERS)


@pytest.mark.parametrize(
    ("name", "tree"),
    [
        ("bits", "{0: double}"),
        ("wide", "{0: float, 4: anything}"),
        ("packed", "{0: float, 4: integer}"),
        ("long", "{0: integer}"),
        ("n", "{0: integer}"),
        ("idle", "{0: unknown}"),
        ("nothing", "{0: anything}"),
        ("hashed", "{0: conflict(double|integer)}"),
        ("address", "{0: conflict(integer|pointer) -> {0: float}}"),
        ("<2 x double> <double 0.000000e+00, double 1.000000e+00>", "{0: anything, 8: double}"),
        ("zeros", "{0: pointer -> {0+1k: anything}}"),
        ("reused", "{0: pointer -> {0: conflict(double|pointer) -> {0+1k: anything}}}"),
        ("either", "{0: pointer -> {0: conflict(integer|pointer) -> {0: float}}}"),
    ],
)
def test_trees(registers, name, tree):
    assert str(registers.value(name).tree) == tree


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("bits", (True, True, False, "double", None)),
        ("packed", (True, False, False, "float", None)),
        ("pair", (True, True, False, None, None)),
        ("lanes", (True, True, False, "double", None)),
        ("hashed", (True, False, False, None, None)),
        ("nothing", (False, False, False, None, None)),
        ("p", (False, False, True, None, "float")),
    ],
)
def test_questions_about_a_register(registers, name, answers):
    v = registers.value(name)
    assert (v.any_float, v.all_float, v.any_pointer, v.adding_type, v.first_pointee) == answers


def test_the_type_of_some_bytes(registers):
    packed = registers.value("packed")
    assert [packed.byte_type(0, 4), packed.byte_type(4), packed.byte_type()] == [
        "float",
        "integer",
        "conflict",
    ]
    assert registers.value("wide").byte_type() == "float"
    with pytest.raises(InputError, match="has 8 bytes"):
        packed.byte_type(6, 4)


def test_pointer_and_integer_as_one(registers):
    same = registers.with_options(TypeOptions(pointer_int_same=True))
    assert same.value("address").byte_type() == "pointer"
    assert same.value("either").first_pointee == "pointer"
    assert same.value("hashed").byte_type() == "conflict"
    assert same.value("long").any_pointer and not registers.value("long").any_pointer


def test_anything_as_float(registers):
    lenient = registers.with_options(TypeOptions(anything_is_float=True))
    assert lenient.value("nothing").any_float and lenient.value("nothing").adding_type is None
    assert lenient.value("wide").all_float and not registers.value("wide").all_float
    assert not lenient.value("idle").any_float


def test_known_values():
    results = types_of(NUMBERS.replace("ROUNDS", "3"))
    expected = {
        "sum": {12, 102, 5, 95},
        "square": {4, 25},
        "signed": {2, -5},
        "mask": {0, -1},
        "byte": {10, 100},
        "i": {0, 1, 2},
        "i.next": {1, 2, 3},
    }
    unknown = ["n", "open", "tainted", "unsigned", "huge", "after", "wraps", "doubled"]
    expected |= dict.fromkeys([*unknown, "down:depth", "deep"])
    assert {name: results.value(name).known_values for name in expected} == expected


@pytest.mark.parametrize(("rounds", "numbers"), [(16, set(range(16))), (17, None), (10**9, None)])
def test_known_values_have_a_cap(rounds, numbers):
    assert types_of(NUMBERS.replace("ROUNDS", str(rounds))).value("i").known_values == numbers


def test_recursive_types_end(program):
    tree = program.value("list").tree
    assert "^1" in str(tree)
    assert [tree.at(0, *[16] * 100, offset) for offset in (0, 8, 12, 16)] == [
        "double",
        "integer",
        "unknown",
        "pointer",
    ]


def test_an_array_inside_a_struct(program):
    tree = program.value("t").tree
    assert [tree.at(0, at) for at in (0, 8, 800, 808)] == ["integer", "double", "double", "pointer"]
    assert tree.at(0, 808, 400) == "float"
    assert tree.at(0, 816, 16, 0) == "double"
    assert "conflict" not in program.dump()


def test_the_depth_is_limited(program):
    shallow = program.with_options(TypeOptions(depth=1))
    assert str(shallow.value("rows").tree) == "{0: pointer -> {0+8k: pointer -> ...}}"
    with pytest.raises(InputError, match="from 1 to 64"):
        TypeOptions(depth=65)


def test_a_bushy_type_is_cut_short(tmp_path):
    levels = [f"struct s{n + 1} {{ struct s{n} *a, *b, *c, *d; }};" for n in range(20)]
    text = "struct s0 { double x; };" + "".join(levels) + "int f(struct s20 *p) { return !p; }"
    results = TypeResults.from_files(
        write(tmp_path / "f.c", text), "f", options=TypeOptions(depth=64)
    )
    assert MAX_FIELDS / 4 <= str(results.value("p").tree).count(":") <= MAX_FIELDS


def test_signatures_and_calls(program):
    signature = program.signature()
    assert [each.byte_type() for each in signature.arguments] == ["pointer"] * 3 + ["integer"] * 2
    assert signature.result.adding_type == "double"
    calls = [call for call in program.calls() if call.function == "scaled"]
    assert [call.arguments[1].known_values for call in calls] == [{2, 5}, {7}]
    assert program.call(calls[1].name.partition(":")[2]) == calls[1]
    assert calls[0].arguments[0].first_pointee == "double"


def test_a_source_name_stands_for_all_clones(program):
    clones = [clone for clone, origin in program.functions.items() if origin == "scaled"]
    assert [program.value(f"{clone}:%k").known_values for clone in clones] == [{2, 5}, {7}]
    assert program.value("scaled:k").known_values == {2, 5, 7}
    assert program.signature("scaled").arguments[1] == program.value("scaled:%k")
    assert program.value("f:list") == program.value("%list")
    assert program.value("f:return") == program.signature("f").result


def test_a_source_name_stands_for_its_symbol(tmp_path):
    text = SOURCE.replace(
        "struct node {", 'double scaled(const double *, int) asm("_Z1s");struct node {'
    )
    results = TypeResults.from_files(write(tmp_path / "f.c", text), "f")
    assert results.signature("scaled").function == "_Z1s"
    assert results.value("scaled:k") == results.value("_Z1s:k")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lst", "no value `lst`; did you mean `list`"),
        ("scaled:%kk", "did you mean `%k`"),
        ("scald:k", "did you mean `scaled`"),
        ("twice:x", "inlined"),
        ("", "no value"),
    ],
)
def test_unknown_names(program, name, message):
    with pytest.raises(InputError, match=message):
        program.value(name)


def test_the_command(gradalog, source, program):
    gradalog("facts", source, "--function", "f", "-o", "snapshot").succeeded()
    assert gradalog("types", "snapshot").succeeded().out == program.dump() + "\n"
    dumped = gradalog("types", source, "--function", "f", "--json").succeeded().out
    assert json.loads(dumped) == program.to_json()
    assert "first pointee  pointer" in gradalog("types", "snapshot", "--value", "rows").out
    asked = gradalog("types", "snapshot", "--json", "--signature", "scaled").succeeded().out
    assert json.loads(asked)["signatures"][0]["arguments"][1]["known_values"] == [2, 5, 7]
    gradalog("types", "snapshot", "--call", "list").refused("no call `list`")
    gradalog("types", "snapshot", "--function", "f").refused("has its request")
    gradalog("types", "snapshot", "--depth", "0").refused("from 1 to")
    gradalog("types", source).refused("--function")


def test_importing_gradalog_loads_nothing_more():
    code = "import sys, gradalog; print([m for m in sys.modules if m.startswith('gradalog.')])"
    assert run(sys.executable, "-c", code).succeeded().out == "[]\n"


def test_derivatives_do_not_pay_for_reports():
    assert not {"register_verdict", "cell_verdict", "known_value"} & {
        *built_in_rules().program.outputs
    }


@pytest.mark.skipif(not souffle_path(), reason="Soufflé is not installed")
@pytest.mark.parametrize(
    "text", [REGISTERS, NUMBERS.replace("ROUNDS", "3")], ids=["types", "numbers"]
)
def test_both_engines_give_the_same_rows(text):
    analysis, rules = extract(text), built_in_rules().program
    facts = analysis.facts | report_facts(analysis, Module(analysis.prepared.text), [])
    wanted = [*Trees.RELATIONS, "all_float", "any_pointer", "adds_as", "known_value"]
    assert evaluate(rules, facts, "souffle", wanted) == evaluate(rules, facts, "clingo", wanted)


@pytest.mark.skipif(not souffle_path(), reason="Soufflé is not installed")
def test_both_engines_give_the_same_dump(source, program):
    assert TypeResults.from_files(source, "f", engine="souffle").dump() == program.dump()
