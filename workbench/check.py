"""`gradalog rules check`: the errors in a rule file, and whether its derivatives are right."""

from __future__ import annotations

import multiprocessing
import os
import re
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.forking import die_with
from gradalog.base.scratch import scratch_folder
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import printable
from gradalog.driver.rule_names import Names, with_symbols
from gradalog.engine import Location, unescape_symbol
from gradalog.engine.language.errors import suggest
from gradalog.engine.language.syntax import Clause, stated_row
from gradalog.extract.frontends.inputs import link_inputs, link_ir, open_program
from gradalog.extract.rule_set import Rules
from gradalog.ir.code import IRError
from gradalog.ir.module import Module
from gradalog.ir.values import spell, symbol
from gradalog.workbench.probes import PROBE, Claim, Probe, Untestable, build_probe
from gradalog.workbench.rule_errors import rule_errors
from gradalog.workbench.subject import public_relations
from gradalog.workbench.trials import Comparison, Trial

_PATIENCE = 60
"""Seconds for all the calls of one function."""
_CUSTOM = {"forward_rule": "forward", "reverse_rule": "reverse"}


def _compare(probe: Probe, given: Sequence[str]) -> list[Comparison]:
    """The user's code runs in a process of its own, since it is given made-up arguments."""
    context = multiprocessing.get_context("fork")
    parent = os.getpid()
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_PATIENCE)
        die_with(parent)
        try:
            trial = Trial(probe)
        except InputError as error:
            return sender.send(Untestable(str(error)))
        try:
            sender.send(trial.run(given))
        except InputError as error:
            sender.send(error)

    sys.stdout.flush()
    child = context.Process(target=work, daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            answer: list[Comparison] | Exception = receiver.recv()
        except EOFError:
            child.join()
            status = child.exitcode or 0
            cause = signal.Signals(-status).name if status < 0 else f"status {status}"
            raise InputError(
                f"it ended with {cause}; if the made-up arguments do not suit it, "
                "give some with --function and --at"
            ) from None
    child.join()
    if isinstance(answer, Exception):
        raise answer
    return answer


def _remedy(module: Module, function: str, otherwise: str) -> str:
    return suggest(function, map(symbol, module.functions), otherwise)


class _Check:
    def __init__(self, rules: Rules, clauses: list[Clause], line: CommandLine) -> None:
        self.rules, self._clauses, self._line = rules, clauses, line
        self.failures = self.idle = 0
        """The tests that failed, and the rows that have no effect on the inputs."""
        names = ["user_partial", "inactive_function", "argument_type", *_CUSTOM]
        flags = ["-O2", *line.compiler_flags]
        self._module = open_program(link_inputs(line.sources, flags)) if line.sources else None
        self._names = Names(self._module or Module(""))
        self._rows = {
            name: [[unescape_symbol(c) if isinstance(c, str) else c for c in row] for row in rows]
            for name, rows in with_symbols(rules, self._names).derive({}, names).items()
        }
        for rows in self._rows.values():
            rows[:] = [
                row for row in rows if self.symbols(str(row[0])) <= {row[0]} or self._has(row[0])
            ]

    def _has(self, function: object) -> bool:
        return spell(str(function)) in (self._module.functions if self._module else ())

    def symbols(self, written: str) -> set[str]:
        return set(map(self._names.target, self._names.meanings(written)))

    def claims(self) -> Iterator[Claim]:
        """Those that are in force: `inactive_function` wins, and a custom rule over partials."""
        inactive = {row[0] for row in self._rows["inactive_function"]}
        custom = {mode: {row[0] for row in self._rows[name]} for name, mode in _CUSTOM.items()}
        partials: dict[str, set[int]] = {}
        for function, index, _ in self._rows["user_partial"]:
            partials.setdefault(str(function), set()).add(int(index))
        for function, indices in partials.items():
            modes = [mode for mode in ("reverse", "forward") if function not in custom[mode]]
            if modes and function not in inactive:
                yield Claim(function, "partial", modes[0], indices)
        for relation, mode in _CUSTOM.items():
            for each in sorted(map(str, custom[mode] - inactive)):
                yield Claim(each, relation, mode)

    def _place(self, claim: Claim, index: int | None = None) -> Location | str:
        relations = (claim.relation, "function_like" if claim.indices else "")
        rules = [clause for clause in self._clauses if clause.head.relation in relations]
        own = [
            clause
            for clause in rules
            if (name := unescape_symbol(str((stated_row(clause) or [""])[0]))) == claim.function
            or claim.function in self.symbols(name)
        ]
        exact = [clause for clause in own if (stated_row(clause) or ())[1:2] == (index,)]
        return next((c.head.location for c in (*exact, *own, *rules)), str(self.rules.files[0]))

    def _program(self, claim: Claim) -> Module:
        if self._module is not None:
            if spell(claim.function) in self._module.functions:
                return self._module
            self.idle += 1
            remedy = _remedy(self._module, claim.function, "add its file")
            raise Untestable(f"the inputs neither define nor call it; {remedy}")
        if not claim.indices:
            raise Untestable("name the files that define or call it, and its rule's functions")
        formulas = (str(row[2]) for row in self._rows["user_partial"] if row[0] == claim.function)
        used = [int(index) for text in formulas for index in re.findall(r"\bx(\d+)", text)]
        parameters = ", ".join(["double"] * (max(*claim.indices, *used, 0) + 1))
        text = f"declare double @{spell(claim.function)}({parameters})"
        return open_program(link_ir([(claim.function, text.encode())]))

    def say(self, at: Location | str, text: str, is_failure: bool = False) -> None:
        self.failures += is_failure
        print("\n".join(map(printable, f"{at}: {text}".splitlines())))

    def test(self, claim: Claim, given: Sequence[str]) -> None:
        name = f"`{claim.function}`" + ("" if claim.indices else f" by its {claim.relation}")
        name += "" if self._module else ", taken to work on doubles,"
        types = self._rows["argument_type"]
        kinds = {int(index): str(kind) for each, index, kind in types if each == claim.function}
        try:
            with scratch_folder() as folder:
                path = Path(folder, "probe.so")
                probe = build_probe(
                    self._program(claim), self.rules, claim, kinds, self._line, path
                )
                comparisons = _compare(probe, given)
        except Untestable as reason:
            return self.say(self._place(claim), f"{name} is not tested: {reason}")
        except (InputError, IRError) as error:
            cause = re.sub(rf"a request: |in `{PROBE}`: ", "", str(error))
            return self.say(self._place(claim), f"{name} fails: {cause}", True)
        if first := next((each for each in comparisons if each.of_value), None):
            text = f"at {first.where} it is {first.by_rule:.9g}, and not {first.by_differences:.9g}"
            return self.say(self._place(claim), f"the result of {name} DIFFERS; {text}", True)
        for index, argument in enumerate(probe.request.arguments):
            at, own = self._place(claim, index), [c for c in comparisons if c.index == index]
            slope = f"the slope of {name} in {argument.source.name}"
            if wrong := [each for each in own if not each.agrees]:
                first = wrong[0]
                self.say(
                    at,
                    f"{slope} DIFFERS at {len(wrong)} of {len(own)} points; at {first.where} it is "
                    f"{first.by_rule:.9g}, and finite differences give {first.by_differences:.9g}",
                    True,
                )
            elif own:
                self.say(at, f"{slope} agrees with finite differences at {len(own)} point(s)")
            elif argument.activity != "const":
                self.say(
                    at, f"{slope} is not tested: it is not smooth at any point tried; use --at"
                )

    def note_names(self, tested: set[str]) -> None:
        """A row for a misspelt function would do nothing, and nobody would say so."""
        public, declarations = public_relations(self.rules.program), self.rules.program.declarations
        module = self._module
        for clause in self._clauses:
            relation, row = clause.head.relation, stated_row(clause)
            if not (module and row and relation in public):
                continue
            columns = dict(zip((x.name for x in declarations[relation].columns), row, strict=True))
            name, index = unescape_symbol(str(row[0])), columns.get("Index")
            if "Function" not in columns or name in tested:
                continue
            name = name if self._has(name) else min(self.symbols(name), default=name)
            if not self._has(name):
                remedy = _remedy(module, name, "the row has no effect on them")
                text = f"the inputs neither define nor call `{name}`; {remedy}"
            elif isinstance(index, int) and index >= len(module.header(spell(name)).parameters):
                text = f"`{name}` has no argument {index}; they count from 0"
            else:
                continue
            self.idle += 1
            self.say(clause.head.arguments[0].location, text)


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
    functions = {claim.function for claim in claims}
    chosen = (
        {options.function, *checking.symbols(options.function)} if options.function else functions
    )
    if options.function and chosen.isdisjoint(functions):
        remedy = suggest(options.function, functions, "leave out --function")
        raise InputError(f"no row gives a derivative of `{options.function}`; {remedy}")
    checking.note_names(functions)
    for claim in claims:
        if claim.function in chosen:
            checking.test(claim, options.at)
    if checking.idle:
        print(f"{checking.idle} row(s) have no effect on these inputs.")
    if checking.failures or not checking.idle:
        print(
            f"{checking.failures} test(s) failed." if checking.failures else "No errors were found."
        )
    return int(checking.failures > 0)
