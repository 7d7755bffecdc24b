"""Builds and runs every C file in the folders of tests/programs.

A case is one of:

- `void kernel(const double *x, double *y)`, with 8 inputs and 4 outputs. driver.c compares one mode
  of its derivative with finite differences.
- A program with its own `main`, which must exit with 0.
- A program with `// refuse: REGEX` lines, whose build must fail with a message that matches each.

A header may also set `flags:`, `step:`, `tolerance:`, `modes: a,b` and `skip: MODE`.
"""

import re
import shlex
import shutil
from ctypes.util import find_library
from pathlib import Path

import pytest
from running import plain_cc, run

PROGRAMS = Path(__file__).parent / "programs"
CASES = sorted(path for path in PROGRAMS.rglob("*.c*") if path.parent != PROGRAMS)
MODES = ("forward", "reverse", "split", "forward_over_reverse", "reverse_over_reverse")

# Every file of kernels/ runs in reverse mode at -O2. These run in further modes.
IN_EVERY_MODE = ["overwrite_in_loop", "mutual_recursion", "linked_list"]
SAMPLE = {
    "forward": [
        "active_or_constant_pointer",
        "complex_division",
        "doubles_as_bits",
        "function_pointers",
        "global_and_static_scratch",
        "irreducible_goto",
        "memmove_and_memset",
        "realloc_growth",
        "structs_by_value",
        "vector_extensions",
    ],
    "vector_forward": ["active_or_constant_pointer", "memmove_and_memset", "realloc_growth"],
    "vector_reverse": ["allocators_in_loop", "binary_tree", "global_and_static_scratch"],
    "split": ["allocators_in_loop", "global_and_static_scratch", "vla_in_loop"],
    "forward_over_reverse": ["newton_until_converged", "realloc_growth"],
    "reverse_over_reverse": ["early_returns", "irreducible_goto", "stencil_swapped_buffers"],
}
AT_O0 = [
    ("bump_allocator", "reverse"),
    ("doubles_as_bits", "reverse"),
    ("mixed_struct_copies", "reverse"),
    ("binary_tree", "forward"),
]


def settings(case, key):
    return re.findall(rf"(?m)^// *{key}: *(.+?) *$", case.read_text(encoding="utf-8"))


def flags(case):
    limits = [
        f"-D{key.upper()}={value}" for key in ("step", "tolerance") for value in settings(case, key)
    ]
    return [*limits, *shlex.split(" ".join(settings(case, "flags")))]


def has_main(case):
    return re.search(r"(?m)^int main\(", case.read_text(encoding="utf-8")) is not None


def modes(case):
    if chosen := settings(case, "modes"):
        found = chosen[0].replace(",", " ").split()
    elif case.parent.name != "kernels":
        found = ["forward", "reverse"]
    elif case.stem in IN_EVERY_MODE:
        found = MODES
    else:
        found = ["reverse", *(mode for mode, names in SAMPLE.items() if case.stem in names)]
    skipped = {line.split()[0] for line in settings(case, "skip")}
    return [mode for mode in found if mode not in skipped]


def label(value):
    return f"{value.parent.name}/{value.stem}" if isinstance(value, Path) else None


def kernel(name):
    return PROGRAMS / "kernels" / f"{name}.c"


REFUSED = [case for case in CASES if settings(case, "refuse")]
WHOLE = [case for case in CASES if case not in REFUSED and has_main(case)]
KERNELS = [case for case in CASES if case not in REFUSED and case not in WHOLE]


@pytest.fixture
def build(gradalog, tmp_path):
    def build(case, mode, level="-O2", source=None):
        driver = [PROGRAMS / "driver.c", f"-DMODE_{mode}"]
        gradalog("cc", level, source or case, *driver, *flags(case), "-o", "case").succeeded()
        return tmp_path / "case"

    return build


@pytest.mark.parametrize(("case", "mode"), [(c, m) for c in KERNELS for m in modes(c)], ids=label)
def test_kernel(build, case, mode):
    run(build(case, mode)).succeeded()


@pytest.mark.parametrize(("name", "mode"), AT_O0)
def test_kernel_without_optimisation(build, name, mode):
    run(build(kernel(name), mode, "-O0")).succeeded()


@pytest.mark.parametrize("case", WHOLE, ids=label)
def test_program(gradalog, case):
    if "-lblas" in flags(case) and not find_library("blas"):
        pytest.skip("BLAS is not installed")
    gradalog("cc", "-O2", case, *flags(case), "-o", "case", "-lm").succeeded()
    run("./case").succeeded()


@pytest.mark.parametrize("case", REFUSED, ids=label)
def test_refused(gradalog, tmp_path, case):
    gradalog("cc", "-O2", case, *flags(case), "-o", "case").refused(*settings(case, "refuse"))
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
@pytest.mark.parametrize(
    ("name", "mode"),
    [("realloc_growth", "reverse"), ("binary_tree", "split"), ("allocators_in_loop", "forward")],
)
def test_memory_is_clean(build, name, mode):
    checks = ["--error-exitcode=1", "--leak-check=full", "--errors-for-leak-kinds=definite"]
    run("valgrind", "-q", *checks, build(kernel(name), mode)).succeeded()


@pytest.mark.parametrize(
    ("name", "mode"), [("lu_with_pivoting", "reverse"), ("linked_list", "forward")]
)
def test_from_unoptimised_ir(build, name, mode):
    plain_cc("-O0", "-g0", "-S", "-emit-llvm", kernel(name), "-o", "case.ll")
    assert "optnone" in Path("case.ll").read_text()
    run(build(kernel(name), mode, source="case.ll")).succeeded()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("stencil_swapped_buffers", "reverse"),
        ("fft_butterflies", "reverse"),
        ("mixed_struct_copies", "reverse"),
        ("reduction_fresh_scratch", "forward"),
    ],
)
def test_from_vectorised_ir(build, name, mode):
    plain_cc("-O3", "-march=native", "-g0", "-S", "-emit-llvm", kernel(name), "-o", "case.ll")
    assert re.search(r"<\d+ x double>", Path("case.ll").read_text())
    run(build(kernel(name), mode, source="case.ll")).succeeded()


def test_from_bitcode(build):
    plain_cc("-O1", "-c", "-emit-llvm", kernel("binary_tree"), "-o", "case.bc")
    assert Path("case.bc").read_bytes().startswith(b"BC")
    run(build(kernel("binary_tree"), "reverse", source="case.bc")).succeeded()


def test_the_driver_notices_a_wrong_derivative(gradalog):
    Path("wrong.dl").write_text('partial("sin", 0, "sin(x0)").\n')
    sources = [kernel("linked_list"), PROGRAMS / "driver.c", "-DMODE_forward"]
    gradalog("cc", "-O2", *sources, "--rules", "wrong.dl", "-o", "case").succeeded()
    outcome = run("./case")
    assert outcome.status == 1
    assert "values differ" in outcome.out


def test_the_samples_name_existing_kernels():
    named = {*IN_EVERY_MODE, *(name for names in SAMPLE.values() for name in names)}
    assert named <= {case.stem for case in KERNELS}
