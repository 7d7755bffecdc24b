"""Rust's standard library, and workspaces that cargo builds."""

import re
import shutil
from pathlib import Path

import pytest
from running import run, write

from gradalog.base.errors import InputError
from gradalog.driver.cargo.invocation import Invocation
from gradalog.driver.cargo.settings import read_settings
from gradalog.ir.rust_symbols import rust_path

TESTS = Path(__file__).parent
DRIVER = TESTS / "programs" / "driver.c"
needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")


@needs_cargo
@pytest.mark.parametrize(
    ("name", "mode"),
    [("collections", "reverse"), ("enum_words", "forward"), ("enum_pointers", "reverse")],
)
def test_kernel(gradalog, name, mode):
    source = TESTS / "languages" / f"{name}.rs"
    gradalog("cc", "-O0", source, DRIVER, f"-DMODE_{mode}", "-o", "case").succeeded()
    run("./case").succeeded()


@needs_cargo
def test_short_floats_share_their_bytes_with_a_pointer(gradalog):
    flags = ["-O0", "-DMODE_reverse", "-DSTEP=1e-2", "-DTOLERANCE=1e-3"]
    gradalog("cc", *flags, TESTS / "languages" / "enum_halves.rs", DRIVER, "-o", "case").succeeded()
    run("./case").succeeded()


@needs_cargo
def test_no_derivative_is_lost_in_text(gradalog):
    source = TESTS / "languages" / "lost_in_text.rs"
    messages = gradalog("cc", "-shared", source, "-o", "case.so").refused().err
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if cause := line.partition("// refuse: ")[2]:
            assert re.search(rf"(?m)^(?=.*{cause}).*lost_in_text\.rs:{number}\b", messages), line


@needs_cargo
def test_the_example_in_a_debug_build(tmp_path, monkeypatch):
    monkeypatch.chdir(TESTS.parent / "examples" / "cargo")
    printed = run("cargo", "run", "--offline", "--locked", "--target-dir", tmp_path).succeeded().out
    assert printed == "decay 2.0000, enzyme 0.6000\n"


@needs_cargo
def test_a_workspace_with_macros_scripts_and_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TESTS / "cargo", tmp_path / "a workspace"))
    shutil.copytree(run("gradalog-rustc", "--crate-path").succeeded().out.strip(), "gradalog")
    monkeypatch.setenv("RUSTC_WRAPPER", "gradalog-rustc")
    monkeypatch.setenv("CARGO_TARGET_DIR", "target")
    assert run("cargo", "run", "--offline", "--release").succeeded().out == "all agree\n"
    write("parts/parts.dl", 'partial("parts::quantise", 0, "1 +").')
    run("cargo", "build", "--offline", "--release").refused(r"parts\.dl:1")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('rule = ["a.dl"]', "did you mean `rules`"),
        ('rules = "a.dl"', "a list of strings"),
        ('tape-budget = "lots"', "no tape budget"),
    ],
)
def test_faulty_settings(tmp_path, table, message):
    write(tmp_path / "Cargo.toml", f"[package.metadata.gradalog]\n{table}")
    with pytest.raises(InputError, match=message):
        read_settings(Invocation(["rustc"], str(tmp_path), {}))


def test_a_note_keeps_no_secrets(monkeypatch):
    monkeypatch.setenv("CARGO_REGISTRY_TOKEN", "secret")
    monkeypatch.setenv("CARGO_PKG_NAME", "a")
    words = ["rustc", "--crate-name", "a", "--out-dir", "out", "-C", "lto=fat"]
    note = Invocation.of([*words, "--emit=dep-info,link"])
    assert note.environment == {"CARGO_PKG_NAME": "a"}
    assert not note.value("-Clto")
    assert Invocation.of([*words, "--emit=dep-info,metadata"]) is None


@pytest.mark.parametrize(
    ("symbol", "path"),
    [
        ("_RNvNtCsgEmfK2I1SDS_4core3fmt5write", "core::fmt::write"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_RNvXs7_NtNtCsgE_4core3fmt5floatdNtB7_7Display3fmt", "core::fmt::float::f64::fmt"),
        ("_RNvMs3_NtCsl_5alloc7raw_vecINtB5_6RawVechE4growB7_", "alloc::raw_vec::RawVec::grow"),
        ("_ZN1m25_$LT$impl$u20$m..Disc$GT$4area17h0123456789abcdefE", "m::Disc::area"),
        # A method that a program adds to a type of the library is the program's.
        ("_ZN39_$LT$std..fs..File$u20$as$u20$m..Io$GT$3put17h0123456789abcdefE", "m::Io::put"),
        ("_ZN4grid5scaleEd", ""),
        ("_RNvB_1a", ""),
    ],
)
def test_paths(symbol, path):
    assert "::".join(rust_path(symbol)) == path
