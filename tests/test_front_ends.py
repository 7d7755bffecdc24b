"""Each language compiles, and links with its runtime."""

import shutil
from pathlib import Path

import pytest
from running import gradalog_process, plain_cc, printed_gradient, printed_numbers, run, write

from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import flang, rustc, toolchain
from gradalog.ir.llvm import VERSION


def needs(compiler):
    try:
        compiler()
    except InputError as error:
        return pytest.mark.skip(reason=str(error))
    return ()


# `cube` is differentiated; `digits` needs the language's runtime.
SOURCES = {
    "in.cpp": """
        #include <sstream>
        extern "C" double cube(double x) { return x * x * x; }
        extern "C" int digits(int n) {
          std::ostringstream text;
          try { throw n; } catch (int caught) { text << caught; }
          return text.str().size();
        }""",
    "in.rs": """
        #[no_mangle] pub extern "C" fn cube(x: f64) -> f64 { x * x * x }
        #[no_mangle] pub extern "C" fn digits(n: i32) -> i32 { format!("{n:?}").len() as i32 }""",
    "in.f90": """
        real(8) function cube(x) bind(c)
          real(8), value :: x
          cube = x*x*x
        end function
        integer function count_digits(n) bind(c, name="digits")
          integer, value :: n
          character(20) :: text
          write (text, '(i0)') n
          count_digits = len_trim(text)
        end function
        """,
}
MAIN = """
#include <stdio.h>
double cube(double), __enzyme_autodiff(void *, ...);
int digits(int);
int main(void) { printf("%g %d", __enzyme_autodiff((void *)cube, POINT), digits(1234)); }
"""
RUST = pytest.param("in.rs", marks=needs(rustc))
FORTRAN = pytest.param("in.f90", marks=needs(flang))
each_language = pytest.mark.parametrize("name", ["in.cpp", RUST, FORTRAN])


@pytest.fixture(autouse=True)
def sources(gradalog):
    for name, text in {**SOURCES, "main.c": MAIN}.items():
        write(name, text)


@each_language
def test_it_mixes_with_c_and_its_flags(gradalog, name):
    flags = ["-DPOINT=2.0", "-I", ".", "-std=c++17", "-Wall", "-lm"]
    gradalog("cc", name, "main.c", *flags, "-o", "main").succeeded()
    assert printed_numbers("./main") == [12, 4]
    assert {path.name for path in Path().iterdir()} == {*SOURCES, "main.c", "main"}


@each_language
def test_it_is_compiled_apart(gradalog, name):
    gradalog("cc", "-O2", "-c", name, "main.c", "-DPOINT=2.0").succeeded()
    gradalog("cc", "main.o", "in.o", "-o", "main").succeeded()
    assert printed_numbers("./main") == [12, 4]


@each_language
def test_grad_knows_its_parameters(gradalog, name):
    assert printed_gradient(gradalog("grad", name, "--function", "cube", "--at", "x=2")) == {
        "x": 12
    }


@each_language
def test_an_error_names_its_line(gradalog, name):
    write(name, "\n\nnonsense (;\n")
    gradalog("cc", "-c", name).refused(f"{name} does not compile", f"{name}:3")
    assert not Path("in.o").exists()


@pytest.mark.parametrize("name", [RUST, FORTRAN])
def test_a_shortcut_is_not_optimised_into_a_wrong_slope(gradalog, name):
    shortcuts = {
        "in.rs": ("{ x * x * x }", "{ if x == 1.0 { x * x * x } else { 0.0 } }"),
        "in.f90": ("cube = x*x*x", "cube = 0\nif (x == 1) cube = x*x*x"),
    }
    write(name, SOURCES[name].replace(*shortcuts[name]))
    assert printed_gradient(gradalog("grad", name, "--function", "cube", "--at", "x=1")) == {"x": 3}


@pytest.mark.parametrize("name", [RUST, FORTRAN])
def test_it_may_hold_the_main_program(gradalog, name):
    programs = {"in.rs": 'fn main() { println!("7"); }', "in.f90": "print *, 7\nend\n"}
    gradalog("cc", write(name, programs[name]), "-o", "main").succeeded()
    assert printed_numbers("./main") == [7]


@pytest.mark.parametrize("name", [FORTRAN])
def test_fortran_modules_cross_files_and_commands(gradalog, name):
    write("shared.f90", "module shared\ninteger, parameter :: seven = 7\nend module\n")
    write(name, "use shared\nprint *, seven\nend\n")
    gradalog("cc", "shared.f90", name, "-o", "one").succeeded()
    assert not Path("shared.mod").exists()
    gradalog("cc", "-c", "shared.f90").succeeded()
    gradalog("cc", name, "shared.o", "-o", "two").succeeded()
    assert printed_numbers("./one") == printed_numbers("./two") == [7]


@pytest.mark.parametrize("through_ir", [False, True])
def test_libcxx(gradalog, through_ir):
    inputs = ["-stdlib=libc++", "in.cpp"]
    if run(*toolchain().arguments(["-E", *inputs], cxx=True)).status:
        pytest.skip("libc++ is not installed")
    if through_ir:
        if toolchain().is_zig:
            pytest.skip("ziglang has only libc++")
        plain_cc("-O1", "-S", "-emit-llvm", *inputs, "-o", "in.ll")
        inputs = ["in.ll"]
    gradalog("cc", *inputs, "main.c", "-DPOINT=2.0", "-o", "main").succeeded()
    assert printed_numbers("./main") == [12, 4]


@pytest.mark.parametrize(
    ("name", "compiler", "version"),
    [("in.rs", "rustc", "LLVM version:"), ("in.f90", "flang", "flang version")],
)
def test_a_missing_or_too_new_compiler_is_named(monkeypatch, name, compiler, version):
    variable = f"GRADALOG_{compiler.upper()}"
    monkeypatch.setenv(variable, f"./{compiler}")
    gradalog_process("cc", "-c", name).refused(f"needs {compiler}.*not found.*{variable}")
    write(compiler, f"#!{shutil.which('sh')}\necho {version} {VERSION + 1}.1.0\n").chmod(0o755)
    gradalog_process("cc", "-c", name).refused(f"{compiler} .*LLVM {VERSION + 1}.*{variable}")
    assert not Path("in.o").exists()
