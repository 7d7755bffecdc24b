"""The one-line proofs that refusals and warnings quote."""

from gradalog.driver.messages.places import Places, printable, rule_place
from gradalog.driver.messages.refusals import Message
from gradalog.engine import Database, LimitReached
from gradalog.engine.language.phrases import Phrases
from gradalog.engine.provenance.model import Fact, Model, relations_behind
from gradalog.engine.provenance.proofs import Proof, Prover
from gradalog.extract.rule_set import Rules

MOST_INSTRUCTIONS = 3000
"""In a larger request, a message would wait too long for its proof."""


def _main_line(proof: Proof) -> list[Proof]:
    """Down the first premise of each rule, with one step for each relation."""
    line: dict[str, Proof] = {}
    while premises := [each for each in proof.premises if each.fact.row]:
        proof = premises[0]
        line.setdefault(proof.fact.relation, proof)
    return [*(each for each in line.values() if each.fact.relation != proof.fact.relation), proof]


def _worded(proof: Proof, places: Places) -> str:
    phrases, steps, said = Phrases(places.short), list[str](), set[str]()
    line = _main_line(proof)
    for step in line:
        place = next(filter(None, map(places.where, step.fact.row)), "")
        is_news = bool(place) and place not in said
        if step in (line[0], line[-1]) or (is_news and len(steps) < 3):
            steps.append(phrases.fact(step.fact) + f" at {place}" * (is_news and bool(said)))
            said.add(place)
        elif steps[-1] != "...":
            steps.append("...")
    rule = rule_place(proof.rule.clause.head.location) if proof.rule else "a stated row"
    return printable(f"by {rule}: {' <- '.join(steps)}")


def with_proofs(
    messages: list[Message], relation: str, rules: Rules | None, facts: Database, places: Places
) -> list[str]:
    """Each message's text, with a further line."""
    unproved = [f"{each.text}\n  `gradalog why` shows the proof" for each in messages]
    if rules is None or len(facts["located"]) > MOST_INSTRUCTIONS:
        return unproved
    try:
        derived = rules.derive(facts, relations_behind(rules.program, facts, [relation]))
    except LimitReached:
        return unproved
    prover = Prover(Model(rules.program, facts, derived))
    proofs = ((each.text, prover.prove(Fact(relation, each.row))) for each in messages)
    return [f"{text}\n  {_worded(proof, places)}" if proof else text for text, proof in proofs]
