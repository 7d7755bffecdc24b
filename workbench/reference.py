"""`gradalog rules reference`: every relation, from the comments on the declarations."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import refuse_overwriting, staged
from gradalog.base.scratch import write_file
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import rule_file
from gradalog.engine import Declaration, Program
from gradalog.engine.language.sources import read_text
from gradalog.extract.rule_set import PUBLIC_FILES, VOCABULARY, load_rules
from gradalog.workbench.tags import description

_PUBLIC = (*PUBLIC_FILES, VOCABULARY)
_INTRODUCTION = """\
# Relations

`gradalog rules reference -o docs/relations.md` writes this page from the rule files' comments.

| Role | Meaning |
|---|---|
| **public** | your [rule files](guide/rules.md) add rows to it; its columns never change |
| fact | the extractor states it; a snapshot has it in `facts/` |
| output | a snapshot has it in `derived/` |

All but the public relations may change. Any of them can be [asked about](guide/workbench.md).
"""


def _escaped(text: str) -> str:
    """Backticks keep their meaning; all else is plain text, in one cell of a table."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"([\\<>*\[\]])", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces).replace("|", "\\|")


def _purpose(file: str) -> str:
    """The first paragraph of the file's opening comment."""
    opening = re.match(r"(?://[ \t]*\S.*\n)*", read_text(Path(file)))
    return _escaped(re.sub(r"(?m)^//", "", opening[0])) if opening else ""


def _entry(program: Program, declaration: Declaration) -> str:
    name = declaration.name
    role = "fact" if name in program.inputs else "output" if name in program.outputs else ""
    role = "**public**" if Path(declaration.location.file) in _PUBLIC else role
    columns = ", ".join(f"{column.name}: {column.type}" for column in declaration.columns)
    return f"| `{name}({columns})` | {role} | {_escaped(description(declaration))} |"


def reference_text(files: Sequence[Path] = ()) -> str:
    program = load_rules(files)
    by_file: dict[str, list[Declaration]] = {str(file): [] for file in _PUBLIC}
    for declaration in program.declarations.values():
        by_file.setdefault(declaration.location.file, []).append(declaration)
    sections = [_INTRODUCTION]
    for file, declarations in by_file.items():
        sections.append(f"## {_escaped(rule_file(file))}\n")
        sections += [f"{purpose}\n"] if (purpose := _purpose(file)) else []
        entries = (_entry(program, each) for each in declarations)
        sections.append("\n".join(["| Relation | Role | Meaning |", "|---|---|---|", *entries, ""]))
    return "\n".join(sections)


def reference(options: Namespace, line: CommandLine) -> int:
    text = reference_text(line.rules)
    if options.output is None:
        print(text, end="")
        return 0
    refuse_overwriting([options.output], line.rules)
    if options.output.suffix != ".md":
        raise InputError(
            f"{options.output}: the reference is Markdown, so its name must end in .md"
        )
    with staged(options.output) as draft:
        write_file(draft, text)
    return 0
