"""`gradalog rules check`: the errors in a rule file, and whether what it says is true."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import printable
from gradalog.engine import Location, unescape_symbol
from gradalog.engine.language.errors import suggest
from gradalog.engine.language.syntax import Clause, stated_row
from gradalog.extract.frontends.inputs import link_inputs, link_ir, open_program
from gradalog.extract.frontends.source_names import Names, readable, with_symbols
from gradalog.extract.root_finders import check_root_finders
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import check_summary_rows, misfits
from gradalog.ir.module import Module
from gradalog.ir.types import PTR
from gradalog.ir.values import spell, symbol
from gradalog.workbench.rule_errors import rule_errors
from gradalog.workbench.summaries.claims import Finding, Summary, summaries
from gradalog.workbench.summaries.trials import try_summary
from gradalog.workbench.trials import Claim, Untestable, Verdict, try_claim


class _Check:
    def __init__(self, rules: Rules, clauses: list[Clause], line: CommandLine) -> None:
        self._written, self._clauses, self._line = rules, clauses, line
        self.failures = self.idle = 0
        """The tests that failed, and the rows that have no effect on the inputs."""
        sources, flags = line.sources, ["-O2", *line.compiler_flags]
        self._module = open_program(link_inputs(sources, flags)) if sources else Module("")
        self._names, self._functions = Names(self._module), set(map(symbol, self._module.functions))
        self._rules = with_symbols(rules, self._names)

    def refuse_misfits(self) -> None:
        check_summary_rows(self._rules)
        check_root_finders(self._module, self._rules)
        headers = ((name, self._module.header(spell(name))) for name in sorted(self._functions))
        named = {row[0] for rows in self._rules.user_rows.values() for row in rows}
        calls = [(n, h.signature) for n, h in headers if {n, self._rules.stem(n)} & named]
        if faults := misfits(self._rules, self._module, (c for c in calls if not c[1].variadic)):
            raise InputError("\n".join(faults))

    def symbols(self, written: str) -> set[str]:
        return set(map(self._names.target, self._names.covered(written)))

    def claims(self) -> Iterator[Claim]:
        """A row that names its function as the source does is tested under the symbols."""
        relations = ["tested_rule", "user_partial", "argument_type"]
        derived = self._rules.derive({}, relations)
        given = {(r, row[0]) for r, rows in self._rules.user_rows.items() for row in rows}
        given |= {("partial", row[0]) for row in self._rules.user_rows["function_like"]}
        for function, relation, mode in sorted(derived["tested_rule"]):
            formulas, kinds = (
                {int(index): str(text) for of, index, text in derived[each] if of == function}
                for each in relations[1:]
            )
            name, own = unescape_symbol(str(function)), formulas if relation == "partial" else {}
            is_symbol = name in self._functions or self.symbols(name) <= {name}
            if is_symbol and (relation, name) in given:
                yield Claim(name, str(relation), str(mode), own, kinds)

    def _place(self, claim: Claim, index: int | None) -> Location | str:
        relations = (claim.relation, "function_like" if claim.formulas else "")
        rules = [clause for clause in self._clauses if clause.head.relation in relations]
        own = [
            clause
            for clause in rules
            if (name := unescape_symbol(str((stated_row(clause) or [""])[0]))) == claim.function
            or claim.function in self.symbols(name)
        ]
        exact = [clause for clause in own if (stated_row(clause) or ())[1:2] == (index,)]
        return next((c.head.location for c in (*exact, *own, *rules)), str(self._written.files[0]))

    def _program(self, claim: Claim) -> Module:
        if claim.function in self._functions:
            return self._module
        if self._line.sources:
            self.idle += 1
            remedy = suggest(claim.function, self._functions, "add its file")
            raise Untestable(f"the inputs neither define nor call it; {remedy}")
        if not claim.formulas:
            raise Untestable("name the files that define or call it, and its rule's functions")
        used = map(int, re.findall(r"\bx(\d+)", " ".join(claim.formulas.values())))
        parameters = ", ".join(["double"] * (max(*claim.formulas, *used, 0) + 1))
        text = f"declare double @{spell(claim.function)}({parameters})"
        return open_program(link_ir([(claim.function, text.encode())]))

    def test(self, claim: Claim, at: Sequence[str]) -> None:
        name = f"`{claim.function}`" + ("" if claim.formulas else f" by its {claim.relation}")
        name += "" if self._line.sources else ", taken to work on doubles,"
        try:
            verdicts = try_claim(claim, self._program(claim), self._rules, self._line, at)
        except Untestable as reason:
            verdicts = [Verdict(f"is not tested: {reason}")]
        for each in verdicts:
            self._say(self._place(claim, each.argument), name, each)

    def _say(self, place: object, name: str, verdict: Verdict | Finding) -> None:
        self.failures += verdict.is_failure
        said = f"{place}: {verdict.topic}{name} {verdict.text}"
        print(*map(printable, said.splitlines()), sep="\n")

    def summaries(self) -> Iterator[Summary]:
        """`note_names` speaks of those whose functions the inputs lack."""
        for each in summaries(self._rules, self._functions):
            is_bare = each.tested.keys() == {"only_touches_arguments"}
            if each.function in self._functions:
                types = self._module.header(spell(each.function)).signature
                if not (is_bare and PTR in (*types.parameters, types.result)):
                    yield each
            elif not (self._line.sources or is_bare):
                yield each

    def test_summary(self, summary: Summary, at: Sequence[str]) -> None:
        absent = "is not tested: name the files that define or call it, and its bodies"
        findings: Iterable[Finding] = [Finding(absent, (min(summary.tested),), False)]
        if summary.function in self._functions:
            findings = try_summary(summary, self._module, self._rules, self._line, at)
        for each in findings:
            place = self._rules.location_of_row(str(each.row[0]), summary.named, *each.row[1:])
            self._say(place or self._written.files[0], f"`{readable(summary.function)}`", each)

    def note_names(self, tested: set[str]) -> None:
        """A row for a misspelt function would do nothing, and nobody would say so."""
        rules, functions = self._written, self._functions
        stems = set(map(rules.stem, functions))
        for clause in rules.user_clauses if self._line.sources else ():
            if clause.head.relation not in rules.user_rows or not (row := stated_row(clause)):
                continue
            columns = (
                each.name for each in rules.program.declaration(clause.head.relation).columns
            )
            cells, name = dict(zip(columns, row, strict=True)), unescape_symbol(str(row[0]))
            is_label = name in stems - functions or (name == "*" and "Line" in cells)
            if (
                next(iter(cells)) not in ("Function", "Stem", "Solver")
                or name in tested
                or is_label
            ):
                continue
            name = name if name in functions else min(self.symbols(name), default=name)
            if name not in functions:
                remedy = suggest(name, functions, "the row has no effect on them")
                text = f"the inputs neither define nor call `{name}`; {remedy}"
            elif int(cells.get("Index", -1)) >= len(self._module.header(spell(name)).parameters):
                text = f"`{name}` has no argument {cells['Index']}; they count from 0"
            else:
                continue
            self.idle += 1
            print(printable(f"{clause.head.arguments[0].location}: {text}"))


def check(options: Namespace, line: CommandLine) -> int:
    own = [path for path in line.sources if path.suffix == ".dl"] or line.sources[:1]
    line.sources = [path for path in line.sources if path not in own]
    if not (files := [*own, *line.rules]):
        raise InputError("name a rule file, and then any inputs that define or call its functions")
    if options.at and not options.function:
        raise InputError("--at gives the arguments of one function; name it with --function")
    clauses, errors = rule_errors(files)
    if errors:
        print(*map(printable, errors), sep="\n", file=sys.stderr)
        return 1
    check_summary_rows(rules := Rules(files, line.engine))
    (checking := _Check(rules, clauses, line)).refuse_misfits()
    claims, described = list(checking.claims()), list(checking.summaries())
    derivatives, asked = {claim.function for claim in claims}, options.function
    functions = derivatives | {summary.function for summary in described}
    chosen = functions & {asked, *checking.symbols(asked)} if asked else functions
    if asked and not chosen:
        remedy = suggest(asked, functions, "leave out --function")
        raise InputError(f"no row gives a derivative or a summary of `{asked}`; {remedy}")
    checking.note_names(derivatives)
    for claim in claims:
        if claim.function in chosen:
            checking.test(claim, options.at)
    for summary in described:
        if summary.function in chosen:
            checking.test_summary(summary, options.at)
    if checking.idle:
        print(f"{checking.idle} row(s) have no effect on these inputs.")
    if checking.failures:
        print(f"{checking.failures} test(s) failed.")
    elif not checking.idle:
        print("No errors were found.")
    return int(checking.failures > 0)
