"""Runs the scripts of tests/traps: ordinary programs on which a derivative easily goes wrong.

Each runs in an empty folder, with `gradalog` and `python` on the PATH, and must exit with 0. `$CC`
is the plain C compiler. A line `# needs: PROGRAM` skips the script where that program is missing.
A case that is one C file belongs in tests/programs.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from running import run

from gradalog.extract.frontends.toolchain import toolchain

INTERPRETERS = {".sh": "bash", ".py": sys.executable}
TRAPS = Path(__file__).parent / "traps"
SCRIPTS = sorted(path for path in TRAPS.iterdir() if path.suffix in INTERPRETERS)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_trap(script, tmp_path, monkeypatch):
    for program in re.findall(r"(?m)^# needs: (\S+)", script.read_text(encoding="utf-8")):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("CC", shlex.join(toolchain().arguments([])))
    run(INTERPRETERS[script.suffix], script).succeeded()
