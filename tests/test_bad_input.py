"""Bad input gets a short message with the place, the cause and the remedy, and writes nothing."""

import codecs
import json
from pathlib import Path

import pytest
from running import gradalog_process, plain_cc, printed_gradient, printed_numbers, write

from gradalog.ir.llvm import VERSION, Native

C = "double square(double x) {\n  return x * x;\n}\n"
IR = "define double @square(double %x) {\n  %y = fmul double %x, %x\n  ret double %y\n}\n"
BITCODE = Native(IR).bitcode()
NEWER = IR.replace("fmul", "fmul futureflag") + (
    f'!llvm.ident = !{{!0}}\n!0 = !{{!"clang version {VERSION + 3}.1.0"}}\n'
)
UNDOMINATED = IR.replace("%x, %x", "%x, %z\n  %z = fneg double %y")
EXTERNAL = "double gain(double);\ndouble square(double x) {\n  return x * gain(x);\n}\n"

# A file's name, its contents, and what the message must match.
BAD_FILES = {
    "missing": ("absent.c", None, r"absent\.c: No such file.*; check the path"),
    "empty IR": ("in.ll", "", r"in\.ll is empty; make it with"),
    "empty bitcode": ("in.bc", "", r"in\.bc is empty; make it with"),
    "empty C": ("in.c", "", r"in\.c: there is no function `square`; "),
    "truncated IR": ("in.ll", IR[:55], r"in\.ll:2:\d+: .*; the file must be whole"),
    "truncated bitcode": ("in.bc", BITCODE[:200], r"in\.bc: .*; the file must be whole"),
    "bitcode's magic alone": ("in.bc", BITCODE[:4], r"in\.bc: .*; the file must be whole"),
    "prose": ("in.ll", "Dear reader,\n", r"in\.ll:1:1: .*valid IR"),
    "binary": ("in.bc", b"\x7fELF\0\0\xff", r"in\.bc is neither LLVM IR nor bitcode; make it"),
    "another kind": ("in.txt", C, r"in\.txt: .*not supported; give \.c"),
    "newer LLVM": ("in.ll", NEWER, rf"in\.ll:2:\d+: .*LLVM {VERSION + 3}.*LLVM {VERSION} or older"),
    "invalid IR": ("in.ll", UNDOMINATED, r"in\.ll: .*dominate.*valid IR"),
    "C error": ("in.c", C.replace("x * x", "x * z"), r"(?s)mend .*in\.c:2:\d+: error: .*'z'"),
    "only declared": ("in.ll", "declare double @square(double)", r"in\.ll: .*declared; add the"),
    "no rule": ("in.c", EXTERNAL, r'in\.c:3: in `square`: .*`gain`.*no rule.*partial\("gain"'),
}


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refuses(gradalog):
    """The command fails with a short message, and leaves the folder just as it was."""
    write("square.c", C)

    def refuses(arguments, *patterns, command=gradalog):
        before = files()
        outcome = command(*arguments.split()).refused(*patterns)
        assert outcome.err.startswith("gradalog: error: ")
        assert len(outcome.err.splitlines()) <= 8, outcome.err
        assert outcome.out == ""
        assert files() == before

    return refuses


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file(refuses, case):
    name, contents, pattern = BAD_FILES[case]
    if contents is not None:
        write(name, contents)
    arguments = f"emit {name} --function square -o out.o --header out.h"
    refuses(arguments, pattern, command=gradalog_process)


@pytest.mark.parametrize(
    "command",
    [
        "cc in.ll -o out",
        "cc -c in.ll -o out",
        "facts in.ll --function square -o snapshot",
        "grad in.ll --function square --at x=1",
    ],
)
def test_every_command_words_a_bad_file(refuses, command):
    write("in.ll", IR[:55])
    refuses(command, r"in\.ll:2:\d+: ")


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ("emit square.c --function sqare -o out.o", r"square\.c: .*`sqare`; did you mean `square`"),
        ("emit square.c --function square --wrt z -o out.o", r"`square` has no .* `z`; it has x"),
        ("emit square.c -o out.o", "--function"),
        ("emit --function square -o out.o", r"no input; name source files"),
        ("emit square.c --function square -o out.exe", r"out\.exe: .*must end in .*\.so"),
        ("emit square.c --function square -o no/out.o --header out.h", r"no/out\.o.*another place"),
        ("emit square.c --function square -o out.o --header no/out.h", r"no/out\.h.*another place"),
        ("emit square.c --function square -o out.o --header square.c", r"square\.c is already"),
        ("emit square.c --function square -o out.o --wide", "no option --wide"),
        ("emit square.c square.c --function square -o out.o", "define each symbol once"),
        ("facts square.c --function square -o square.c", "not a snapshot; choose another"),
        ("derive .", "not a snapshot; write one with `gradalog facts`"),
        ("cc square.c -o square.c", r"square\.c is already"),
        ("cc square.c -o", "argument to '-o' is missing"),
        ("cc square.c --engine other", "no engine `other`; use one of"),
        ("grad square.c --function square --at z=1", r"no parameter `z`; it has x"),
        ("grad square.c --function square", r"`x` has no value; add --at x="),
        ("grad square.c --function square --at x=one", r"x=one: .*not numbers"),
        ("grad square.c --function square --at x=1,2", r"x=1,2: .*one number"),
    ],
)
def test_a_bad_command_line(refuses, arguments, pattern):
    refuses(arguments, pattern)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (None, r"own\.dl"),
        ('\npartial("gain", 0 "1").', r"own\.dl:2:\d+"),
        ('partail("gain", 0, "1").', r"own\.dl:1:1.*`partail`.*`partial`"),
        ('partial("gain", "1").', r"own\.dl:1:\d+.*`partial`.*3"),
        ('\npartial("gain", 0, "1 +").', r"own\.dl:2: .*use numbers"),
        ('partial("gain", 0, "wobble(x0)").', r"own\.dl:1: .*`wobble` is not a function of libm"),
        ('partial("gain", 0, "x1").', r"in\.c:3: .*`gain` do not fit"),
    ],
)
def test_a_bad_rule_file(refuses, text, pattern):
    write("in.c", EXTERNAL)
    if text:
        write("own.dl", text)
    refuses("emit in.c --function square --rules own.dl -o out.o", pattern)


def test_an_integer_has_no_derivative(refuses):
    write("in.c", "double f(double x, int n) { return x * n; }")
    refuses("emit in.c --function f --wrt n -o out.o", "`n` .*no floats.*leave it out of --wrt")


def test_existing_outputs_outlive_a_failure(gradalog, refuses):
    write("in.c", EXTERNAL)
    for name in ("out.o", "out.h", "program"):
        write(name, "from an earlier run")
    gradalog("facts", "square.c", "--function", "square", "-o", "snapshot").succeeded()
    refuses("emit in.c --function square -o out.o --header out.h", "`gain`")
    refuses("facts in.c --function other -o snapshot", "`other`")
    write("main.c", "int absent(void); int main(void) { return absent(); }")
    gradalog("cc", "main.c", "-o", "program").refused("linking failed", "absent")
    assert Path("program").read_text() == "from an earlier run"


class TestSnapshots:
    @pytest.fixture(autouse=True)
    def snapshot(self, gradalog, refuses):
        gradalog("facts", "square.c", "--function", "square", "-o", "s").succeeded()

    def test_emit_before_derive(self, refuses):
        refuses("emit s -o out.o", "s has no derived relations; run `gradalog derive`")

    @pytest.mark.parametrize("name", ["module.ll", "manifest.json"])
    def test_a_truncated_file(self, refuses, name):
        text = Path("s", name).read_text()
        write(f"s/{name}", text[: text.index("{") + 2])
        refuses("derive s", rf"s/{name}: .*; write the snapshot again")

    def test_a_row_with_too_few_columns(self, refuses):
        write("s/facts/operand.facts", "one\n")
        refuses("derive s", r"s/facts/operand\.facts:1")

    def test_a_newer_format(self, refuses):
        manifest = json.loads(Path("s/manifest.json").read_text())
        write("s/manifest.json", json.dumps(manifest | {"gradalog_format": 99}))
        refuses("derive s", r"manifest\.json: format 99 is too new; upgrade")


class TestOddButValid:
    @pytest.mark.parametrize(("name", "text"), [("in.c", C), ("in.ll", IR)], ids=["C", "IR"])
    def test_crlf_a_byte_order_mark_and_spaces_in_paths(self, gradalog, name, text):
        def from_windows(name, text):
            return write(
                f"my fïles/the {name}", codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()
            )

        request = [from_windows(name, text), "--function", "square", "--at", "x=3"]
        assert printed_gradient(gradalog("grad", *request)) == {"x": 6}
        rules = from_windows("rules.dl", '// A comment.\npartial("square", 0, "5").\n')
        assert printed_gradient(gradalog("grad", *request, "--rules", rules)) == {"x": 5}

    def test_names_beyond_ascii_pass_through_every_stage(self, gradalog):
        write("a b.c", "double größe(double α) { double β = α * α; return β * α; }")  # noqa: RUF001
        gradalog("facts", "a b.c", "--function", "größe", "-o", "a snapshot").succeeded()
        gradalog("derive", "a snapshot").succeeded()
        gradalog("emit", "a snapshot", "-o", "a b.o", "--header", "a b.h").succeeded()
        write(
            "main.c",
            """#include <stdio.h>
            #include "a b.h"
            int main(void) { double d = 0; größe_grad(2, &d, 1); printf("%g", d); }""",
        )
        plain_cc("main.c", "a b.o", "-o", "main")
        assert printed_numbers("./main") == [12]

    QUOTED = r"""
    @"the \22scale\22; {" = global double 2.0
    define double @"a\09helper, \5C(é)"(double %0) noinline {
      %"x, y = z" = fmul double %0, %0
      ret double %"x, y = z"
    }
    define double @"my function"(double %x) {
    "first: block":
      %"!dbg #0" = load double, ptr @"the \22scale\22; {"
      %"%@" = call double @"a\09helper, \5C(é)"(double %x)
      br label %"; last"
    "; last":
      %"a b" = fmul double %"!dbg #0", %"%@"
      ret double %"a b"
    }
    """

    def test_quoted_names(self, gradalog):
        request = [write("in.ll", self.QUOTED), "--function", "my function"]
        assert printed_gradient(gradalog("grad", *request, "--at", "x=3")) == {"x": 12}
        gradalog("facts", *request, "-o", "snapshot").succeeded()
        gradalog("derive", "snapshot").succeeded()
        gradalog("emit", "snapshot", "-o", "three.ll").succeeded()
        gradalog("emit", *request, "-o", "one.ll").succeeded()
        assert Path("three.ll").read_text() == Path("one.ll").read_text()


@pytest.mark.parametrize(
    ("levels", "members", "message"),
    [(300, "a", "nested more than 256 deep"), (17, "a, b", "more than 65,536 separate scalars")],
)
def test_a_type_past_the_limits_is_refused(gradalog, levels, members, message):
    lines = ["struct s0 { double a; };"]
    lines += [f"struct s{n + 1} {{ struct s{n} {members}; }};" for n in range(levels)]
    lines.append(f"double f(struct s{levels} *p) {{ return *(double *)p; }}")
    source = write("deep.c", "\n".join(lines))
    gradalog("emit", source, "--function", "f", "-o", "f.o").refused(message)
