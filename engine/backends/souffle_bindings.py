"""Soufflé's Python bindings of a rule set: compiling them, keeping them and running them.

Plain facts are inputs, not code, so programs that differ only in their rows share the bindings.
"""

import contextlib
import hashlib
import importlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gradalog.base.cache import cache_directory, evict
from gradalog.base.files import staged
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.engine.backends.child import Limits, run_in_child
from gradalog.engine.backends.souffle_text import OPTIONS, program_text
from gradalog.engine.language.errors import DatalogError
from gradalog.engine.language.syntax import Database, Row, stated_row
from gradalog.engine.program import Program
from gradalog.engine.relation_files import read_rows, write_relations

KEPT_RULE_SETS = 4
_LIBRARY, _MODULE, _STAMP = "_SwigInterface.so", "SwigInterface.py", "stamp"


class Bindings:
    def __init__(self, program: Program, given: Iterable[str] = ()) -> None:
        """`given` names the relations that will get rows, beyond those that always may."""
        self._program = program
        self._stated: Database = {}
        rules = []
        for clause in program.clauses:
            row = stated_row(clause)
            # In a fact file, the empty symbol could be a blank line.
            if row is None or "" in row:
                rules.append(clause)
            else:
                self._stated.setdefault(clause.head.relation, []).append(row)
        derived = {clause.head.relation for clause in rules}
        derived -= {*program.inputs, *self._stated, *given}
        self._inputs = [name for name in program.declarations if name not in derived]
        relations = program.declarations
        self._text = program_text(program, relations, self._inputs, relations, rules)
        key = f"{sysconfig.get_config_var('SOABI')}\n{self._text}"
        self.folder = cache_directory() / "souffle" / hashlib.sha256(key.encode()).hexdigest()[:32]

    def are_compiled(self, level: int = 0) -> bool:
        """Whole, and optimised at this level or above."""
        try:
            stamp = (self.folder / _STAMP).read_bytes()
            return any(stamp == _stamp(self.folder, each) for each in range(level, 4))
        except OSError:
            return False

    def compile(self, souffle: Path, level: int = 0) -> None:
        if not shutil.which("swig"):
            raise DatalogError(
                "Soufflé's bindings need swig, which is not on the PATH; install it, "
                "or let Soufflé's interpreter run the rules"
            )
        # Made first, so that a cache that cannot be written is found before the long wait.
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with staged(self.folder, is_folder=True) as draft, scratch_folder() as work:
            write_file(work / "rules.dl", self._text)
            _write_python_config(work, level)
            done = subprocess.run(
                [souffle, *OPTIONS, "--swig=python", "rules.dl"],
                cwd=work,
                env=os.environ | {"PATH": f"{work}{os.pathsep}{os.environ.get('PATH', '')}"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            if done.returncode or not (work / _LIBRARY).exists():
                said = "\n".join(done.stdout.decode(errors="replace").splitlines()[:20])
                raise DatalogError(
                    "Soufflé could not compile its bindings, which needs a C++ compiler and "
                    f"Python's headers; its interpreter still serves. It said:\n{said}"
                )
            draft.mkdir()
            for file in (_LIBRARY, _MODULE):
                shutil.copy(work / file, draft)
            write_file(draft / _STAMP, _stamp(draft, level))
        evict(self.folder.parent, KEPT_RULE_SETS)

    def run(
        self, facts: Mapping[str, Sequence[Row]], outputs: Sequence[str], limits: Limits
    ) -> Database:
        with contextlib.suppress(OSError):
            os.utime(self.folder)
        rows = {name: [*self._stated.get(name, ()), *facts.get(name, ())] for name in self._inputs}
        with scratch_folder() as folder:
            write_relations(folder, rows, ".facts")

            def work() -> bytes:
                sys.path.insert(0, str(self.folder))
                instance = importlib.import_module(Path(_MODULE).stem).newInstance("rules")
                instance.loadAll(folder)
                instance.run()
                instance.printAll(folder)
                return b""

            run_in_child("Soufflé", work, limits)
            declarations = self._program.declarations
            return {
                name: read_rows(Path(folder, f"{name}.csv"), declarations[name], exact=True)
                for name in outputs
            }


def _stamp(folder: Path, level: int) -> bytes:
    sizes = [(folder / name).stat().st_size for name in (_LIBRARY, _MODULE)]
    return f"-O{level} {sizes}".encode()


def _write_python_config(folder: Path, level: int) -> None:
    """Soufflé asks `python3-config` for its flags, which may be another Python's, at `-O3 -g`."""
    include = shlex.quote(f"-I{sysconfig.get_path('include')}")
    flags = shlex.quote(f"{include} -O{level:d} -fwrapv -fno-openmp -w")
    script = folder / "python3-config"
    write_file(script, f'#!/bin/sh\n[ "$1" = --cflags ] && printf %s {flags} || printf %s -s\n')
    script.chmod(0o755)
