"""`gradalog rules check`: the errors in a rule file, and whether its derivatives are right."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import printable
from gradalog.engine import Location, unescape_symbol
from gradalog.engine.language.errors import suggest
from gradalog.engine.language.syntax import Clause, stated_row
from gradalog.extract.frontends.inputs import link_inputs, link_ir, open_program
from gradalog.extract.frontends.source_names import Names, with_symbols
from gradalog.extract.rule_set import Rules
from gradalog.ir.module import Module
from gradalog.ir.values import spell, symbol
from gradalog.workbench.rule_errors import rule_errors
from gradalog.workbench.subject import public_relations
from gradalog.workbench.trials import Claim, Untestable, Verdict, try_claim


class _Check:
    def __init__(self, rules: Rules, clauses: list[Clause], line: CommandLine) -> None:
        self._rules, self._clauses, self._line = rules, clauses, line
        self.failures = self.idle = 0
        """The tests that failed, and the rows that have no effect on the inputs."""
        sources, flags = line.sources, ["-O2", *line.compiler_flags]
        self._module = open_program(link_inputs(sources, flags)) if sources else Module("")
        self._names, self._functions = Names(self._module), set(map(symbol, self._module.functions))

    def symbols(self, written: str) -> set[str]:
        return set(map(self._names.target, self._names.meanings(written)))

    def claims(self) -> Iterator[Claim]:
        """A row that names its function as the source does is tested under the symbols."""
        relations = ["tested_rule", "user_partial", "argument_type"]
        derived = with_symbols(self._rules, self._names).derive({}, relations)
        for function, relation, mode in sorted(derived["tested_rule"]):
            formulas, kinds = (
                {int(index): str(text) for of, index, text in derived[each] if of == function}
                for each in relations[1:]
            )
            name, own = unescape_symbol(str(function)), formulas if relation == "partial" else {}
            if name in self._functions or self.symbols(name) <= {name}:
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
        return next((c.head.location for c in (*exact, *own, *rules)), str(self._rules.files[0]))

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
            self.failures += each.is_failure
            said = f"{self._place(claim, each.argument)}: {each.topic}{name} {each.text}"
            print(*map(printable, said.splitlines()), sep="\n")

    def note_names(self, tested: set[str]) -> None:
        """A row for a misspelt function would do nothing, and nobody would say so."""
        program, functions = self._rules.program, self._functions
        public = public_relations(program) if self._line.sources else []
        for clause in self._clauses:
            if clause.head.relation not in public or not (row := stated_row(clause)):
                continue
            columns = (column.name for column in program.declarations[clause.head.relation].columns)
            cells, name = dict(zip(columns, row, strict=True)), unescape_symbol(str(row[0]))
            if "Function" not in cells or name in tested:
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
    checking = _Check(Rules(files, line.engine), clauses, line)
    claims = list(checking.claims())
    functions, asked = {claim.function for claim in claims}, options.function
    chosen = functions & {asked, *checking.symbols(asked)} if asked else functions
    if asked and not chosen:
        remedy = suggest(asked, functions, "leave out --function")
        raise InputError(f"no row gives a derivative of `{asked}`; {remedy}")
    checking.note_names(functions)
    for claim in claims:
        if claim.function in chosen:
            checking.test(claim, options.at)
    if checking.idle:
        print(f"{checking.idle} row(s) have no effect on these inputs.")
    if checking.failures:
        print(f"{checking.failures} test(s) failed.")
    elif not checking.idle:
        print("No errors were found.")
    return int(checking.failures > 0)
