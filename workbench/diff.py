"""`gradalog diff`: the rows gained and lost between two snapshots."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import printable
from gradalog.driver.snapshots.folder import Folder, Lines, as_lines, stored_lines
from gradalog.driver.snapshots.snapshot import read_derived, read_snapshot
from gradalog.engine.language.errors import suggest

Changes = dict[str, dict[str, list[list[str]]]]


def changes(before: Lines, after: Lines) -> Changes:
    found: Changes = {}
    for name in sorted({*before, *after}):
        if (old := before.get(name, set())) != (new := after.get(name, set())):
            ways = {"lost": sorted(old - new), "gained": sorted(new - old)}
            found[name] = {how: [row.split("\t") for row in rows] for how, rows in ways.items()}
    return found


def worded(found: Changes) -> str:
    lines = []
    for name, change in found.items():
        lines.append(f"{name}: {len(change['gained'])} gained, {len(change['lost'])} lost")
        for sign, rows in (("-", change["lost"]), ("+", change["gained"])):
            lines += (printable(f"  {sign} " + "  ".join(row)) for row in rows)
    return "\n".join(lines)


def _rows(folder: Path, relations: Sequence[str], line: CommandLine) -> tuple[Lines, set[str]]:
    """The rows that are stored, even by other rules than today's; the rest are derived now.
    Beside them, all the relations that could have been asked for."""
    analysis, rules = read_snapshot(folder, line.rules, line.engine)
    program = rules.program
    has_derived = (folder / "derived").is_dir() and not line.rules
    if has_derived and not Folder(folder).is_current():
        found = stored_lines((folder / "derived").glob("*.csv"))
    else:
        if has_derived:
            read_derived(folder, analysis, rules)
        found = as_lines(analysis.derived or rules.derive(analysis.facts))
    if more := [name for name in relations if name in program.declarations and name not in found]:
        found |= as_lines(rules.derive(analysis.facts, more))
    chosen = {name: rows for name, rows in found.items() if not relations or name in relations}
    return chosen, {*found, *program.declarations}


def diff(options: Namespace, line: CommandLine) -> int:
    """As with diff(1), the status is 1 if there are differences."""
    if len(line.sources) != 2 or line.linker_inputs:
        raise InputError("name two snapshot folders")
    asked = [name.strip() for names in options.relations for name in names.split(",")]
    (before, known), (after, more) = (_rows(folder, asked, line) for folder in line.sources)
    for name in asked:
        if name not in known | more:
            remedy = suggest(name, known | more, "`gradalog rules reference` lists them all")
            raise InputError(f"there is no relation `{name}`; {remedy}")
    found = changes(before, after)
    if options.json:
        print(json.dumps(found, indent=2))
    elif found:
        print(worded(found))
    return int(bool(found))
