"""From the text of rule files to a program: parse, check, translate."""

import pickle
from collections.abc import Collection, Iterable, Sequence

from gradalog.engine.backends.flatten import flatten
from gradalog.engine.backends.joins import split
from gradalog.engine.backends.pruning import translated
from gradalog.engine.language.checks import check
from gradalog.engine.language.errors import DatalogError
from gradalog.engine.language.parser import parse
from gradalog.engine.language.shadowing import set_apart
from gradalog.engine.language.sources import Source
from gradalog.engine.language.strata import direct_dependencies
from gradalog.engine.language.syntax import Clause, Database, Statements, stated_row
from gradalog.engine.program import ClingoRules, Program, Translated


def compile_program(sources: Iterable[Source], internal: Collection[str] = ()) -> Program:
    try:
        return _compile(set_apart(parse(sources), internal))
    except RecursionError:
        raise DatalogError("a rule is nested too deeply; split its expressions") from None


def _compile(statements: Statements) -> Program:
    declarations = check(statements)
    facts: Database = {}
    rules: list[Clause] = []
    for clause in statements.clauses:
        if (row := stated_row(clause)) is None:
            rules.append(clause)
        else:
            facts.setdefault(clause.head.relation, []).append(row)
    return Program(
        declarations,
        _directed(statements, "input"),
        _directed(statements, "output"),
        direct_dependencies(rules),
        facts,
        _translate(rules, declarations),
        pickled_statements=pickle.dumps(statements, pickle.HIGHEST_PROTOCOL),
    )


def _directed(statements: Statements, kind: str) -> tuple[str, ...]:
    names = (directive.relation for directive in statements.directives if directive.kind == kind)
    return tuple(dict.fromkeys(names))


def _translate(rules: Sequence[Clause], relations: Iterable[str]) -> ClingoRules:
    predicates = {name: f"r{index}" for index, name in enumerate(relations)}
    symbols: dict[str, int] = {}
    links: dict[str, str] = {}
    derived = {rule.head.relation for rule in rules}
    by_relation: dict[str, list[Translated]] = {}
    for rule in rules:
        texts = split(flatten(rule, predicates, symbols), links)
        by_relation.setdefault(rule.head.relation, []).append(translated(rule, texts, derived))
    return ClingoRules(predicates, by_relation, list(symbols))
