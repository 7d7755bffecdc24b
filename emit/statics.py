"""What a derivative keeps for each thread that calls it: the shadows of globals, and its tables.
The members of a team use those of the thread that starts it, but for a few that are their own."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import product

from gradalog.emit.plan import Plan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block
from gradalog.ir.module import Module, references
from gradalog.ir.names import global_at, global_name
from gradalog.ir.types import I64, PTR, Array, Type
from gradalog.ir.values import NULL, Global, Value, integer, spell, symbol

_PREFIX = "gradalog.thread."
_OWN = "own."
_OVERLAP_HEAD_WORDS, _OVERLAP_RANGE_WORDS = 7, 5
_ADDRESS = "llvm.threadlocal.address.p0"
_MOST_STATIC_BYTES = 1 << 16
"""Each new thread pays for thread-local variables out of its stack."""


def _address(builder: Builder, name: str) -> Value:
    return builder.call(_ADDRESS, PTR, Global(PTR, name))


class Statics:
    def __init__(self, module: Module, plan: Plan, lanes: int) -> None:
        self._module, self._plan, self._lanes = module, plan, lanes
        shadowed = (name for name in module.variables if global_name(name) in plan.shadow_global)
        self._shadowed = {
            each.name: (each.type, each.alignment or module.layout.alignment(each.type))
            for each in map(module.variable, shadowed)
        }
        self._names: dict[str, str] = {}
        local = (
            name for name in self._shadowed if "thread_local" in module.variable(name).placement
        )
        self._own = [name for name in local if not shared_statics([name])]
        self._ranges = 0

    def _variable(self, builder: Builder, stem: str, type_: Type, alignment: int) -> Value:
        """It has the type that its last use asks for."""
        name = self._names.setdefault(stem, self._module.fresh_name(spell(_PREFIX + stem)))
        self._module.variables[name] = (
            f"@{name} = internal thread_local global {type_} zeroinitializer, align {alignment}"
        )
        return _address(builder, name)

    def shadow(self, builder: Builder, name: str, lane: int) -> Value:
        stem = f"{_OWN * (name in self._own)}{symbol(name)}.shadow.{lane}"
        return self._variable(builder, stem, *self._shadowed[name])

    def reset(self, builder: Builder) -> None:
        """A global's shadow carries nothing from one call to the next."""
        self._reset(builder, self._shadowed)
        if self._own and self._plan.team_function:
            call = builder.call("gradalog.team.new_call", I64)
            for stem in ("call", f"{_OWN}call"):
                builder.store(call, self.table(builder, stem, 1))

    def reset_own(self, builder: Builder) -> None:
        """Those of a member's thread-local globals, when it first runs for a call."""
        if self._own:
            call = builder.load(I64, self.table(builder, "call", 1))
            last = self.table(builder, f"{_OWN}call", 1)
            with builder.when(builder.compare("ne", call, builder.load(I64, last))):
                builder.store(call, last)
                self._reset(builder, self._own)

    def _reset(self, builder: Builder, names: Iterable[str]) -> None:
        for name, lane in product(names, range(self._lanes)):
            shadow = self.shadow(builder, name, lane)
            builder.fill_zero(shadow, integer(self._size(name)))
            for at, target in self._plan.shadow_initial_pointer[global_name(name)]:
                places = builder.offset(Global(PTR, name), at), builder.offset(shadow, at)
                self._mirror(builder, *places, global_at(target).name, lane)

    def _size(self, name: str) -> int:
        return self._module.layout.size(self._module.variable(name).type)

    def _mirror(self, builder: Builder, own: Value, shadow: Value, target: str, lane: int) -> None:
        pointer, start = builder.load(I64, own, 1), builder.reinterpret(Global(PTR, target), I64)
        distance, size = builder.binary("sub", pointer, start), self._size(target)
        earlier = builder.load(PTR, shadow, 1)
        # The end of one global may be the start of another, and then it counts as that.
        signs = builder.compare("eq", distance, size), builder.compare("eq", earlier, NULL)
        at_end = builder.binary("and", *signs)
        inside = builder.binary("or", builder.compare("ult", distance, size), at_end)
        mirrored = builder.offset(self.shadow(builder, target, lane), distance)
        builder.store(builder.select(inside, mirrored, earlier), shadow, 1)

    def thread(self, builder: Builder) -> Value:
        """An address that tells whose shadows are in use, if the tape may point into them."""
        is_bound = self._plan.bound_to_thread
        return self.shadow(builder, min(self._shadowed), 0) if is_bound else NULL

    def table(self, builder: Builder, stem: str, words: int) -> Value:
        return self._variable(builder, stem, Array(words, I64), 8)

    def sparse_table(self, builder: Builder) -> Value:
        """Where the pointer to the current table of sparse shadows is."""
        return self.table(builder, f"{_OWN}sparse", 1)

    def overlap_notes(self, builder: Builder, ranges: int = 0) -> Value:
        """With room for at least so many ranges."""
        self._ranges = max(self._ranges, ranges)
        words = _OVERLAP_HEAD_WORDS + _OVERLAP_RANGE_WORDS * self._ranges
        return self.table(builder, f"{_OWN}overlap", words)

    def member(self, builder: Builder) -> Value:
        """Where the thread notes what member of a team it is."""
        return self.table(builder, f"{_OWN}member", 1)


def _find_at_start(
    module: Module, function: str, finders: dict[str, Callable[[Builder], Value]]
) -> None:
    """The function finds each of these variables that it uses once, and in this way."""
    if not (used := sorted(finders.keys() & references(module.text(function)))):
        return
    builder = Builder(module, module.function(function))
    entry, blocks = builder.block, dict[Value, Value]()
    builder.block = start = Block(entry.name)
    for name in used:
        blocks[Global(PTR, name)] = finders[name](builder)
    builder.rewrite(lambda i: i.callee_name == _ADDRESS and blocks.get(i.operands[0], False))
    variables = [i for i in entry.instructions if i.opcode == "alloca" and not i.operands]
    others = [i for i in entry.instructions if i not in variables]
    entry.instructions = [*variables, *start.instructions, *others]


def shared_statics(names: Iterable[str]) -> list[str]:
    """Those among the names that a team shares."""
    ours = (name for name in names if symbol(name).startswith(_PREFIX))
    return sorted(name for name in ours if not symbol(name).startswith(_PREFIX + _OWN))


def is_of_member(name: str) -> bool:
    """The variable is a pointer that is null on a thread outside all teams."""
    return symbol(name).startswith((f"{_PREFIX}{_OWN}member", f"{_PREFIX}{_OWN}lent"))


def _accessors(module: Module, name: str) -> tuple[str, str]:
    lent = module.fresh_name(spell(f"{_PREFIX}{_OWN}lent"))
    module.define(lent, "internal thread_local global", NULL)
    finder, _ = Builder.define(module, module.fresh_name("gradalog.find"), PTR, [], "alwaysinline")
    other = finder.load(PTR, _address(finder, lent))
    finder.ret(finder.select(finder.compare("eq", other, NULL), _address(finder, name), other))
    swapper, (new,) = Builder.define(
        module, module.fresh_name("gradalog.swap"), PTR, [PTR], "alwaysinline"
    )
    old = swapper.load(PTR, place := _address(swapper, lent))
    swapper.store(new, place)
    swapper.ret(old)
    return finder.function.name, swapper.function.name


def lend_statics(module: Module, reached: set[str]) -> dict[str, tuple[str, str]]:
    """Lets the functions among `reached` use another thread's variables. Gives for each a function
    that finds it, and one that takes its address and gives the one before."""
    accessors = {
        name: _accessors(module, name) for name in shared_statics(reached & {*module.variables})
    }
    finders: dict[str, Callable[[Builder], Value]] = {
        name: partial(Builder.call, name=find, result=PTR) for name, (find, _) in accessors.items()
    }
    for function in filter(module.has_body, sorted(reached)) if finders else ():
        _find_at_start(module, function, finders)
    return accessors


def _block(name: str, size: int, alignment: int, builder: Builder) -> Value:
    arguments = _address(builder, name), integer(size), integer(alignment)
    return builder.call("gradalog.thread.block", PTR, *arguments)


def move_large_statics(module: Module) -> None:
    """To be called once no request is left. Each thread then allocates them when it needs them."""
    ours = [name for name in module.variables if symbol(name).startswith(_PREFIX)]
    sizes = {name: module.layout.size(module.variable(name).type) for name in ours}
    moved, total = dict[str, Callable[[Builder], Value]](), 0
    for name in sorted(ours, key=sizes.__getitem__):
        if (total := total + sizes[name]) > _MOST_STATIC_BYTES:
            alignment = max(module.variable(name).alignment or 0, 16)
            moved[name] = partial(_block, name, sizes[name], alignment)
            module.define(name, "internal thread_local global", NULL)
    for function in filter(module.has_body, list(module.functions)) if moved else ():
        _find_at_start(module, function, moved)
