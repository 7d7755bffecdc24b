"""Evaluate a program on Soufflé: by its compiled bindings if there are any, or its interpreter.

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
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeGuard

from gradalog.base.cache import cache_directory, evict
from gradalog.base.files import staged
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.engine.backends.child import Limits, run_in_child, souffle_path
from gradalog.engine.language import syntax
from gradalog.engine.language.errors import DatalogError
from gradalog.engine.language.phrases import Phrases
from gradalog.engine.language.strata import reachable
from gradalog.engine.language.syntax import Aggregate, Clause, Database, Node, Operation, Value
from gradalog.engine.program import Program
from gradalog.engine.relation_files import read_rows, write_relations

KEPT_RULE_SETS = 4
_LIBRARY, _MODULE, _STAMP = "_SwigInterface.so", "SwigInterface.py", "stamp"
# The text is checked already and has no subsumption, and both of these passes are quadratic.
_SKIPPED = "SemanticChecker,SubsumptionQualifierTransformer"
_OPTIONS = ("--no-preprocessor", "--wno=all", f"--disable-transformers={_SKIPPED}")


def require_souffle() -> Path:
    if found := souffle_path():
        return found.absolute()
    chosen = os.environ.get("GRADALOG_SOUFFLE")
    cause = "Soufflé is not on the PATH"
    if chosen:
        cause = f"GRADALOG_SOUFFLE is {chosen!r}, which is not a program"
    raise DatalogError(
        f"{cause}; install Soufflé 2.4 or later (https://souffle-lang.github.io/install) and put "
        "it on the PATH or in GRADALOG_SOUFFLE, or use the built-in engine, clingo"
    )


def run_souffle(program: Program, given: Database, outputs: list[str], limits: Limits) -> Database:
    """`given` has an entry for each relation that the outputs depend on."""
    souffle, filled = require_souffle(), [name for name, rows in given.items() if rows]
    mode = os.environ.get("GRADALOG_SOUFFLE_MODE", "")
    if mode not in ("", "bindings", "interpreter"):
        raise DatalogError(f"GRADALOG_SOUFFLE_MODE is {mode!r}; choose bindings or interpreter")
    if mode != "interpreter":
        bindings = Bindings(program, filled)
        if mode == "bindings" and not bindings.are_compiled():
            print("gradalog: compiling Soufflé's bindings, once for these rules", file=sys.stderr)
            bindings.compile(souffle)
        if bindings.are_compiled():
            return bindings.run(given, outputs, limits)
    return _Script(program, filled, outputs).run(given, outputs, limits)


def _may_divide_by_zero(node: Node) -> TypeGuard[Operation]:
    divides = isinstance(node, Operation) and node.operator in ("/", "%")
    return divides and not isinstance(syntax.children(node)[1], syntax.Constant)


class _Guarded(Phrases):
    """Dividing by zero kills Soufflé, and it may divide before it tests. So these rules divide by
    one instead, and then drop the row as clingo does."""

    def body(self, owner: Clause | Aggregate, bindings: Mapping[str, Value]) -> str:
        own = (owner.head, *owner.body) if isinstance(owner, Clause) else syntax.children(owner)
        divisions = filter(_may_divide_by_zero, syntax.walk(own, into_aggregates=False))
        guards = [f"{self.condition(each.right, bindings, True)} != 0" for each in divisions]
        return ", ".join(filter(None, [super().body(owner, bindings), *guards]))

    def condition(self, node: Node, bindings: Mapping[str, Value], nested: bool = False) -> str:
        if not _may_divide_by_zero(node):
            return super().condition(node, bindings, nested)
        left, right = (self.condition(side, bindings, True) for side in (node.left, node.right))
        return f"({left} {node.operator} ({right} + (lnot {right})))"

    def clause(self, clause: Clause) -> str:
        head, body = self.condition(clause.head, {}), self.body(clause, {})
        return f"{head} :- {body}." if body else f"{head}."


class _Script:
    """The part of a program that `outputs` depend on, as one file. The types are checked already,
    so it has only their kinds."""

    def __init__(self, program: Program, given: Iterable[str], outputs: Iterable[str]) -> None:
        """`given` names the relations that will get rows, beyond those that always may."""
        relations = dict.fromkeys(reachable(program.dependencies, outputs))
        self._program, self._stated, code = program, Database(), []
        for clause in (each for each in program.clauses if each.head.relation in relations):
            # In a fact file, the empty symbol could be a blank line.
            if (row := syntax.stated_row(clause)) is None or "" in row:
                code.append(clause)
            else:
                self._stated.setdefault(clause.head.relation, []).append(row)
        derived = program.translated.keys() - {*program.inputs, *program.facts, *given}
        self._inputs = [name for name in relations if name not in derived]
        lines = [_declaration(program.declarations[name]) for name in relations]
        lines += [f".input {name}" for name in self._inputs]
        lines += [f".output {name}" for name in outputs]
        self._text = "\n".join([*lines, *map(_Guarded().clause, code), ""])

    def run(self, given: Database, outputs: Iterable[str], limits: Limits) -> Database:
        rows = {name: [*self._stated.get(name, ()), *given.get(name, ())] for name in self._inputs}
        with scratch_folder() as folder:
            write_relations(folder, rows, ".facts")
            run_in_child("Soufflé", lambda: self._derive_in(folder), limits)
            return {
                name: read_rows(folder / f"{name}.csv", self._program.declaration(name), exact=True)
                for name in outputs
            }

    def _derive_in(self, folder: Path) -> bytes:
        souffle, rules = require_souffle(), write_file(folder / "program.dl", self._text)
        os.chdir(folder)
        os.execv(souffle, [str(souffle), *_OPTIONS, rules.name])


def _declaration(declared: syntax.Declaration) -> str:
    columns = (f"{c.name}: {'number' if c.is_number else 'symbol'}" for c in declared.columns)
    return f".decl {declared.name}({', '.join(columns)})"


class Bindings(_Script):
    """Soufflé's Python bindings of a whole program: compiling them, keeping and running them."""

    def __init__(self, program: Program, given: Iterable[str] = ()) -> None:
        super().__init__(program, given, program.declarations)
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
                [souffle, *_OPTIONS, "--swig=python", "rules.dl"],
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

    def _derive_in(self, folder: Path) -> bytes:
        with contextlib.suppress(OSError):
            os.utime(self.folder)
        sys.path.insert(0, str(self.folder))
        instance = importlib.import_module(Path(_MODULE).stem).newInstance("rules")
        instance.loadAll(str(folder))
        instance.run()
        instance.printAll(str(folder))
        return b""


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
