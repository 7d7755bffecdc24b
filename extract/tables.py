"""The rule set, and what preparation must know of its tables before there are facts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import gradalog.rules
from gradalog.engine import Database, evaluate, load_program, unescape_symbol
from gradalog.extract.errors import InputError
from gradalog.ir.formula import Call, FormulaError, Variable, parse_formula, walk

RULES_FOLDER = Path(gradalog.rules.__file__).parent
REGISTER_FORM = "gradalog.registers."
"""The prefix of a wrapper that takes in registers what a library function takes in memory."""

_TABLES = ("shielded", "formula_of", "formula_arity", "substitute", "mere_hint", "partial")


def stem_of(symbol: str) -> str:
    """A function's name less the suffix by which an intrinsic, or one of ours, names its types."""
    if symbol.startswith(REGISTER_FORM):
        return symbol.removeprefix(REGISTER_FORM)
    if symbol.startswith(("llvm.", "gradalog.")):
        return re.sub(r"(\.(v\d+)?(i|f|bf|ppcf|p)\d+)+$", "", symbol)
    return symbol


class Rules:
    """Our rules with the user's, and the engine that runs them."""

    def __init__(self, files: Sequence[Path] = (), engine: str = "clingo") -> None:
        self.files, self.engine = tuple(files), engine
        self.program = load_program([RULES_FOLDER / "main.dl", *files])
        tables = {
            name: [tuple(unescape_symbol(str(cell)) for cell in row) for row in rows]
            for name, rows in evaluate(self.program, {}, outputs=_TABLES).items()
        }
        self.shielded = frozenset(name for (name,) in tables["shielded"])
        self.hints = frozenset(name for (name,) in tables["mere_hint"])
        self.substitutes = {row[0]: row[1] for row in tables["substitute"]}
        self.formulas: dict[str, list[str]] = defaultdict(list)
        for stem, formula in tables["formula_of"]:
            self.formulas[stem].append(formula)
        self._check_formulas(tables["partial"], {n: int(k) for n, k in tables["formula_arity"]})

    def derive(self, facts: Database, outputs: Sequence[str] | None = None) -> Database:
        return evaluate(self.program, facts, self.engine, outputs)

    def _check_formulas(self, partials: list[tuple[str, ...]], arities: dict[str, int]) -> None:
        faults = []
        seen: dict[tuple[str, str], str] = {}
        for function, index, text in partials:
            try:
                if seen.setdefault((function, index), text) != text:
                    raise FormulaError(f'"{seen[function, index]}" is given too; keep one of them')
                _check_formula(text, arities)
            except FormulaError as error:
                row = f'partial("{function}", {index}, "{text}")'
                faults.append(f"{self._place_of(text)}: in {row}: {error}")
        if faults:
            raise InputError("\n".join(faults))

    def _place_of(self, text: str) -> str:
        for path in self.files:
            lines = path.read_text(errors="replace").splitlines()
            for number, line in enumerate(lines, 1):
                if f'"{text}"' in line:
                    return f"{path}:{number}"
        return ", ".join(map(str, self.files))


def _check_formula(text: str, arities: dict[str, int]) -> None:
    for node in walk(parse_formula(text)):
        match node:
            case Call("complex") | Variable("y", 1):
                raise FormulaError("a partial is real; use x0, x1... and y")
            case Variable("y", index) if index:
                raise FormulaError("the result is written y")
            case Call(name) if name not in arities:
                raise FormulaError(f"`{name}` is not a function of libm; write it out in those")
            case Call(name, operands) if len(operands) != arities[name]:
                raise FormulaError(f"`{name}` takes {arities[name]} argument(s)")
