"""Makes a team of the threads that a function starts and joins.

The span from its first creation to its last join becomes the first member's work, so the creator
may talk to its threads as it likes. The team grows by a member at each creation. All members run
one team function, which does the span or the routine that a creation has left in a table."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

from gradalog.base.errors import InputError
from gradalog.base.graphs import breadth_first, postorder
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.library import declare_body, variable_type
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.spans import SpanFinder, isolate, outline
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.teams import team_attributes
from gradalog.ir.types import I1, I32, PTR, VOID
from gradalog.ir.unwinding import PERSONALITY, catching_all, prune_phis
from gradalog.ir.values import NULL, Global, Value, affixed, integer, symbol, zero

_OURS = "gradalog.pthreads."
_TABLES = "gradalog.thread.pthreads."
"""A team shares the thread-local variables of this prefix with the thread that starts it."""
_CREATES, _JOINS = "creates", "joins"
_THROWN = (
    "gradalog: an exception left a thread of a differentiated function, or left that function "
    "while its threads ran, which has no derivative on that path\n"
)


@dataclass(frozen=True)
class _Site:
    """A call that creates threads."""

    number: Value
    """Another request's sites have other numbers, so that its team runs none of these."""
    body: str
    jobs: str
    routine: Value
    """Null unless it is known."""
    place: tuple[tuple[str, str], ...]


def _place(call: Instruction) -> tuple[tuple[str, str], ...]:
    return tuple(pair for pair in call.metadata if pair[0] == "dbg")


class _Calls:
    """Which calls create or join threads, themselves or further down?"""

    def __init__(self, context: Context, module: Module) -> None:
        self._module, self._is_analysed = module, partial(context.is_analysed, module)
        rules = context.rules
        rows = rules.tables["manages_thread"]
        stems = {name: rules.stem(symbol(name)) for name in module.functions}
        self.rows = {
            name: rows[stem]
            for name, stem in stems.items()
            if stem in rows and not module.has_body(name) and symbol(name) not in rules.shielded
        }
        self.users = set(filter(self._is_analysed, module.reaching(self.rows)))
        self.kinds: dict[str | None, set[str]] = defaultdict(set)
        callers = defaultdict(list)
        for name in self.users:
            for _, call in self._live_calls(name):
                callers[call.callee_name or ""].append(name)
        for name, (role, _) in self.rows.items():
            for caller in postorder([name], callers) if role in (_CREATES, _JOINS) else ():
                self.kinds[caller].add(role)

    def _live_calls(self, name: str) -> list[tuple[str, Instruction]]:
        live = Flow(function := self._module.function(name)).loop_of
        blocks = (block for block in function.blocks if block.name in live)
        return [(b.name, each) for b in blocks for each in b.instructions if each.callee_name]

    def sites(self, name: str) -> list[tuple[str, Instruction]]:
        """With their blocks."""
        return [pair for pair in self._live_calls(name) if self.kinds[pair[1].callee_name]]

    def owners(self, roots: list[str]) -> list[str]:
        """The outermost functions that create in one call, and join in another."""

        def does_both(name: str | None) -> bool:
            return len(self.kinds[name]) == 2

        def whole_callees(name: str) -> list[str]:
            callees = [call.callee_name or "" for _, call in self.sites(name)]
            return callees if all(map(does_both, callees)) else []

        reached = breadth_first(filter(does_both, roots), whole_callees)
        return [name for name in reached if not whole_callees(name)]


class _Teams:
    def __init__(self, context: Context, module: Module, calls: _Calls) -> None:
        self._context, self._module, self._calls = context, module, calls
        self._sites: dict[str, list[_Site]] = {}
        self._results = self._table("results")
        self.spans: dict[str, tuple[Function, Builder]] = {}
        """For each owner its span, and its team function, which is yet to be written."""
        rules = context.rules
        stems = {rules.stem(symbol(name)) for name in module.functions}
        own = [n for n in module.variables if "thread_local" in module.variable(n).placement]
        is_fresh = stems.isdisjoint(rules.tables["uses_thread_storage"]) and all(
            symbol(name).startswith("gradalog.") for name in own
        )
        self._may_reuse = integer(int(is_fresh), I32)

    def _table(self, kind: str) -> str:
        name = self._module.fresh_name(_TABLES + kind)
        type_ = variable_type(_OURS + kind)
        return self._module.define(name, "internal thread_local global", zero(type_)).name

    @staticmethod
    def _address(builder: Builder, table: str) -> Value:
        return builder.call("llvm.threadlocal.address.p0", PTR, Global(PTR, table))

    def _call(self, body: str, *given: Value) -> Instruction:
        return call_of(declare_body(self._module, _OURS + body), given)

    def open_span(self, owner: str) -> None:
        module, kinds = self._module, self._calls.kinds
        origin = module.function(owner)
        isolate(Builder(module, origin), lambda each: bool(kinds[each.callee_name]))
        sites = self._calls.sites(owner)
        openers = [block for block, call in sites if _CREATES in kinds[call.callee_name]]
        closers = [block for block, _ in sites if block not in openers] or openers

        def calls(span: Function, given: list[Value]) -> list[Instruction]:
            marks = *code_attributes(module, origin), *team_attributes(f"{_OURS}launch")
            name, types = module.fresh_name(affixed(owner, ".team")), span.signature.parameters
            team, _ = Builder.define(module, name, VOID, types, " ".join(marks))
            team.add(call_of(span, [each.value for each in team.function.parameters]))
            self.spans[owner] = span, team
            both = self._call("choose_size"), call_of(team.function, given)
            return [replace(each, metadata=_place(sites[0][1])) for each in both]

        span = outline(module, origin, SpanFinder(origin).around(openers, closers), calls)
        self._calls.users.add(span.name)

    def _substitute(self, builder: Builder, call: Instruction) -> bool:
        role, body = self._calls.rows.get(call.callee_name or "", ("", ""))
        if role == _CREATES:
            sites = self._sites[name := builder.function.name]
            number = crc32(f"{self._context.root} {name} {len(sites)}".encode()) >> 1 | 1
            routines = (v for v in call.operands[-2:-1] if isinstance(v, Global))
            routine = next((v for v in routines if v.name in self._module.functions), NULL)
            site = _Site(integer(number, I32), body, self._table("jobs"), routine, _place(call))
            sites.append(site)
            first = self._address(builder, site.jobs), site.number, self._may_reuse
            new = self._call(f"create_{body}", *first, *call.operands)
        elif role == _JOINS:
            new = self._call(f"join_{body}", self._address(builder, self._results), *call.operands)
        else:
            return False
        new = replace(new, opcode=call.opcode, name=call.name, labels=call.labels)
        builder.add(replace(new, metadata=_place(call)))
        return True

    def sites_beneath(self, roots: list[str]) -> list[_Site]:
        """Sends the calls there to their substitutes."""
        module = self._module
        reached = module.reachable(
            roots, lambda n: n in module.variables or self._context.is_analysed(module, n)
        )
        names = [name for name in reached if name in self._calls.users]
        for name in (each for each in names if each not in self._sites):
            self._sites[name] = []
            builder = Builder(module, module.function(name))
            builder.rewrite(partial(self._substitute, builder))
        return [site for name in names for site in self._sites[name]]

    def write_team(self, owner: str, sites: list[_Site]) -> None:
        """A loop over jobs, so the rules take any of them to come before and after any other."""
        span, builder = self.spans[owner]
        headers = map(self._module.first_line, self._module.bodies())
        personality = next(filter(None, map(PERSONALITY.search, headers)), None)
        own = replace(builder.block.instructions.pop(), suffix="alwaysinline")
        builder.store(builder.add(self._call("first_job")), job := builder.variable(I32, "job"))
        top, latch, end, unknown = map(builder.new_block, ("top", "next", "end", "unknown"))
        arms = [builder.new_block("job") for _ in (span, *sites)]
        pad = builder.new_block("thrown") if personality else None
        builder.jump(top.name)
        builder.block = top
        numbers = builder.load(I32, job), integer(0, I32), *(each.number for each in sites)
        labels = unknown.name, *(each.name for each in arms)
        builder.add(Instruction("switch", operands=numbers, labels=labels))
        for builder.block, site in zip(arms, (None, *sites), strict=True):
            work = own
            if site:
                tables = (self._address(builder, each) for each in (site.jobs, self._results))
                work = self._call(f"run_{site.body}", *tables, site.routine)
                work = replace(work, metadata=site.place)
            if pad:
                builder.add(replace(work, opcode="invoke", labels=(latch.name, pad.name)))
            else:
                builder.add(work)
                builder.jump(latch.name)
        builder.block = latch
        builder.store(following := builder.add(self._call("next_job", numbers[0])), job)
        builder.branch(builder.compare("ne", following, 0), top.name, end.name)
        builder.block = end
        builder.ret()
        builder.block = unknown
        builder.add(self._call("refuse_job"))
        builder.emit("unreachable", VOID)
        if pad and personality:
            builder.function.suffix += f" {personality[0]}"
            builder.block = pad
            builder.add(catching_all(""))
            builder.call("gradalog.stop_if", VOID, integer(1, I1), builder.string(_THROWN))
            builder.emit("unreachable", VOID)


def _return_for_exit(context: Context, module: Module, calls: _Calls) -> None:
    """Where only a pointer leads to a function, it is a thread's routine, and so can return."""
    exits = {name for name, (role, _) in calls.rows.items() if role == "exits"}
    functions = [module.function(name) for name in sorted(calls.users)] if exits else []
    called = {each.callee_name for function in functions for each in function.instructions()}
    for function in (f for f in functions if f.name not in {*called, context.root}):
        for block in function.blocks:
            for index, each in enumerate(block.instructions):
                fits = [value.type for value in each.operands] == [function.result]
                if each.opcode == "call" and each.callee_name in exits and fits:
                    block.instructions[index:] = [Instruction("ret", operands=each.operands)]
                    function.suffix = module.changed_suffix(function.suffix, drop=["noreturn"])
        prune_phis(function)


def _refuse_tasks(context: Context, module: Module) -> None:
    rules = context.rules
    tasks = {n for n in module.functions if rules.stem(symbol(n)) in rules.tables["starts_task"]}
    for name in context.called_from(module, [context.root]) if tasks else ():
        for call in (i for i in module.function(name).instructions() if i.callee_name in tasks):
            raise InputError(
                f"{module.metadata.place(call.attached('dbg')) or symbol(name)}: `std::async` is "
                "not supported in differentiated code; start a `std::thread` and join it, or move "
                "the task into a function with an `inactive_function` rule"
            )


def gather_threads(context: Context, module: Module) -> Module:
    """A batch runs them as they are, lane by lane."""
    if context.mode == "batch":
        return module
    _refuse_tasks(context, module)
    if not (calls := _Calls(context, module)).users:
        return module
    others = [name for name in context.taken if context.root not in module.reachable([name])]
    if not calls.owners([context.root, *others]):
        return module
    _return_for_exit(context, module, calls)
    calls = _Calls(context, module)
    owners = calls.owners([context.root, *others])
    hidden = [name for name in others if calls.kinds[name]]
    teams = _Teams(context, module, calls)
    for owner in owners:
        teams.open_span(owner)
    # A call through a pointer may lead any team to the hidden ones.
    roots = {name: [teams.spans[name][0].name, *hidden] for name in owners}
    for owner, sites in [(name, teams.sites_beneath(roots[name])) for name in owners]:
        teams.write_team(owner, sites)
    return module
