"""Links loaded libraries into one program, in which each keeps its definitions and variables."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from operator import or_
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.program import Program
from gradalog.engine import DatalogError, Row, unescape_symbol
from gradalog.engine.language.sources import read_sources
from gradalog.extract.frontends.source_names import Names, naming_columns, with_symbols
from gradalog.extract.rule_set import PUBLIC_FILES, Rules
from gradalog.extract.tuning import Tuning
from gradalog.ir.code import IRError
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, renamed
from gradalog.ir.values import affixed, spell, symbol
from gradalog.kernels.interface import Linkage


def user_rows(rules: Rules) -> list[tuple[str, Row]]:
    """What the user's files add to the public relations."""
    declarations = rules.program.declarations.values()
    public = [each.name for each in declarations if Path(each.location.file) in PUBLIC_FILES]
    return sorted(
        (relation, tuple(unescape_symbol(x) if isinstance(x, str) else x for x in row))
        for relation, rows in rules.own_rows(public).items()
        for row in rows
    )


def combined(files: Iterable[Path], engine: str = "clingo") -> Rules:
    try:
        # Copies of one file, from different places, would declare its relations twice.
        texts = {" ".join(" ".join(s.text for s in read_sources([f])).split()): f for f in files}
        return Rules(list(texts.values()), engine)
    except DatalogError as error:
        raise InputError(str(error)) from None


@dataclass(frozen=True)
class Part:
    """One library, with its requests resolved."""

    digest: str
    program: Program
    linkage: Linkage

    @cached_property
    def defined(self) -> set[str]:
        module = self.program.module
        return {name for name in module if module.is_defined(name) and name[:5] != "llvm."}

    @cached_property
    def described(self) -> set[str]:
        """What its own rules name by a symbol."""
        rules = self.program.rules
        return {
            spell(str(row[index]).removeprefix("@").replace("*", str(row[0])))
            for relation, row in user_rows(rules)
            for index in naming_columns(rules, relation)
        }


def _require_own_mathematics(part: Part, used: Collection[str]) -> None:
    """A library's row for `round` would also hold where other code rounds."""
    usual = Rules()
    for name in sorted((part.described - part.defined) & usual.formulas.keys()):
        if name in used or usual.intrinsics.get(name) in used:
            raise InputError(
                f"a library's rules describe `{name}`, which code outside it calls too; "
                "give that row to the transformation, or put it on a function of the library's own"
            )


class Host:
    """The program in which the kernels of these libraries' functions are written."""

    def __init__(
        self, called: Sequence[Part], helpers: Sequence[Part], outside: Collection[str] = ()
    ) -> None:
        """`helpers` may use what the `called` define. Other code, which is added later, has the
        names `outside`."""
        self._renamed: dict[str, dict[str, str]] = {}
        parts = list({part.digest: part for part in (*called, *helpers)}.values())
        taken = set(outside)
        for part in parts:
            others = [each for each in called if each.digest != part.digest]
            _require_own_mathematics(part, {*outside, *chain(*(x.program.module for x in others))})
            theirs = (x.described | (set(x.program.module) - x.defined) for x in others)
            claimed = taken.union(*theirs) if part in called else taken
            self._renamed[part.digest] = self._apart(part, claimed)
            taken |= part.defined
        self.linkage = Linkage(
            {self.symbol(x.digest, n): own for x in parts for n, own in x.linkage.shared.items()},
            states=tuple(state for part in parts for state in part.linkage.states),
            flags=tuple(flag for part in parts for flag in part.linkage.flags),
        )
        if len(set(self.linkage.shared.values())) < len(self.linkage.shared):
            raise InputError("one library with variables is used under two sets of rules; use one")
        tuning = reduce(or_, (part.program.tuning for part in parts), Tuning())
        self.program = Program(self._linked(parts), Rules(), tuning, for_host=True)
        self._files = [path for part in parts for path in part.program.rules.files]
        self._engine = parts[0].program.rules.engine if parts else "clingo"

    @staticmethod
    def _apart(part: Part, claimed: set[str]) -> dict[str, str]:
        """New names for those of its definitions that others mean something else by."""
        for name in sorted(part.defined & part.described & claimed):
            raise InputError(
                f"a library's rules describe its `{symbol(name)}`, and other code has something "
                "else of that name; rename one of them, or load the sources together"
            )
        clashing = part.defined & (claimed | Rules().formulas.keys()) - part.described
        return {name: affixed(name, f".of_{part.digest[:8]}") for name in clashing}

    def _linked(self, parts: Sequence[Part]) -> Module:
        whole, statics = Native(""), []
        for part in parts:
            module, names = part.program.module, self._renamed[part.digest]
            # The linker would drop a static that only a rule names.
            own = [x for x in part.defined if module.is_static(x)]
            statics += [names.get(name, name) for name in own]
            for name in {*own, *names}:
                module.set_linkage(name, "")
            try:
                whole.link(Native(renamed(str(module), names), whole))
            except IRError as error:
                raise InputError(f"the libraries cannot be linked together: {error}") from None
        module = Module(str(whole))
        for name in statics:
            module.set_linkage(name, "internal")
        return module

    def symbol(self, digest: str, name: str) -> str:
        """Of a definition in that part."""
        return self._renamed[digest].get(name, name)

    def adopt(self, added: Rules, names: Names, rows: str = "") -> None:
        """Gives the program the libraries' own rules, the `added` ones, which may use any of
        `names`, and `rows`, which have symbols."""
        files = *self._files, *with_symbols(added, names).files
        self.program.rules = combined(files, self._engine).with_text(rows)
