"""The link of `gradalog cc`, at which requests are resolved across files and archives."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from gradalog.base.scratch import write_file
from gradalog.driver.cc.merging import unit_symbols
from gradalog.driver.cc.objects import Compilation
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.driver.native.outputs import run_linker
from gradalog.driver.native.selection import Object, Selection
from gradalog.extract.frontends.inputs import link_ir
from gradalog.extract.frontends.units import Unit, carried_unit
from gradalog.ir.llvm import Native


def _bound(unit: Unit, bindings: Bindings) -> Unit:
    ir = bindings.applied(unit.ir)
    return replace(unit, ir=ir, is_resolved=unit.is_resolved and ir == unit.ir)


def _must_merge(units: Sequence[Unit], line: CommandLine, bindings: Bindings) -> bool:
    """Even a resolved request is resolved anew where more can be known, such as an override."""
    match units:
        case [only] if only.is_resolved and not bindings.wrapped:
            more_rules = any(os.path.realpath(path) not in only.rules for path in line.rules)
            return only.uses_convention and (more_rules or only.tuning | line.tuning != only.tuning)
    return any(unit.uses_convention for unit in units)


def _written(folder: Path, name: str, code: bytes) -> str:
    """The name is for the linker's messages."""
    path = folder / f"{len(list(folder.iterdir()))}-{Path(name).stem[:100]}.o"
    return str(write_file(path, code))


def _arguments_without(
    merged: Collection[Object], objects: Sequence[Object], line: CommandLine, folder: Path
) -> list[str]:
    """An archive that is only searched can stay: its merged members are no longer wanted."""
    arguments = [list(words) for words in line.linker_arguments]
    for position in {each.position for each in merged if each.is_forced}:
        rest = [each for each in objects if each.position == position and each not in merged]
        words = arguments[position][0].split(",")
        # As in -Wl,--whole-archive,libx.a,--no-whole-archive, whose options still hold.
        kept = [w for w in words if w.startswith("-") and not w.startswith(("-l", "-Xlinker"))]
        arguments[position] = [",".join(kept)] * (words[0] == "-Wl" and len(kept) > 1)
        arguments[position] += [_written(folder, each.name, each.data) for each in rest]
    return [word for words in arguments for word in words]


def link(
    line: CommandLine, compilation: Compilation, units: Sequence[Unit], folder: Path, output: Path
) -> None:
    """`units` are those of the line's sources."""
    selection = Selection(line, map(unit_symbols, units))
    carried = {
        each: unit
        for each in selection.objects
        if each.elf and not each.elf.is_shared and (unit := carried_unit(each.name, each.elf))
    }
    bindings = selection.bindings(carried, map(unit_symbols, units))
    everything = [_bound(unit, bindings) for unit in (*units, *carried.values())]
    if _must_merge(everything, line, bindings):
        codes = [("program", compilation.merged_code(everything, bindings))]
        arguments = _arguments_without(carried, selection.objects, line, folder)
    else:
        pairs = zip(line.sources, units, strict=True)
        codes = [(unit.name, compilation.plain_code(source, unit)) for source, unit in pairs]
        arguments = line.linker_flags
    needed = {name for each in codes for name in Object.read(*each, 0, True).symbols.needed}
    for each in selection.objects:
        if each.elf and not each.elf.is_shared:
            needed |= each.symbols.needed
    needed = set(map(bindings.target, needed))
    needed.difference_update(*(each.symbols.defined for each in selection.objects))
    paths = [_written(folder, name, code) for name, code in codes]
    run_linker([*paths, *arguments], output, needed, line.is_cxx)


def link_bound(inputs: Sequence[tuple[str, bytes]], line: CommandLine) -> Native:
    """The IR of the line's sources, as it stands beside the inputs that only the linker reads."""
    symbols = (unit_symbols(Unit(*each)) for each in inputs)
    bindings = Selection(line, symbols).bindings((), ())
    return link_ir((name, bindings.applied(ir)) for name, ir in inputs)
