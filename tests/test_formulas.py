"""Checks every row of the formula tables against finite differences, in both modes.

The functions are read from the rules. One kernel calls them all, each on inputs of its own, so
one build serves a whole precision.
"""

import ctypes
import platform
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from numba._helperlib import c_helpers
from running import gradalog_process, plain_cc

from gradalog.engine import evaluate
from gradalog.extract.rule_set import Rules

# The result, then the arguments. r: real, c: complex, i: int, l: long, b: bool, v: void, n: NaN,
# R and I: a real and an int written through a pointer, L: long double, s: a string.
SHAPES = {
    "r:r": """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 log
        log2 log10 log1p sqrt cbrt erf erfc lgamma tgamma j0 j1 y0 y1 fabs identity floor ceil trunc
        round roundeven rint nearbyint logb fneg fpext fptrunc""",
    "r:rr": """atan2 hypot pow copysign fmax fmin fdim nextafter fmod remainder product fadd fsub
        fmul fdiv frem unless_lost""",
    "r:rrr": "fma triple_product",
    "r:rL": "nexttoward",
    "r:ir": "jn yn",
    "r:ri": "ldexp scalbn",
    "r:rl": "scalbln",
    "r:rI": "lgamma_r frexp",
    "r:rrI": "remquo",
    "r:rR": "modf",
    "v:rRR": "sincos",
    "l:r": "lround llround lrint llrint",
    "i:r": "ilogb finite isnan isinf __isnan __isinf __finite __fpclassify __signbit",
    "n:s": "nan",
    "c:c": """cexp clog csqrt csin ccos ctan csinh ccosh ctanh casin cacos catan casinh cacosh
        catanh conj cproj""",
    "c:cc": "cpow",
    "c:rrrr": "__muldc3 __divdc3",
    "r:c": "cabs carg creal cimag",
}
SHAPE = {name: shape for shape, names in SHAPES.items() for name in names.split()}
INTRINSIC_SHAPE = {
    "llvm.powi": "r:ri",
    "llvm.sincos": "rr:r",
    "llvm.modf": "rr:r",
    "llvm.frexp": "ri:r",
    "llvm.fptosi.sat": "i:r",
    "llvm.fptoui.sat": "i:r",
    "llvm.is.fpclass": "b:rk",  # k: a constant mask
}
PRECISION_OF_ALIAS = {"drem": "double", "dremf": "float", "__multc3": "quad", "__divtc3": "quad"}

INPUTS, OUTPUTS = 4, 2
"""The slots of x and y that belong to each function."""
ANYWHERE = [(0.3, 1.4, 0.8, -0.6), (0.7, -0.45, 1.3, 0.9), (-0.4, 0.6, -1.2, 0.35)]
POSITIVE = [(0.6, 1.4, 0, 0), (1.7, -0.45, 0, 0), (5.3, 0.6, 0, 0)]
WIDE = [(5.3, 1.23, 0, 0), (-3.7, 1.6, 0, 0), (2.7, -3.3, 0, 0)]
POINTS = {
    **dict.fromkeys(["log", "log2", "log10", "sqrt", "pow", "y0", "y1", "yn"], POSITIVE),
    **dict.fromkeys(["fmod", "frem", "remainder", "remquo", "modf", "frexp"], WIDE),
    **dict.fromkeys(["floor", "ceil", "trunc", "round", "lround", "lrint", "jn"], WIDE),
    **dict.fromkeys(["lgamma", "lgamma_r", "tgamma"], (*ANYWHERE[1:], WIDE[0])),
    "acosh": [(1.4, 0, 0, 0), (2.7, 0, 0, 0), (9.1, 0, 0, 0)],
}


@dataclass(frozen=True)
class Precision:
    c: str
    ir: str
    suffix: str
    wider: str
    dtype: type
    step: float
    tolerance: float


PRECISIONS = {
    "float": Precision("float", "float", "f32", "double", np.float32, 2**-6, 5e-4),
    "double": Precision("double", "double", "f64", "fp128", np.float64, 2**-12, 1e-9),
    "long": Precision("long double", "x86_fp80", "f80", "fp128", np.longdouble, 2**-14, 1e-12),
    "quad": Precision("__float128", "fp128", "f128", "", np.float64, 2**-12, 1e-9),
}
_STORED = {np.float32: "float", np.float64: "double", np.longdouble: "long double"}

_ENTRIES = """
extern int enzyme_dup, enzyme_const;
void __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
void kernel(const stored *x, stored *y, int n);
void value(stored *x, stored *y) { kernel(x, y, 3); }
void forward(stored *x, stored *dx, stored *y, stored *dy) {
  __enzyme_fwddiff((void *)kernel, enzyme_dup, x, dx, enzyme_dup, y, dy, enzyme_const, 3);
}
void reverse(stored *x, stored *dx, stored *y, stored *dy) {
  __enzyme_autodiff((void *)kernel, enzyme_dup, x, dx, enzyme_dup, y, dy, enzyme_const, 3);
}
"""


@cache
def tables():
    """Less SciPy's functions, GSL's, Eigen's and x86's, which have tests in calling/, libraries/
    and simd/."""
    names = (
        "computes named_partial operator_partial piecewise_constant precisions library_substitute"
    )
    found = evaluate(Rules().program, {}, outputs=names.split())
    apart = ("scipy.", "gsl_", "gradalog.gsl.", "<GSL", "<Eigen", "<x86", "x86.", "reciprocal")
    return {name: [x for x in rows if not x[0].startswith(apart)] for name, rows in found.items()}


def described():
    relations = ("named_partial", "operator_partial", "piecewise_constant")
    return {row[0] for relation in relations for row in tables()[relation]}


def is_intrinsic(stem):
    return stem.startswith(("llvm.", "gradalog."))


def library_functions(precision):
    """Each C function of this precision, with the mathematical function that it computes."""
    found = {stem: name for stem, name in tables()["computes"] if stem in PRECISION_OF_ALIAS}
    found = {stem: name for stem, name in found.items() if PRECISION_OF_ALIAS[stem] == precision}
    substituted = [
        (s, s + "f", s + "l") for s, _, _ in tables()["library_substitute"] if s in described()
    ]
    for row in [*tables()["precisions"], *substituted] if precision != "quad" else ():
        found[row[("double", "float", "long").index(precision)]] = row[0]
    return found


def numba_helpers(precision):
    """Numba's wrappers of libm. Those of single precision end in f."""
    return {
        stem: name
        for stem, name in tables()["computes"]
        if stem.startswith("numba_") and precision == ("float" if stem[-1] == "f" else "double")
    }


def instructions():
    found = {stem: name for stem, name in tables()["computes"] if is_intrinsic(stem)}
    return found | {row[0]: row[0] for row in tables()["operator_partial"]}


def c_call(stem, shape, index):
    """A prototype, and a block that calls the function."""
    result, letters = shape.split(":")
    types = {"r": "real", "n": "real", "c": "pair", "i": "int", "l": "long", "v": "void"}
    types |= {"R": "real *", "I": "int *", "L": "long double", "s": "const char *"}
    inputs = (f"x[{INPUTS * index + k}]" for k in range(INPUTS))
    outputs = [f"y[{OUTPUTS * index + k}]" for k in range(OUTPUTS)]
    arguments = []
    for letter in letters:
        if letter == "c":
            arguments.append(f"__builtin_complex({next(inputs)}, {next(inputs)})")
        elif letter == "R":
            arguments.append(f"&{outputs.pop()}")
        else:
            fixed = {"i": "n", "l": "n", "I": "&whole", "s": '""'}
            arguments.append(fixed.get(letter) or next(inputs))
    call, first = f"{stem}({', '.join(arguments)})", f"x[{INPUTS * index}]"
    match result:
        case "v":
            body = f"{call};"
        case "r":
            body = f"{outputs[0]} = {call};"
        case "c":
            body = f"pair w = {call}; {outputs[0]} = __real__ w; {outputs[1]} = __imag__ w;"
        case "n":
            body = f"real w = {call}; {outputs[0]} = w != w ? {first} : 0;"
        case _:
            body = f"{outputs[0]} = ({call} + 0.5f) * {first};"
    prototype = f"{types[result]} {stem}({', '.join(types[each] for each in letters)});"
    return prototype, f"  {{ int whole; {body} }}"


def c_kernel(functions, precision):
    calls = [c_call(stem, SHAPE[name], i) for i, (stem, name) in enumerate(functions.items())]
    return "\n".join(
        [
            f"typedef {_STORED[precision.dtype]} stored;",
            f"typedef {precision.c} real; typedef {precision.c} _Complex pair;",
            *(prototype for prototype, _ in calls),
            "void kernel(const stored *x, stored *y, int n) {",
            *(block for _, block in calls),
            "}\n",
        ]
    )


def numba_forwarder(stem, shape, precision):
    """Numba gives the addresses of its helpers, but no symbols to link with."""
    real, address = precision.c, c_helpers[stem.removeprefix("numba_")]
    types = [{"r": real, "i": "int", "I": "int *"}[letter] for letter in shape.split(":")[1]]
    parameters = ", ".join(f"{each} a{k}" for k, each in enumerate(types))
    arguments = ", ".join(f"a{k}" for k in range(len(types)))
    callee = f"(({real} (*)({parameters})){address:#x})"
    return f"{real} {stem}({parameters}) {{ return {callee}({arguments}); }}\n"


def ir_call(stem, shape, index, precision):
    """A declaration, and the instructions that compute and store the results."""
    real, own = precision.ir, f"%v{index}"
    results, letters = shape.split(":")
    types = {"r": real, "i": "i32", "k": "i32", "l": "i64", "b": "i1"}
    lines, declaration = [], ""
    for k in range(letters.count("r")):
        lines.append(f"{own}.p{k} = getelementptr {real}, ptr %x, i64 {INPUTS * index + k}")
        lines.append(f"{own}.x{k} = load {real}, ptr {own}.p{k}")
    operands = [{"i": "%n", "k": "264"}.get(c, f"{own}.x{k}") for k, c in enumerate(letters)]
    if stem in ("fpext", "fptrunc"):  # The cube keeps the two from cancelling.
        wide = precision.wider
        lines.append(f"{own}.w = fpext {real} {operands[0]} to {wide}")
        lines.append(f"{own}.square = fmul {wide} {own}.w, {own}.w")
        lines.append(f"{own}.cube = fmul {wide} {own}.square, {own}.w")
        lines.append(f"{own} = fptrunc {wide} {own}.cube to {real}")
    elif is_intrinsic(stem):
        result = ", ".join(types[c] for c in results)
        callee = f"{f'{{{result}}}' if results[1:] else result} @{stem}.{precision.suffix}"
        declaration = f"declare {callee}({', '.join(types[c] for c in letters)})"
        typed = (f"{types[c]} {each}" for c, each in zip(letters, operands, strict=True))
        lines.append(f"{own} = call {callee}({', '.join(typed)})")
    else:
        lines.append(f"{own} = {stem} {real} {', '.join(operands)}")
    for k, letter in enumerate(results):
        value = own
        if results[1:]:
            lines.append(f"{own}.e{k} = extractvalue {{{result}}} {own}, {k}")
            value = f"{own}.e{k}"
        if letter != "r":
            lines.append(f"{own}.f{k} = sitofp {types[letter]} {value} to {real}")
            lines.append(f"{own}.m{k} = fmul {real} {own}.f{k}, {own}.x0")
            value = f"{own}.m{k}"
        lines.append(f"{own}.q{k} = getelementptr {real}, ptr %y, i64 {OUTPUTS * index + k}")
        lines.append(f"store {real} {value}, ptr {own}.q{k}")
    return declaration, "\n".join(lines)


def ir_kernel(functions, precision):
    calls = [
        ir_call(stem, INTRINSIC_SHAPE.get(stem, SHAPE[name]), index, precision)
        for index, (stem, name) in enumerate(functions.items())
    ]
    return "\n".join(
        [
            *(declaration for declaration, _ in calls),
            "define void @kernel(ptr %x, ptr %y, i32 %n) {",
            *(body for _, body in calls),
            "ret void\n}\n",
        ]
    )


class Kernel:
    """Gives Jacobians as arrays indexed by function, output and input."""

    def __init__(self, source, precision, *flags):
        self.precision = precision
        entries, library = source.with_name("entries.c"), source.with_name("kernel.so")
        entries.write_text(f"typedef {_STORED[precision.dtype]} stored;{_ENTRIES}")
        common = ["-O2", "-fno-builtin", "-w", "-shared", "-fPIC"]
        gradalog_process("cc", *common, *flags, entries, source, "-o", library).succeeded()
        self.library = ctypes.CDLL(str(library))

    def call(self, name, *arrays):
        self.library[name](*(ctypes.c_void_p(each.ctypes.data) for each in arrays))

    def zeros(self, x, width):
        return np.zeros((len(x), width), self.precision.dtype)

    def unit(self, x, width, index):
        unit = self.zeros(x, width)
        unit[:, index] = 1
        return unit

    def value(self, x):
        self.call("value", x, y := self.zeros(x, OUTPUTS))
        return y.astype(np.longdouble)

    def differences(self, x):
        step, columns = self.precision.step, []
        for index in range(INPUTS):
            a, b, c, d = (
                self.value(x + k * step * self.unit(x, INPUTS, index)) for k in (-2, -1, 1, 2)
            )
            columns.append((a - 8 * b + 8 * c - d) / (12 * step))
        return np.stack(columns, axis=2)

    def forward(self, x):
        columns = [self.zeros(x, OUTPUTS) for _ in range(INPUTS)]
        for index, dy in enumerate(columns):
            self.call("forward", x, self.unit(x, INPUTS, index), self.zeros(x, OUTPUTS), dy)
        return np.stack(columns, axis=2)

    def reverse(self, x):
        rows = [self.zeros(x, INPUTS) for _ in range(OUTPUTS)]
        for index, dx in enumerate(rows):
            self.call("reverse", x, dx, self.zeros(x, OUTPUTS), self.unit(x, OUTPUTS, index))
        return np.stack(rows, axis=1)

    def faults(self, functions):
        """What differs, by function and mode."""
        found = {}
        for point in range(len(ANYWHERE)):
            chosen = [POINTS.get(name, ANYWHERE)[point] for name in functions.values()]
            x = np.array(chosen, self.precision.dtype)
            want = self.differences(x)
            for mode in ("forward", "reverse"):
                got = getattr(self, mode)(x)
                agrees = abs(got - want) / np.maximum(1, abs(want)) <= self.precision.tolerance
                for index, stem in enumerate(functions):
                    if not agrees[index].all():
                        found[stem, mode] = f"at {x[index]}: {got[index]}, not {want[index]}"
        return found


def on_this_machine(precision):
    if precision in ("long", "quad") and platform.machine() != "x86_64":
        pytest.skip("the kernel is written for the wide floats of x86-64")
    return PRECISIONS[precision]


def test_every_described_function_has_a_shape():
    assert described() == set(SHAPE)


def test_every_name_in_the_tables_is_called():
    called = instructions()
    for precision in PRECISIONS:
        called |= library_functions(precision) | numba_helpers(precision)
    assert set(tables()["computes"]) <= set(called.items())
    assert set(called.values()) == described()


@pytest.mark.parametrize("name", PRECISIONS)
def test_library_functions(tmp_path, name):
    precision, functions = on_this_machine(name), library_functions(name)
    (tmp_path / "kernel.c").write_text(c_kernel(functions, precision))
    assert Kernel(tmp_path / "kernel.c", precision).faults(functions) == {}


@pytest.mark.parametrize("name", ["float", "double"])
def test_numba_helpers(tmp_path, name):
    precision, functions = PRECISIONS[name], numba_helpers(name)
    assert functions
    source, helpers = tmp_path / "helpers.c", tmp_path / "helpers.o"
    source.write_text(
        "".join(numba_forwarder(s, SHAPE[n], precision) for s, n in functions.items())
    )
    plain_cc("-c", "-fPIC", source, "-o", helpers)
    (tmp_path / "kernel.c").write_text(c_kernel(functions, precision))
    assert Kernel(tmp_path / "kernel.c", precision, helpers).faults(functions) == {}


@pytest.mark.parametrize("name", ["float", "double", "long"])
def test_operators_and_intrinsics(tmp_path, name):
    precision, functions = on_this_machine(name), instructions()
    if name == "long":  # LLVM generates no code for these on x86_fp80.
        del functions["llvm.maximum"], functions["llvm.minimum"]
    (tmp_path / "kernel.ll").write_text(ir_kernel(functions, precision))
    assert Kernel(tmp_path / "kernel.ll", precision).faults(functions) == {}


def test_the_checker_notices_a_wrong_formula_and_a_nan(tmp_path):
    functions = {name: name for name in ("erf", "cbrt", "asinh")}
    source, rules = tmp_path / "kernel.c", tmp_path / "wrong.dl"
    source.write_text(c_kernel(functions, PRECISIONS["double"]))
    rules.write_text('partial("erf", 0, "1.128379 * exp(-x0 * x0)"). partial("cbrt", 0, "0 / 0").')
    faults = Kernel(source, PRECISIONS["double"], "--rules", rules).faults(functions)
    assert set(faults) == {(f, mode) for f in ("erf", "cbrt") for mode in ("forward", "reverse")}
