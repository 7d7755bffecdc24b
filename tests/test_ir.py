"""Reading and writing IR, and the layout of types."""

from pathlib import Path

import pytest
from llvmlite import binding
from running import plain_cc

from gradalog.extract.frontends.inputs import open_program
from gradalog.ir.code import function_text
from gradalog.ir.debug_info import strip_debug_info
from gradalog.ir.flow import Flow
from gradalog.ir.formula import FormulaError, Number, Operation, Variable, parse_formula
from gradalog.ir.layout import Layout
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module
from gradalog.ir.parser import parse_type, parse_value
from gradalog.ir.values import spell, symbol

KERNELS = Path(__file__).parent / "programs" / "kernels"
X86_64 = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"

RARE = r"""
%pair = type { i8, <2 x double> }
@"a table" = constant [2 x ptr] [ptr @f, ptr getelementptr (i8, ptr @cell, i64 4)]
@cell = thread_local global i64 0
declare i32 @print(ptr, ...)
define fastcc %pair @f(ptr noalias byval(%pair) align 16 %p, <2 x double> %v, i32 %"é n") {
entry:
  %slots = alloca x86_fp80, i32 %"é n", align 16
  store volatile x86_fp80 0xK3FFF8000000000000000, ptr %slots
  %seen = load atomic i64, ptr @cell acquire, align 8
  %old = atomicrmw fadd ptr %p, double 1.0 seq_cst
  %swap = cmpxchg weak ptr @cell, i64 %seen, i64 1 acq_rel monotonic
  fence release
  %turned = shufflevector <2 x double> %v, <2 x double> splat (double 2.0), <2 x i32> <i32 1, i32 2>
  %less = fcmp nnan olt <2 x double> %v, zeroinitializer
  %chosen = select <2 x i1> %less, <2 x double> %v, <2 x double> %turned
  %frozen = freeze <2 x double> %chosen
  %count = tail call i32 (ptr, ...) @print(ptr nonnull @"a table", double 0x7FF8000000000000)
  call void asm sideeffect "nop; # }", "~{memory}"()
  switch i32 %count, label %done [ i32 1, label %never
                                   i32 -2, label %done ]
never:
  unreachable
done:
  %result = insertvalue %pair { i8 1, <2 x double> poison }, <2 x double> %frozen, 1
  ret %pair %result
}
"""


def assert_round_trip(text):
    """LLVM reads the same module from what our parser and printer make of each function."""
    text = str(open_program(Native(text))).replace("tail call", "call")  # The parser drops `tail`.
    parsed, printed = Module(text), Module(text)
    defined = list(filter(parsed.has_body, parsed.functions))
    for name in defined:
        printed.set_text(name, function_text(parsed.function(name)))
    assert defined
    assert str(Native(str(printed))) == str(Native(str(Module(text))))


def test_rare_instructions_round_trip():
    assert_round_trip(RARE)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize(
    "name", ["structs_by_value", "vector_extensions", "switch_fallthrough", "complex_functions"]
)
def test_compiled_c_round_trips(tmp_path, name, level):
    plain_cc(level, "-g0", "-S", "-emit-llvm", KERNELS / f"{name}.c", "-o", tmp_path / "out.ll")
    assert_round_trip((tmp_path / "out.ll").read_text())


@pytest.mark.parametrize("name", ["plain", "with space", 'quote"', "back\\slash", "größe", "1st"])
def test_names_round_trip_through_llvm(name):
    text = f"declare void @{spell(name)}()"
    assert [each.name for each in binding.parse_assembly(text).functions] == [name]
    assert [symbol(each) for each in Module(str(Native(text))).functions] == [name]


@pytest.mark.parametrize(
    "text",
    [
        *["i1", "i24", "i64", "i128", "half", "float", "x86_fp80", "fp128", "ptr", "{}"],
        *["<3 x float>", "<4 x double>", "<8 x i1>", "[3 x x86_fp80]", "[0 x double]"],
        *["{ i8, double, i16 }", "<{ i8, double, i16 }>", "{ float, [2 x { i8, <2 x i64> }] }"],
    ],
)
def test_layout_agrees_with_llvm(text):
    module = binding.parse_assembly(f"@g = external global {text}")
    theirs, data = (
        module.get_global_variable("g").global_value_type,
        binding.create_target_data(X86_64),
    )
    layout, ours = Layout(X86_64, {}), parse_type(text)
    assert str(ours) == text
    assert layout.size(ours) == data.get_abi_size(theirs)
    assert layout.alignment(ours) == data.get_abi_alignment(theirs)
    if text.endswith(("}", "}>")):
        offsets = [data.get_element_offset(theirs, i) for i in range(len(ours.fields))]
        assert [offset for offset, _ in layout.members(ours)] == offsets


def test_leaves_and_displacements_look_through_named_types():
    layout = Layout(X86_64, {"inner": "{ i8, double }"})
    outer = parse_type("{ float, [2 x %inner] }")
    assert [leaf.offset for leaf in layout.leaves(outer)] == [0, 8, 16, 24, 32]
    indices = [parse_value(each) for each in ("i64 2", "i32 1", "i64 %i", "i32 1")]
    assert layout.displacement(outer, indices) == (2 * 40 + 8 + 8, [16])


@pytest.mark.parametrize("description", ["E-i64:64", "e-p:32:32"])
def test_other_targets_are_not_supported(description):
    assert not Layout(description, {}).supported


def test_loops_and_dominators():
    text = """define void @f(i1 %c) {
    entry: br label %outer
    outer: br label %inner
    inner: br i1 %c, label %inner, label %latch
    latch: br i1 %c, label %outer, label %exit
    exit: ret void
    }"""
    flow = Flow(Module(str(Native(text))).function("f"))
    assert {loop.header: set(loop.blocks) for loop in flow.loops} == {
        "outer": {"outer", "inner", "latch"},
        "inner": {"inner"},
    }
    assert flow.dominators() == {
        "outer": "entry",
        "inner": "outer",
        "latch": "inner",
        "exit": "latch",
    }


def test_formulas_bind_as_in_c():
    product = Operation("*", (Number(2), Variable("y", 0)))
    difference = Operation("-", (Variable("x", 1), product))
    assert parse_formula("x1 - 2 * y - 1") == Operation("-", (difference, Number(1)))


@pytest.mark.parametrize("text", ["", "x0 +", "x0 ** 2", "t", "sin(x0"])
def test_a_malformed_formula_is_an_error(text):
    with pytest.raises(FormulaError):
        parse_formula(text)


def test_a_string_that_looks_like_metadata_keeps_no_debug_info():
    text = """@text = constant [2 x i8] c"!1"
!0 = distinct !DISubprogram(name: "f")
!1 = !DILocation(line: 1, scope: !0)
"""
    strip_debug_info(module := Module(text))
    assert "!DI" not in str(module) and 'c"!1"' in str(module)
