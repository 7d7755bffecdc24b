"""Separate compilation, archives, and gradalog as the compiler of make and CMake."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
import zlib
from pathlib import Path

import pytest
from running import plain_cc, printed_gradient, printed_numbers, run, write

from gradalog.driver.cc import merging
from gradalog.extract.frontends.elf import Elf

ROOT = Path(__file__).parent.parent
SOURCES = {
    "main.c": """
        #include <stdio.h>
        #include "curve.h"
        double __enzyme_autodiff(void *, ...);
        int main(void) { printf("%g %d", __enzyme_autodiff((void *)curve, 2.0), version()); }""",
    "curve.h": "double curve(double), square(double); int version(void);",
    "curve.c": '#include "curve.h"\ndouble curve(double x) { return x * square(x); }',
    "square.c": "double square(double x) { return x * x; }",
    "version.c": "int version(void) { return 7; }",
}
PRINTED = [12, 7]


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent), reason=f"{', '.join(absent)} is not installed")


@pytest.fixture(autouse=True)
def cc(gradalog):
    for name, text in SOURCES.items():
        write(name, text)
    return lambda line: gradalog("cc", *shlex.split(line))


@pytest.fixture(scope="module")
def compiled():
    return {}


@pytest.fixture
def objects(cc, compiled):
    """Those of the first test serve the later ones, in other folders."""
    if not compiled:
        cc("-O2 -c main.c curve.c square.c").succeeded()
        plain_cc("-c", "-fPIC", "version.c", "-o", "version.o")
        compiled |= {path: path.read_bytes() for path in Path().glob("*.o")}
    for path, code in compiled.items():
        write(path, code)


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """The package's scripts, on the PATH and as CC and CXX."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    shutil.copytree(ROOT / "bin", "bin")
    for name, target in project["scripts"].items():
        code = "import sys, {0}; sys.exit({0}.{1}())".format(*target.split(":"))
        command = shlex.join([sys.executable, "-P", "-c", code])
        write(f"bin/{name}", f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CC", "gradalog-cc")
    monkeypatch.setenv("CXX", "gradalog-c++")
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("objects")
class TestObjects:
    def test_a_derivative_crosses_them(self, cc):
        cc("main.o curve.o square.o version.o -o main").succeeded()
        assert printed_numbers("./main") == PRINTED
        assert Elf(Path("main").read_bytes()).section(".gradalog") is None

    def test_they_are_inputs_of_grad_and_emit(self, gradalog):
        request = ["curve.o", "square.o", "version.o", "--function", "curve"]
        assert printed_gradient(gradalog("grad", *request, "--at", "x=2")) == {"x": 12}
        gradalog("emit", *request, "-o", "derivative.so").succeeded()

    def test_any_linker_takes_one_whose_requests_were_resolved(self, cc):
        cc("-c main.c curve.c square.c -o whole.o").succeeded()
        plain_cc("whole.o", "version.o", "-lm", "-o", "main")
        assert printed_numbers("./main") == PRINTED

    def test_a_plain_object_has_no_derivative(self, cc):
        plain_cc("-c", "square.c", "-o", "square.o")
        cc("main.o curve.o square.o version.o -o main").refused(r"curve\.c:2: .*`square`")
        assert not Path("main").exists()

    @pytest.mark.parametrize("step", ["compile", "link"])
    def test_rules_count_at_either_step(self, cc, step):
        write("own.dl", 'inactive_function("square").')
        rules = {"compile": "", "link": "", step: "--rules own.dl"}
        cc(f"-c main.c curve.c square.c -o whole.o {rules['compile']}").succeeded()
        cc(f"whole.o version.c -o main {rules['link']}").succeeded()
        assert printed_numbers("./main") == [4, 7]

    def test_a_shared_library_may_hold_the_request(self, cc):
        cc("-shared -g -Dmain=entry main.c curve.o square.o version.o -o libslope.so").succeeded()
        write("start.c", "int entry(void); int main(void) { entry(); }")
        cc(f"start.c -L. -lslope -Wl,-rpath,{shlex.quote(str(Path.cwd()))} -o main").succeeded()
        assert printed_numbers("./main") == PRINTED

    def test_constructors_and_destructors_run_in_order(self, cc):
        kinds = ["constructor(200)", "constructor", "constructor", "destructor", "destructor(200)"]
        lines = [
            f'__attribute__(({kinds[n]})) static void f{n}(void) {{ printf(" {n} "); }}'
            for n in (1, 4, 2, 0, 3)
        ]
        write("order.c", "\n".join(["#include <stdio.h>", *lines]))
        cc("main.o curve.o square.o version.o order.c -o main").succeeded()
        assert printed_numbers("./main") == [0, 1, 2, *PRINTED, 3, 4]

    def test_damaged_ir(self, cc):
        code = Path("curve.o").read_bytes()
        section = Elf(code).section(".gradalog")
        write("curve.o", code.replace(section, bytes(len(section))))
        cc("main.o curve.o square.o version.o").refused(r"curve\.o is damaged; compile it again")

    def test_one_from_another_release(self, cc):
        plain = Elf(Path("version.o").read_bytes())
        write("version.o", plain.with_section(".gradalog", zlib.compress(b'{"format": 1}\n')))
        cc("main.o curve.o square.o version.o").refused(r"version\.o comes from another release")

    @needs("ld")
    def test_a_partial_link_loses_no_code(self, cc):
        run("ld", "-r", "square.o", "version.o", "-o", "both.o").succeeded()
        write("curve.c", "double curve(double x) { return x * x * x; }")
        cc("main.o curve.c both.o -o main").succeeded()
        assert printed_numbers("./main") == PRINTED


@needs("ar")
@pytest.mark.usefixtures("objects")
class TestArchives:
    NOISY = '#include <stdio.h>\n__attribute__((constructor)) static void f(void) { puts("5"); }'

    @pytest.fixture(autouse=True)
    def members(self, cc):
        write("a_member_that_nothing_needs.c", self.NOISY)
        cc("-c a_member_that_nothing_needs.c -o a_member_that_nothing_needs.o").succeeded()
        return ["square.o", "a_member_that_nothing_needs.o", "curve.o", "version.o"]

    @pytest.mark.parametrize(
        ("kind", "inputs"),
        [
            ("rcs", "main.o libcurve.a"),
            ("rcs", "main.c -L . -lcurve -lcurve"),
            ("rcsT", "main.o -L. -l:libcurve.a"),
        ],
    )
    def test_only_needed_members_are_taken(self, cc, members, kind, inputs):
        run("ar", kind, "libcurve.a", *members).succeeded()
        cc(f"{inputs} -o main").succeeded()
        assert printed_numbers("./main") == PRINTED

    @pytest.mark.parametrize("gap", [" ", ","])
    def test_a_whole_archive(self, cc, members, gap):
        run("ar", "rcs", "libcurve.a", *members).succeeded()
        end = "-Wl," * (gap == " ") + "--no-whole-archive"
        cc(f"main.o -Wl,--whole-archive{gap}libcurve.a{gap}{end} -o main").succeeded()
        assert printed_numbers("./main") == [5, *PRINTED]

    def test_the_request_may_be_in_a_group_of_archives(self, cc):
        run("ar", "rcs", "one.a", "main.o", "square.o").succeeded()
        run("ar", "rcs", "two.a", "curve.o", "version.o").succeeded()
        cc("-Wl,--start-group one.a two.a -Wl,--end-group -o main").succeeded()
        assert printed_numbers("./main") == PRINTED

    def test_an_object_overrides_a_member(self, cc, members):
        run("ar", "rcs", "libcurve.a", *members).succeeded()
        write("other.c", "double square(double x) { return 10 * x * x; }")
        cc("main.o other.c libcurve.a -o main").succeeded()
        assert printed_numbers("./main") == [120, 7]

    def test_a_truncated_archive(self, cc, members):
        run("ar", "rcs", "libcurve.a", *members).succeeded()
        write("libcurve.a", Path("libcurve.a").read_bytes()[:-100])
        cc("main.o libcurve.a").refused(r"libcurve\.a is a damaged archive")


class TestKeptSources:
    def test_an_object_outlives_its_sources(self, cc, monkeypatch):
        write("tree/in c/factor.h", "#pragma once\nstatic const int factor = 1;")
        text = '#include "factor.h"\n#include "../in c/factor.h"\n#include <math.h>\n'
        write("tree/src/square.c", text + SOURCES["square.c"].replace("x * x", "factor * x * x"))
        with monkeypatch.context() as patch:
            patch.chdir("tree")
            cc("-c -I 'in c' src/square.c -o ../square.o").succeeded()
        shutil.rmtree("tree")
        cc("-c curve.c").succeeded()
        write("curve.c", "double curve(double x) { return 100 * x; }")
        cc("main.c curve.o square.o version.c -o main").succeeded()
        assert printed_numbers("./main") == PRINTED

    def test_an_installed_header_may_change_while_the_code_does_not(self, cc):
        write("installed/factor.h", "#define FACTOR 1\n")
        for name in ("same", "other"):
            value = "x * x" if name == "same" else "FACTOR * x * x"
            write(
                f"{name}.c", f"#include <factor.h>\ndouble square(double x) {{ return {value}; }}"
            )
        cc(f"-c -idirafter {shlex.quote(os.path.abspath('installed'))} same.c other.c").succeeded()
        write("installed/factor.h", "#define FACTOR 2\n")
        cc("-c main.c curve.c version.c -o rest.o").succeeded()
        cc("rest.o same.o -o main").succeeded()
        assert printed_numbers("./main") == PRINTED
        cc("rest.o other.o -o main").refused(r"other\.o is out of date: \S*factor\.h", "`square`")

    @pytest.mark.parametrize("through_pointer", [False, True])
    def test_only_what_a_request_reaches_is_merged(self, cc, monkeypatch, through_pointer):
        merged, open_units = [], merging.open_units

        def noting(units, *rest):
            merged.extend(Path(unit.name).stem for unit in units)
            return open_units(units, *rest)

        monkeypatch.setattr(merging, "open_units", noting)
        if through_pointer:
            call = "double (*hook)(double); double curve(double x) { return x * hook(x); }"
            setting = "extern double (*hook)(double); double square(double);"
            setting += "__attribute__((constructor)) static void set(void) { hook = square; }"
            write("curve.c", call)
        write("setup.c", setting if through_pointer else "int unused;")
        cc("-O2 -c curve.c square.c version.c setup.c").succeeded()
        cc("--no-cache main.c curve.o square.o version.o setup.o -o main").succeeded()
        assert printed_numbers("./main") == PRINTED
        assert merged == ["main", "curve", "square", *["setup"] * through_pointer]

    def test_constructors_keep_their_order_around_merged_files(self, cc):
        names = ["first", "curve", "between", "square", "last"]
        for number, name in enumerate(names):
            noisy = f'__attribute__((constructor)) static void f(void) {{ puts("{number}"); }}'
            write(f"{name}.c", f"#include <stdio.h>\n{noisy}\n{SOURCES.get(f'{name}.c', '')}")
        cc(f"-c {'.c '.join(names)}.c").succeeded()
        cc(f"{'.o '.join(names)}.o main.c version.c -o main").succeeded()
        assert printed_numbers("./main") == [0, 1, 2, 3, 4, *PRINTED]


class TestOptimisation:
    # Only an inlined call knows that its argument is a constant.
    PROBE = """
        int is_known(int n) { return __builtin_constant_p(n); }
        int version(void) { return is_known(1); }"""

    @pytest.mark.parametrize(("own", "others"), [(0, 2), (2, 0)])
    def test_each_file_keeps_its_level(self, cc, own, others):
        write("version.c", self.PROBE)
        cc(f"-O{own} -c version.c").succeeded()
        cc(f"-O{others} -c main.c curve.c square.c").succeeded()
        cc("main.o curve.o square.o version.o -o main").succeeded()
        assert printed_numbers("./main") == [12, own > 0]

    def test_a_program_without_requests_is_left_to_clang(self, cc, monkeypatch):
        monkeypatch.setattr("gradalog.driver.cc.merging.open_units", None)
        write("main.c", "int version(void); int main(void) { return version(); }")
        cc("-O2 -c version.c").succeeded()
        cc("-O2 main.c version.o -o main").succeeded()
        assert run("./main").status == 7

    @pytest.mark.parametrize("flag", ["-g", ""])
    def test_debug_info_is_kept_on_request(self, cc, flag):
        cc(f"{flag} -c main.c curve.c square.c version.c").succeeded()
        assert bool(Elf(Path("curve.o").read_bytes()).section(".debug_info")) == bool(flag)
        cc("main.o curve.o square.o version.o -o main").succeeded()
        assert (b"curve.c" in Path("main").read_bytes()) == bool(flag)


class TestFlags:
    @pytest.mark.parametrize(
        ("flags", "listing", "target"),
        [
            ("-MMD", "main.d", "main.o"),
            ("-MD -o 'out/a b.o'", "out/a b.d", r"out/a\ b.o"),
            ("-MMD -MP -MT goal -MF out/list", "out/list", "goal"),
            ("-Wp,-MMD,out/list", "out/list", "main.o"),
        ],
    )
    def test_dependency_files(self, cc, flags, listing, target):
        Path("out").mkdir()
        cc(f"-c main.c {flags}").succeeded()
        first, _, rest = Path(listing).read_text().partition(":")
        assert first == target
        assert {"main.c", "curve.h"} <= {Path(word).name for word in rest.split()}
        assert ("stdio.h" in rest) == flags.startswith("-MD")

    def test_a_failure_leaves_no_dependency_file(self, cc):
        cc("-MD main.c curve.c -o main").refused("`square`")
        assert {path.name for path in Path().iterdir()} == set(SOURCES)

    def test_response_files(self, cc):
        Path("curve.c").rename("a curve.c")
        write("inner", "square.c\r\nversion.c\r\n" + "-Lnowhere " * 4000)
        write("outer", 'main.c "a curve.c" @inner -o a\\ program')
        cc("@outer").succeeded()
        assert printed_numbers("./a program") == PRINTED

    @pytest.mark.parametrize(
        ("text", "pattern"), [("@absent", "absent: No such"), ("@list", "itself"), ("'a", "quot")]
    )
    def test_a_bad_response_file(self, cc, text, pattern):
        write("list", text)
        cc("@list").refused(f"response file .*{pattern}")

    def test_preprocessing(self, cc):
        assert "int version(void);" in cc("-E curve.c").succeeded().out
        assert "curve.h" in cc("-MM curve.c").succeeded().out

    def test_x_holds_for_the_files_after_it(self, cc):
        write("version.txt", 'extern "C" int version() { return int(7); }')
        cc("main.c -xc++ version.txt -x none curve.c square.c -o main").succeeded()
        assert printed_numbers("./main") == PRINTED

    def test_assembly_is_compiled_beside_c(self, cc):
        write("data.s", ".data\n.globl seven\nseven: .long 7\n")
        cc("-c data.s square.c").succeeded()
        assert "seven" in Elf(Path("data.o").read_bytes()).symbols.defined
        assert Path("square.o").exists()


@pytest.mark.usefixtures("scripts")
class TestScripts:
    @pytest.mark.parametrize("script", ["gradalog-cc", "gradalog-c++"])
    def test_probes(self, script):
        assert "clang version" in run(script, "--version").succeeded().out
        assert run(script, "-dumpmachine").succeeded().out.count("-") >= 2

    def test_a_source_on_standard_input(self):
        command = ["gradalog-cc", "-x", "c", "-", "curve.c", "square.c", "version.c"]
        subprocess.run(command, input=SOURCES["main.c"], text=True, check=True)
        assert printed_numbers("./a.out") == PRINTED

    def test_a_plain_file_needs_no_more_than_the_quick_path(self, cc):
        run("gradalog-cc", "-c", "version.c").succeeded()
        write("noisy.c", "int f(void) { int unused; return 0; }")
        write("hint.h", "double __enzyme_autodiff(void *, ...);")
        write("near.c", '#include "hint.h"\nint near;')
        write("bin/gradalog-main", "#!/bin/sh\nexit 9\n")
        for name in ("curve.c", "square.c"):
            run("gradalog", "cc", "-O2", "-MMD", "-c", name).succeeded()
        assert Path("curve.d").read_text().split() == ["curve.o:", "curve.c", "curve.h"]
        assert "unused variable" in run("gradalog-c++", "-Wall", "-c", "noisy.c").succeeded().err
        assert run("gradalog-cc", "-c", "near.c").status == 9
        assert not Path("near.o").exists()
        cc("main.c curve.o square.o version.o -o main").succeeded()
        assert printed_numbers("./main") == PRINTED

    @needs("make")
    def test_make_rebuilds_what_a_header_touches(self):
        lines = ["CFLAGS = -O2 -MMD", "main: main.o curve.o square.o version.o", "-include *.d"]
        write("Makefile", "\n".join(lines))
        run("make").succeeded()
        assert printed_numbers("./main") == PRINTED
        planned = run("make", "--dry-run", "--what-if=curve.h").succeeded().out
        assert "curve.c" in planned
        assert "square.c" not in planned

    @needs("cmake", "make")
    def test_the_cmake_example(self):
        example = ROOT / "examples" / "cmake"
        run("cmake", "-S", example, "-B", "build", "-DCMAKE_BUILD_TYPE=Release").succeeded()
        run("cmake", "--build", "build").succeeded()
        assert printed_numbers("build/spring") == [0.5, 1, -1.5]

    @needs("cmake", "make", "flang-22")
    @pytest.mark.parametrize("tool", ["make", "cmake"])
    def test_the_fortran_example(self, tool, monkeypatch):
        shutil.copytree(ROOT / "examples" / "fortran", "example")
        monkeypatch.setenv("FC", "gradalog-fortran")
        if tool == "cmake":
            assert "LLVMFlang" in run("cmake", "-S", "example", "-B", "example").succeeded().out
        built = run("make", "-C", "example").succeeded()
        assert "flang" not in built.err
        lines = run("example/sensitivities").succeeded().out.splitlines()[2:]
        slopes, differences = zip(*(map(float, line.split()) for line in lines), strict=True)
        assert slopes == pytest.approx(differences, abs=2e-6)
        assert min(map(abs, slopes)) > 0.1
