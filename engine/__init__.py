"""Parse, check and run a subset of Soufflé's Datalog, on clingo's grounder or on Soufflé."""

from gradalog.engine.backends.child import Limits, souffle_path
from gradalog.engine.evaluation import ENGINES, evaluate
from gradalog.engine.language.errors import DatalogError, LimitReached, Location
from gradalog.engine.language.syntax import Column, Database, Declaration, Row
from gradalog.engine.program import Program, load_program
from gradalog.engine.relation_files import read_relations, write_relations
from gradalog.engine.symbols import escape_symbol, unescape_symbol

__all__ = [
    "ENGINES",
    "Column",
    "Database",
    "DatalogError",
    "Declaration",
    "LimitReached",
    "Limits",
    "Location",
    "Program",
    "Row",
    "escape_symbol",
    "evaluate",
    "load_program",
    "read_relations",
    "souffle_path",
    "unescape_symbol",
    "write_relations",
]
