"""`gradalog why` and `why-not`, from a row or from a line of source."""

from __future__ import annotations

import json
import textwrap
from argparse import Namespace
from functools import partial

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import FILE_AND_LINE, printable
from gradalog.driver.messages.refusals import Wording
from gradalog.engine.language.syntax import Atom, Constant, Variable, Wildcard
from gradalog.engine.provenance.matching import fact_of
from gradalog.engine.provenance.model import Fact, Model
from gradalog.engine.questions import read_question
from gradalog.workbench.columns import aligned
from gradalog.workbench.outline import Outline
from gradalog.workbench.sentences import Narrator
from gradalog.workbench.steps import Explainer, Step
from gradalog.workbench.subject import BLOCK_TYPES, VALUE_TYPES, Subject

DECISIONS = ("refusal", "warning", "taped", "taped_shadow", "recomputed", "reread", "active")
"""What is said of a value, the most pressing first."""
_WIDTH = 96


def about(model: Model, relation: str, name: str) -> Fact:
    width = len(model.program.declarations[relation].columns)
    return Fact(relation, (name, *[None] * (width - 1)))


def decisions(model: Model, name: str) -> list[str]:
    said = [each for each in DECISIONS if model.matching(each, name)]
    is_inactive = model.matching("float_part", name) and "active" not in said
    return [*said, "inactive"] if is_inactive else said


def _holds(model: Model, fact: Fact) -> bool:
    return bool(model.matching(fact.relation, *fact.row))


def _rows_asked(subject: Subject, text: str) -> tuple[Model, list[Fact]]:
    question = read_question(subject.program, text)
    match question.alternatives:
        case [[Atom(negated=False) as atom]]:
            names = [term.name for term in atom.arguments if isinstance(term, Variable)]
            is_plain = all(isinstance(t, Constant | Variable | Wildcard) for t in atom.arguments)
            if is_plain and len(set(names)) == len(names):
                atoms = [each for (each,) in subject.readings([atom]) if isinstance(each, Atom)]
                return subject.model([atom.relation]), [fact_of(each, {}) for each in atoms]
    raise InputError(
        "ask about FILE:LINE, or about one row whose columns are constants or `_`; "
        "`gradalog query` finds the rows that meet a longer condition"
    )


def _listing(subject: Subject, model: Model, names: list[str]) -> str:
    places, rows = subject.places, []
    for name in names:
        if said := decisions(model, name):
            rows.append([f"  {places.short(name)}", places.values[name].label, ", ".join(said)])
    return aligned(rows)


def _line_asked(
    subject: Subject, options: Namespace, absent: bool
) -> tuple[Model, list[Fact], str]:
    """The rows to choose from, and a list of what was decided on the line."""
    places, relation = subject.places, options.relation or ("active" if absent else None)
    is_batch = subject.analysis.request.mode == "batch"
    if is_batch and not options.relation:
        raise InputError("a batch has no derivative; name a relation with --is, such as varying")
    columns = subject.program.declaration(relation or "active").columns
    if not columns or columns[0].type not in VALUE_TYPES + BLOCK_TYPES:
        raise InputError(f"the rows of `{relation}` do not begin with a value; write the row out")
    names = places.at(options.question, places.values)
    model = subject.model([*DECISIONS, "float_part", relation or "active"])
    listing = "" if is_batch else _listing(subject, model, names)
    # Of an address or a counter, nobody wonders why it has no derivative.
    floats = [name for name in names if model.matching("float_part", name)]
    if columns[0].type in BLOCK_TYPES:
        names, floats = places.at(options.question, places.blocks), []
        names = [name for name in names if places.blocks[name].label == "loop"] or names
    elif absent or relation is None:
        names = floats if absent and floats else [*floats, *names]
    for each in [relation] if relation else DECISIONS:
        facts = [about(model, each, name) for name in names]
        if holding := [fact for fact in facts if _holds(model, fact) != absent]:
            return model, holding[:1], listing
    return model, [about(model, relation or "active", (floats or names)[0])], listing


def _told(subject: Subject, model: Model, step: Step) -> dict[str, list[str]]:
    fact = step.fact
    if fact and fact.relation in ("refusal", "warning") and step.kind != "absent":
        analysis, row = subject.analysis, tuple(map(str, fact.row))
        wording = Wording(analysis.prepared, analysis.request, analysis.place)
        return {"says": wording.messages({fact.relation: [row]}, fact.relation)}
    return Narrator(model, subject.places).tell(step)


def _print_sentences(told: dict[str, list[str]]) -> None:
    wrap = partial(textwrap.fill, width=_WIDTH, break_long_words=False, break_on_hyphens=False)
    if "says" in told:
        print(wrap(printable(" ".join(told["says"]))), end="\n\n")
    if "remedies" in told:
        items = (wrap(f"- {each}", subsequent_indent="  ") for each in told["remedies"])
        print("What you can do:", *items, sep="\n", end="\n\n")


def _print_proof(explainer: Explainer, step: Step, options: Namespace) -> None:
    outline = Outline(step, explainer, None if options.all else options.lines)
    print(*outline.lines(), sep="\n")
    if not explainer.prover.is_exact:
        print("\nThere are too many proofs to compare them all, so a smaller one may exist.")
    if outline.is_folded:
        print("\nSome steps are folded; ask about any row above, or add --all.")


def _answer(options: Namespace, line: CommandLine, absent: bool) -> int:
    subject = Subject.open(options, line)
    if "(" not in options.question and FILE_AND_LINE.fullmatch(options.question):
        model, facts, listing = _line_asked(subject, options, absent)
        is_open = options.relation is None and not absent
    elif options.relation:
        raise InputError("--is goes with FILE:LINE; a row names its relation itself")
    else:
        (model, facts), listing, is_open = _rows_asked(subject, options.question), "", False
    explainer = Explainer(model, subject.places)
    step = explainer.why(facts)
    is_as_asked = is_open or absent == (step is None)
    step = step or explainer.why_not(facts[0])
    told = _told(subject, model, step)
    if options.json:
        first, *rest = explainer.to_json([step])
        print(json.dumps([first | told, *rest], indent=2))
    else:
        _print_sentences(told)
        if listing:
            print(f"{options.question}\n{listing}\n")
        if not is_as_asked:
            print("There is such a row:" if absent else "There is no such row:")
        _print_proof(explainer, step, options)
    return int(not is_as_asked)


def why(options: Namespace, line: CommandLine) -> int:
    absent = options.relation == "inactive"
    options.relation = "active" if absent else options.relation
    return _answer(options, line, absent)


def why_not(options: Namespace, line: CommandLine) -> int:
    return _answer(options, line, absent=True)
