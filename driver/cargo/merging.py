"""Finds the crates that a program's requests reach, and compiles them together with the
derivatives. Whole crates are taken, so that each static and each function's address stays one."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import or_

from gradalog.base.timings import STOPWATCH, stage
from gradalog.driver.cargo.bitcode import crate_bitcode
from gradalog.driver.cargo.inputs import Input
from gradalog.driver.cargo.invocation import Invocation
from gradalog.driver.cargo.settings import read_settings, watch
from gradalog.driver.native.back_end import compiled
from gradalog.driver.program import Program
from gradalog.extract.frontends.inputs import link_ir, open_program
from gradalog.extract.frontends.toolchain import rustc
from gradalog.extract.requests.markers import requesting_functions
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module
from gradalog.ir.rust_symbols import rust_path
from gradalog.ir.values import symbol


class _Selection:
    """Crates go by their stems."""

    def __init__(self, inputs: Sequence[Input], rules: Rules) -> None:
        self._symbols = {each: [o.symbols for o in each.objects()] for each in inputs}
        self._inputs = {each: each.crate.stem for each in inputs if each.crate}
        for each in [each for each in self._inputs if each.path.suffix == ".o"]:
            names = self._symbols[each][0].defined
            if any(rules.stem(name) in rules.tables["allocator_prelude"] for name in names):
                del self._inputs[each]  # rustc adds it to a program, and writes no IR for it
        self.crates = {each.crate.stem: each.crate for each in inputs if each.crate}
        self._homes = {
            name: stem
            for each, stem in self._inputs.items()
            for symbols in self._symbols[each]
            for name in symbols.defined
        }
        self.merged = {stem for each, stem in self._inputs.items() if each.makes_request()}

    @property
    def replaced(self) -> list[Input]:
        return [each for each, stem in self._inputs.items() if stem in self.merged]

    def _linked(self) -> Native:
        with stage("front end"):
            crates = [self.crates[stem] for stem in sorted(self.merged)]
            units = [(f"the crate `{crate.name}`", crate_bitcode(crate)) for crate in crates]
        return link_ir(units)

    def live_code(self) -> Native:
        """Most of a library is of no use to one program, and would only cost time."""
        others = self._symbols.keys() - self.replaced
        needed = {n for each in others for symbols in self._symbols[each] for n in symbols.needed}
        native = self._linked()
        return native.keep_only(needed | {n for n in native.linkable() if not rust_path(n)})

    def _may_hold_targets(self) -> Iterable[str]:
        """Of a call through a pointer: the user's crates, and those that build on a merged one."""
        for stem, crate in self.crates.items():
            if crate.is_local or not self.merged.isdisjoint(crate.externs):
                yield stem

    def widen(self, roots: Collection[str]) -> bool:
        """Takes in the crates that these functions call. Tells whether there were any."""
        module, count = Module(str(self._linked().keep_only(roots))), len(self.merged)
        declared = (symbol(name) for name in module if not module.is_defined(name))
        self.merged |= {self._homes[name] for name in declared if name in self._homes}
        if any(lines.calls_through_pointer(module, name) for name in module.bodies()):
            self.merged |= set(self._may_hold_targets())
        return len(self.merged) > count


def merged_object(own: Invocation, inputs: Sequence[Input]) -> tuple[bytes, list[Input]]:
    """With the inputs that it stands for."""
    rustc()  # which refuses one whose IR is too new
    crates = {each.crate.stem: each.crate for each in inputs if each.crate} | {own.stem: own}
    settings = {stem: read_settings(crate) for stem, crate in crates.items()}
    files = list(dict.fromkeys(path for each in settings.values() for path in each.rules))
    watch(own, files)
    with STOPWATCH.watching(settings[own.stem].timings):
        selection = _Selection(inputs, rules := Rules(files))
        selection.merged |= {stem for stem in selection.crates if settings[stem].rules}
        with stage("reading IR"):
            module = Module(str(selection.live_code()))
            roots = [*map(symbol, requesting_functions(module)), *(h for _, h in rules.companions)]
            while selection.widen(roots):
                pass
            module = open_program(selection.live_code())
        merged = [crates[stem] for stem in selection.merged]
        debug = any(crate.has_debug_info for crate in merged)
        program = Program(module, rules, reduce(or_, (s.tuning for s in settings.values())))
        program.resolve(keep_debug_info=debug)
        level = max(crate.level for crate in merged)
        return compiled(program.finish(debug), ".o", level, ""), selection.replaced
