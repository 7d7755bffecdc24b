"""A wheel holds the whole package, and works away from the checkout."""

import os
import shutil
import site
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
FOLDERS = PROJECT["tool"]["setuptools"]["package-dir"]
SUFFIXES = {".c", ".css", ".html", ".js", ".py", ".dl", ".h", ".lark", ".typed", ".rs", ".toml"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that no earlier build's leftovers can fill a gap."""
    tree, output = tmp_path_factory.mktemp("tree"), tmp_path_factory.mktemp("wheel")
    for folder in FOLDERS.values():
        shutil.copytree(ROOT / folder, tree / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "bin", tree / "bin")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tree)
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    run(sys.executable, "-P", "-c", build, output, cwd=tree)
    (built,) = output.glob("*.whl")
    return built


def test_the_wheel_holds_every_source_and_data_file(wheel):
    expected = {
        Path(*package.split("."), path.relative_to(ROOT / folder)).as_posix()
        for package, folder in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.suffix in SUFFIXES or path.parent.name == "enzyme"
    }
    assert {Path(name).suffix for name in expected} == {"", *SUFFIXES}
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    launchers = {name for name in names if ".data/scripts/" in name}
    assert names - launchers == expected
    assert {Path(name).name for name in launchers} == set(os.listdir(ROOT / "bin"))


def test_the_installed_command_gives_a_gradient(wheel, tmp_path):
    home = tmp_path / "an environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    (packages,) = home.glob("lib/python*/site-packages")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(packages)
    # This lends our dependencies without running our own .pth files, which lead to the checkout.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    shutil.copy(ROOT / "examples" / "norm.c", tmp_path)
    environment = os.environ | {"PYTHONPATH": "", "GRADALOG_CACHE": str(tmp_path / "cache")}

    def python(code, *arguments):
        return run(home / "bin" / "python", "-c", code, *arguments, cwd=tmp_path, env=environment)

    place = python("import gradalog.rules; print(gradalog.rules.__file__)")
    assert Path(place.strip()).is_relative_to(packages)
    script = (
        "import sys, importlib.metadata as m;"
        "sys.exit(m.distribution('gradalog').entry_points['gradalog-main'].load()())"
    )
    printed = python(script, "grad", "norm.c", "--function", "norm", "--at", "x=3,4", "n=2")
    assert [float(line.split()[-1]) for line in printed.splitlines()] == pytest.approx(
        [5, 0.6, 0.8]
    )
