"""Every step of a printed proof is a true instance of its rule, with clingo as the judge.

The text is read back, and each step becomes a rule: the cited one, with its head and its atoms tied
to the printed rows. Run beside the real rules, it must derive the step's number.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from running import write

from gradalog.driver.snapshots.snapshot import read_snapshot
from gradalog.engine import evaluate, load_program
from gradalog.engine.language.phrases import Phrases
from gradalog.engine.language.syntax import Atom, Comparison, Constant, Wildcard, stated_row
from gradalog.extract.rule_set import RULES_FOLDER

LINE = re.compile(
    r"(?P<indent>[│├└ ]*)(?P<no>no )?(?P<relation>\w+)\((?P<row>.*)\)(?P<notes>  .*)?"
)
CELL = re.compile(r'"[^"]*"|-?\d+|_')


@dataclass
class Step:
    absent: bool
    relation: str
    row: list
    notes: str
    reasons: list = field(default_factory=list)


def read_steps(text, full_name):
    """All rows of the tree, the root first."""
    lines = next(part for part in text.split("\n\n") if ".dl:" in part).splitlines()
    gutter, steps, path = re.match(r"\S+ +", lines[0]).end(), [], []
    for match in filter(None, (LINE.fullmatch(line[gutter:]) for line in lines)):
        row = [
            None if cell == "_" else full_name(cell[1:-1]) if cell[0] == '"' else int(cell)
            for cell in CELL.findall(match["row"])
        ]
        step = Step(bool(match["no"]), match["relation"], row, match["notes"] or "")
        path[len(match["indent"]) // 2 :] = [step]
        if len(path) > 1:
            path[-2].reasons.append(step)
        steps.append(step)
    return steps


def tied(atom, step):
    """Literals that hold if the atom is the step's row, or None if it cannot be."""
    if (atom.relation, atom.negated) != (step.relation, step.absent):
        return None
    arguments, equations = [], []
    for term, cells in zip(atom.arguments, step.row, strict=True):
        if cells is None and not (atom.negated and isinstance(term, Wildcard)):
            return None
        value = Constant(cells, atom.location)
        arguments.append(value if isinstance(term, Wildcard) and cells is not None else term)
        if not isinstance(term, Wildcard):
            equations.append(Comparison("=", term, value, atom.location))
    return [replace(atom, arguments=tuple(arguments)), *equations]


def instances(clause, step, number):
    atoms = [literal for literal in clause.body if isinstance(literal, Atom)]
    if len(atoms) == len(step.reasons):
        parts = [
            tied(*pair) for pair in zip([clause.head, *atoms], [step, *step.reasons], strict=True)
        ]
        if None not in parts:
            rest = [literal for literal in clause.body if not isinstance(literal, Atom)]
            body = [*parts[0][1:], *(literal for part in parts[1:] for literal in part), *rest]
            text = ", ".join(Phrases().condition(each, {}) for each in body)
            yield f"my_sound({number}) :- {text}."


def cited(step):
    file, line = re.findall(r"(\S+\.dl):(\d+)", re.sub(r"stops \S+", "", step.notes))[0]
    return str(RULES_FOLDER.parent / file if file.startswith("rules/") else file), int(line)


def assert_well_founded(step, proved, done, above=()):
    key = step.relation, tuple(step.row)
    assert key not in above
    if key not in done and key in proved:
        for reason in proved[key].reasons:
            if not reason.absent:
                assert_well_founded(reason, proved, done, (*above, key))
        done.add(key)


@pytest.mark.usefixtures("model")
def test_every_step_is_an_instance_of_the_rule_that_it_cites(gradalog):
    analysis, rules = read_snapshot(Path("s"), [], "clingo")
    symbols = {cell for rows in analysis.facts.values() for row in rows for cell in row}
    root = analysis.prepared.root

    def full_name(name):
        return f"{root}:{name}" if f"{root}:{name}" in symbols and name not in symbols else name

    questions = [
        'taped("model.c:6", _)',
        'active("model.c:10", _, _)',
        'finds(_, _, "model.c:6", _)',
    ]
    derived, leaves = [], []
    for question in questions:
        steps = read_steps(gradalog("why", "s", question, "--all").succeeded().out, full_name)
        own = [step for step in steps if step.reasons and not step.absent]
        proved = {(step.relation, tuple(step.row)): step for step in own}
        assert_well_founded(steps[0], proved, set())
        derived += own
        leaves += [
            step
            for step in steps
            if not (step.absent or step.reasons or (step.relation, tuple(step.row)) in proved)
        ]
    assert len(derived) > 40

    by_line = {}
    for clause in rules.program.clauses:
        by_line.setdefault(clause.head.location[:2], []).append(clause)
    for step in leaves:
        if "fact" in step.notes:
            assert tuple(step.row) in analysis.facts[step.relation], step
        elif tuple(step.row) not in map(stated_row, by_line[cited(step)]):
            derived.append(step)  # by a rule without atoms

    forged = replace(derived[0], row=[f"{root}:%x", *derived[0].row[1:]])
    checks = [
        instance
        for number, step in enumerate([*derived, forged])
        for clause in by_line[cited(step)]
        for instance in instances(clause, step, number)
    ]
    judge = write("judge.dl", "\n".join([".decl my_sound(Step: number)", *checks]))
    program = load_program([RULES_FOLDER / "main.dl", *rules.files, judge])
    sound = {
        number for (number,) in evaluate(program, analysis.facts, outputs=["my_sound"])["my_sound"]
    }
    assert [step for number, step in enumerate(derived) if number not in sound] == []
    assert len(derived) not in sound
