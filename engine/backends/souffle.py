"""Evaluate a program on Soufflé: by its compiled bindings if there are any, or its interpreter."""

import os
import shutil
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gradalog.base.scratch import scratch_folder, write_file
from gradalog.engine.backends.child import Limits, run_in_child
from gradalog.engine.backends.souffle_text import OPTIONS, program_text
from gradalog.engine.language.errors import DatalogError
from gradalog.engine.language.syntax import Database, Row
from gradalog.engine.program import Program
from gradalog.engine.relation_files import read_rows, write_relations


def souffle_path() -> Path | None:
    """The program that GRADALOG_SOUFFLE names, or else `souffle` on the PATH."""
    found = shutil.which(os.environ.get("GRADALOG_SOUFFLE") or "souffle")
    return Path(found) if found else None


def run_souffle(
    program: Program,
    facts: Mapping[str, Sequence[Row]],
    needed: Collection[str],
    outputs: Sequence[str],
    limits: Limits,
) -> Database:
    souffle = require_souffle()
    if (mode := _mode()) != "interpreter":
        from gradalog.engine.backends.souffle_bindings import Bindings

        bindings = Bindings(program, facts)
        if mode == "bindings" and not bindings.are_compiled():
            print("gradalog: compiling Soufflé's bindings, once for these rules", file=sys.stderr)
            bindings.compile(souffle)
        if bindings.are_compiled():
            return bindings.run(facts, outputs, limits)
    with scratch_folder() as folder:
        write_relations(folder, facts, ".facts")
        clauses = [clause for clause in program.clauses if clause.head.relation in needed]
        write_file(folder / "program.dl", program_text(program, needed, facts, outputs, clauses))

        def work() -> bytes:
            os.chdir(folder)
            os.execv(souffle, [str(souffle), *OPTIONS, "program.dl"])

        run_in_child("Soufflé", work, limits)
        return {
            name: read_rows(folder / f"{name}.csv", program.declarations[name], exact=True)
            for name in outputs
        }


def _mode() -> str:
    mode = os.environ.get("GRADALOG_SOUFFLE_MODE", "")
    if mode not in ("", "bindings", "interpreter"):
        raise DatalogError(f"GRADALOG_SOUFFLE_MODE is {mode!r}; choose bindings or interpreter")
    return mode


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
