"""Parse, check and run a subset of Soufflé's Datalog, on clingo's grounder or on Soufflé."""

from .cache import cache_directory, cached
from .child import Limits
from .errors import DatalogError, LimitReached, Location
from .evaluation import ENGINES, evaluate
from .program import Program, load_program
from .relation_files import read_relations, write_relations
from .souffle import souffle_path
from .symbols import escape_symbol, unescape_symbol
from .syntax import Column, Database, Declaration, Row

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
    "cache_directory",
    "cached",
    "escape_symbol",
    "evaluate",
    "load_program",
    "read_relations",
    "souffle_path",
    "unescape_symbol",
    "write_relations",
]
