"""LLVM's fatal errors, full disks and signals end a command in good order."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from running import Outcome, write

import gradalog as package

COMMAND = [sys.executable, "-m", "gradalog.cli"]
SQUARE = "double square(double x) { return x * x; }"
UNSELECTABLE = """
define double @fine(double %x) { ret double %x }
define internal double @hashed(double %x) {
  %m = call i32 @llvm.x86.sse42.crc32.32.32(i32 1, i32 2)
  %s = sitofp i32 %m to double
  %p = fmul double %s, %x
  ret double %p
}
define double @f(double %x) {
  %y = call double @hashed(double %x)
  ret double %y
}
declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)
"""
BAD_ASSEMBLY = 'double f(double x) { __asm__ volatile("no_such_thing"); return x * x; }'


def test_the_version(gradalog):
    assert gradalog("--version").succeeded().out == f"gradalog {version('gradalog')}\n"


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ("facts square.c --function square -o loop", "loop exists and is not a snapshot"),
        ("cc @loop", "response file loop: Too many"),
        ("cc @wide", "response file wide is not UTF-8"),
        ("grad square.c --function \udce9", "cannot be written in utf-8"),
    ],
)
def test_odd_names(gradalog, arguments, pattern):
    write("square.c", SQUARE)
    write("wide", "square.c".encode("utf-16"))
    Path("loop").symlink_to("loop")
    gradalog(*arguments.split()).refused(pattern)


class TestLlvm:
    def test_an_instruction_that_the_target_lacks(self, gradalog):
        write("in.ll", UNSELECTABLE)
        gradalog("cc", "-O2", "-c", "in.ll").refused("`hashed`: Cannot select.*crc32.*-march")
        gradalog("emit", "in.ll", "--function", "f", "-o", "f.o").refused("`hashed`: Cannot")
        assert os.listdir() == ["in.ll"]

    def test_assembly_outside_functions(self, gradalog):
        write("in.ll", 'module asm "no_such_thing"\ndefine void @f() { ret void }')
        gradalog("cc", "-S", "in.ll").refused("outside functions.*no_such_thing")

    def test_python_gets_an_exception(self):
        with pytest.raises(package.InputError, match=r"c:1: .*`f`.*no_such_thing.*inline assembly"):
            package.grad(package.load(BAD_ASSEMBLY).f)(1.0)

    def test_broken_ir_with_debug_info(self, gradalog):
        flags = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'
        write("in.ll", f"define i32 @f() {{\n%a = add i32 %a, 1\nret i32 %a\n}}\n{flags}")
        gradalog("cc", "-c", "in.ll").refused(r"in\.ll: Only PHI nodes")


class TestFullDisk:
    @pytest.fixture(autouse=True)
    def source(self, gradalog):
        write("square.c", SQUARE)

    def test_an_output(self, gradalog):
        gradalog("cc", "-c", "square.c", "-o", "/dev/full").refused("write /dev/full: No space")

    def test_standard_output(self):
        with open("/dev/full", "w") as full:
            words = [*COMMAND, "grad", "square.c", "--function", "square", "--at", "x=1"]
            done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
        Outcome(done.returncode, "", done.stderr).refused(r"\A.*write standard output: No.*\n\Z")

    def test_a_compiler(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))

        words = [*COMMAND, "cc", "-c", "square.c"]
        done = subprocess.run(words, capture_output=True, text=True, preexec_fn=limit)
        Outcome(done.returncode, "", done.stderr).refused(r"cannot write \S+out\.o: File too")
        assert os.listdir() == ["square.c"]

    @staticmethod
    def fill(monkeypatch, is_there):
        real = Path.write_bytes

        def write_bytes(path, data):
            if is_there(path):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(path, data)

        monkeypatch.setattr(Path, "write_bytes", write_bytes)

    def test_a_snapshot(self, gradalog, monkeypatch):
        self.fill(monkeypatch, lambda path: path.name == "operand.facts")
        outcome = gradalog("facts", "square.c", "--function", "square", "-o", "s")
        outcome.refused(r"cannot write s/facts/operand\.facts: No space")
        assert os.listdir() == ["square.c"]

    def test_the_cache_fails_no_build(self, monkeypatch, tmp_path):
        monkeypatch.setenv("GRADALOG_CACHE", str(tmp_path / "cache"))
        self.fill(monkeypatch, lambda path: path.is_relative_to(tmp_path / "cache"))
        library = package.load("double twice(double x) { return 2 * x; }")
        assert package.grad(library.twice)(1.0) == 2


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except OSError:
        return True


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_nothing_behind(gradalog, tmp_path, number):
    """The compiler stands for one that has a child and a temporary file, and takes long."""
    script = 'touch "$TMPDIR/own"; sleep 600 & echo $! > ../new; mv ../new ../child; wait'
    write("slow.sh", script)
    write("work/square.c", SQUARE)
    Path("temporary").mkdir()
    settings = {"GRADALOG_CLANG": f"sh {tmp_path}/slow.sh", "TMPDIR": str(tmp_path / "temporary")}
    with subprocess.Popen(
        [*COMMAND, "cc", "square.c"],
        cwd="work",
        env=os.environ | settings,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        wait_until(Path("child").exists)
        process.send_signal(number)
        assert process.communicate()[1] == b""
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert (os.listdir("work"), os.listdir("temporary")) == (["square.c"], [])
    wait_until(lambda: has_ended(int(Path("child").read_text())))
