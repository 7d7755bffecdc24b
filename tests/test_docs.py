"""The manual's commands run and print what it shows, and its links and paths lead somewhere."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
INDEX = ROOT / "docs" / "README.md"
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
RUNNABLE = ("gradalog ", "make demo", "./", "cd ", "cat ", "grep ")
SAVED = re.compile(r"```c\n([^`]*)```\n\nWith that as `(\w+\.c)`")
LINK = re.compile(r"\]\((?!\w+:)([^)]+)\)")
# What these print changes with every edit of the rules, so only its gist must stay.
EXPLAINS = re.compile(r"gradalog (why|why-not|query|diff|rules profile) |.*# refused")


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [text for kind, text in FENCED.findall(read(page)) if kind == language]


def transcript(page):
    """Each command of the page's console blocks, with the output shown below it."""
    steps = [s for text in blocks(page, "console") for s in re.split(r"(?m)^\$ ", text)[1:]]
    return [step.split("\n", 1) for step in steps if step.startswith(RUNNABLE)]


def words(output):
    return [float(word) if NUMBER.fullmatch(word) else word for word in output.split()]


def gist(output):
    """The row that a proof is of, or else the first line; less the names that LLVM made up."""
    proved = re.search(r"(?m)^\S* +((no )?\w+\(.*\))", output)
    return re.sub(r'"%[^"]*"', "", proved[1] if proved else output.partition("\n")[0]).split()


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a stand-in for a checkout whose .venv is filled."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "Makefile", tmp_path)
    command = tmp_path / ".venv" / "bin" / "gradalog"
    command.parent.mkdir(parents=True)
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m gradalog.cli "$@"\n')
    command.chmod(0o755)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    environment["PATH"] = f"{command.parent}{os.pathsep}{environment['PATH']}"

    folder = [tmp_path]

    def run(line):
        if line.startswith("cd "):
            folder[0] /= line.removeprefix("cd ")
            return ""
        if line.startswith("make "):
            if not shutil.which("make"):
                pytest.skip("make is not installed")
            line += " --assume-old=venv"
        done = subprocess.run(
            line, shell=True, cwd=folder[0], env=environment, capture_output=True, text=True
        )
        is_refused = line.endswith("# refused")
        assert done.returncode == is_refused, f"{line}\n{done.stderr}"
        return done.stderr if is_refused else done.stdout

    return run


@pytest.mark.parametrize("page", list(filter(transcript, PAGES)), ids=lambda page: page.name)
def test_commands_print_what_the_page_shows(page, shell, tmp_path, request):
    for text, name in SAVED.findall(read(page)):
        (tmp_path / name).write_text(text)
    done, rest = "", read(page)
    for command, shown in transcript(page):
        if EXPLAINS.match(command):
            printed = shell(command)
            if request.config.getoption("--update-snapshots"):
                before, _, rest = rest.partition(f"$ {command}\n{shown}")
                done += f"{before}$ {command}\n{printed}"
                page.write_text(done + rest, encoding="utf-8")
            else:
                assert gist(printed) == gist(shown), f"{command}: see --update-snapshots"
            continue
        expected = [pytest.approx(w) if isinstance(w, float) else w for w in words(shown)]
        assert words(shell(command)) == expected, command


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_python_prints_what_the_page_shows(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = "\n".join(blocks(page, "pycon"))
    test = doctest.DocTestParser().get_doctest(text, {"__name__": "page"}, page.name, str(page), 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("mode", ["reverse", "forward", "split"])
def test_the_header_has_the_documented_signatures(mode, shell, tmp_path):
    source = "double f(const double *x, double a, int n) { return a * x[n]; }"
    (tmp_path / "f.c").write_text(source)
    shell(f"gradalog emit f.c --function f --mode {mode} -o f.ll --header f.h")

    def prototypes(text):
        found = re.findall(r"(?m)^\w+ \*?f_\w+\([^)]*\)", re.sub(r"/\*.*?\*/", "", text))
        return {"".join(each.split()) for each in found}

    written = prototypes(read(tmp_path / "f.h"))
    assert written
    assert written <= prototypes(read(ROOT / "docs" / "reference" / "commands.md"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", read(page)))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", read(page)))
    for link in LINK.findall(prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def is_in_the_source(path):
    """As against a snapshot's files, a command's output, or a quotient."""
    first = path.partition("/")[0]
    is_folder = first != "build" and (ROOT / first).is_dir()
    return is_folder or path.endswith((".py", ".dl", ".c", ".md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_paths_exist(page):
    named = re.findall(r"(?<![\w./$-])\w+/(?:[\w./]*[\w/])?(?![\w/-])", LINK.sub("]", read(page)))
    # The comments of rule files name their neighbours from within rules/.
    starts = [ROOT, ROOT / "rules", *(ROOT / "rules").glob("*/")]
    paths = filter(is_in_the_source, named)
    assert [path for path in paths if not any((start / path).exists() for start in starts)] == []


def test_the_index_lists_every_page():
    listed = {(INDEX.parent / link).resolve() for link in LINK.findall(read(INDEX))}
    assert [p for p in PAGES if p.name != "README.md" and p.resolve() not in listed] == []
