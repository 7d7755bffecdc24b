"""`gradalog why` and `why-not`, from a row or from a line of source."""

import json
import textwrap
from argparse import Namespace
from functools import partial

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import FILE_AND_LINE, aligned, printable
from gradalog.engine.language.syntax import Atom, Constant, Variable, Wildcard
from gradalog.engine.provenance.matching import fact_of
from gradalog.engine.provenance.model import Fact, Model
from gradalog.engine.questions import read_question
from gradalog.workbench.outline import Outline
from gradalog.workbench.sentences import Narrator
from gradalog.workbench.steps import Explainer, Step
from gradalog.workbench.subject import BLOCK_TYPES, VALUE_TYPES, Subject

COPIES = ("copied_array", "copied_if_overlapping")
DECISIONS = (
    "refusal", "warning", "copied_array", "taped", "copied_if_overlapping", "taped_shadow",
    "adjoint_update", "recomputed", "reread", "active", "active_call",
)  # fmt: skip
"""What is said of a value, the most pressing first."""
_WIDTH = 96


def about(model: Model, relation: str, name: str) -> Fact:
    width = len(model.program.declarations[relation].columns)
    return Fact(relation, (name, *[None] * (width - 1)))


def decisions(model: Model, name: str) -> list[str]:
    said = [each for each in DECISIONS if model.matching(each, name)]
    is_inactive = model.matching("float_part", name) and "active" not in said
    return [*said, "inactive"] if is_inactive else said


def _rows_asked(subject: Subject, text: str) -> tuple[Model, list[Fact]]:
    match read_question(subject.program, text).alternatives:
        case [[Atom(negated=False) as atom]]:
            names = [term.name for term in atom.arguments if isinstance(term, Variable)]
            is_plain = all(isinstance(t, Constant | Variable | Wildcard) for t in atom.arguments)
            if is_plain and len(set(names)) == len(names):
                facts = [fact_of(each, {}) for each in subject.atoms(atom)]
                return subject.model([atom.relation]), facts
    raise InputError(
        "ask about FILE:LINE, or about one row whose columns are constants or `_`; "
        "`gradalog query` finds the rows that meet a longer condition"
    )


def _line_asked(subject: Subject, options: Namespace, absent: bool) -> tuple[Model, Fact, str]:
    """The row to explain, and a list of what was decided on the line."""
    places, relation = subject.places, options.relation or "active"
    is_batch = subject.analysis.request.mode == "batch"
    if is_batch and not options.relation:
        raise InputError("a batch has no derivative; name a relation with --is, such as varying")
    columns = subject.program.declaration(relation).columns
    if not columns or columns[0].type not in VALUE_TYPES + BLOCK_TYPES:
        raise InputError(f"the rows of `{relation}` do not begin with a value; write the row out")
    names = places.at(options.question, places.values)
    model = subject.model([*DECISIONS, "float_part", relation])
    listing = aligned(
        (f"  {places.short(name)}", places.label(name), ", ".join(said))
        for name in names
        if not is_batch and (said := decisions(model, name))
    )
    # Of an address or a counter, nobody wonders why it has no derivative.
    floats = [name for name in names if model.matching("float_part", name)]
    if columns[0].type in BLOCK_TYPES:
        names, floats = places.at(options.question, places.blocks), []
        names = [name for name in names if places.label(name) == "loop"] or names
    elif absent or not options.relation:
        names = floats if absent and floats else [*floats, *names]
    for each in [relation] if absent or options.relation else DECISIONS:
        for name in names:
            if bool(model.matching(each, name)) != absent:
                return model, about(model, each, name), listing
    return model, about(model, relation, (floats or names)[0]), listing


def _other_copies(subject: Subject, model: Model, step: Step) -> list[Fact]:
    """A routine may copy several arrays, and may come down to several calls. Or it copies none."""
    if step.relation == "active_call" and model.rows("reversing"):
        return [about(model, "copied_array", str(step.row[0]))]
    place = subject.places.place(step.row[0])
    rows = (Fact(each, row) for each in COPIES if each == step.relation for row in model.rows(each))
    return [fact for fact in rows if place and subject.places.place(fact.row[0]) == place]


def _print_sentences(told: list[dict[str, list[str]]]) -> None:
    wrap = partial(textwrap.fill, width=_WIDTH, break_long_words=False, break_on_hyphens=False)
    for paragraph in dict.fromkeys(" ".join(each["says"]) for each in told if "says" in each):
        print(wrap(printable(paragraph)), end="\n\n")
    if remedies := dict.fromkeys(text for each in told for text in each.get("remedies", ())):
        items = (wrap(f"- {each}", subsequent_indent="  ") for each in remedies)
        print("What you can do:", *items, sep="\n", end="\n\n")


def why(options: Namespace, line: CommandLine) -> int:
    """The status is 1 if the answer is the opposite of what was asked."""
    absent = (options.command == "why-not") != (options.relation == "inactive")
    options.relation = "active" if options.relation == "inactive" else options.relation
    subject, listing, is_open = Subject(options, line), "", False
    if "(" not in options.question and FILE_AND_LINE.fullmatch(options.question):
        model, fact, listing = _line_asked(subject, options, absent)
        facts, is_open = [fact], not (absent or options.relation)
    elif options.relation:
        raise InputError("--is goes with FILE:LINE; a row names its relation itself")
    else:
        model, facts = _rows_asked(subject, options.question)
    explainer, narrator = Explainer(model, subject.places), Narrator(model, subject.places)
    step = explainer.explain(*facts)
    is_opposite = not is_open and absent != (step.kind == "absent")
    if options.json:
        print(json.dumps(explainer.to_json([step], narrator.tell), indent=2))
        return int(is_opposite)
    steps = [step]
    if listing and step.kind != "absent":
        steps += map(explainer.explain, _other_copies(subject, model, step))
    _print_sentences(list(map(narrator.tell, steps)))
    if listing:
        print(f"{options.question}\n{listing}\n")
    if is_opposite:
        print("There is such a row:" if absent else "There is no such row:")
    print(Outline(step, explainer, None if options.all else options.lines))
    return int(is_opposite)
