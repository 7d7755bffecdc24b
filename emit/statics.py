"""What a derivative keeps for each thread: the shadows of globals, and its tables."""

from itertools import product

from gradalog.emit.plan import Plan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block
from gradalog.ir.module import Module, references
from gradalog.ir.names import global_at, global_name
from gradalog.ir.types import I64, PTR, Array, Type
from gradalog.ir.values import NULL, Global, Value, integer, spell, symbol

_PREFIX = "gradalog.thread."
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

    def _variable(self, builder: Builder, stem: str, type_: Type, alignment: int) -> Value:
        """It has the type that its last use asks for."""
        name = self._names.setdefault(stem, self._module.fresh_name(spell(_PREFIX + stem)))
        self._module.variables[name] = (
            f"@{name} = internal thread_local global {type_} zeroinitializer, align {alignment}"
        )
        return _address(builder, name)

    def shadow(self, builder: Builder, name: str, lane: int) -> Value:
        return self._variable(builder, f"{symbol(name)}.shadow.{lane}", *self._shadowed[name])

    def reset(self, builder: Builder) -> None:
        """A global's shadow carries nothing from one call to the next."""
        for name, lane in product(self._shadowed, range(self._lanes)):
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
        return self.table(builder, "sparse", 1)


def _move_to_heap(module: Module, function: str, moved: dict[str, tuple[int, int]]) -> None:
    """The function finds each of these blocks once, as it starts."""
    builder = Builder(module, module.function(function))
    entry, blocks = builder.block, dict[Value, Value]()
    builder.block = start = Block(entry.name)
    for name, extent in moved.items():
        arguments = _address(builder, name), *map(integer, extent)
        blocks[Global(PTR, name)] = builder.call("gradalog.thread.block", PTR, *arguments)
    builder.rewrite(lambda i: i.callee_name == _ADDRESS and blocks.get(i.operands[0], False))
    variables = [i for i in entry.instructions if i.opcode == "alloca" and not i.operands]
    others = [i for i in entry.instructions if i not in variables]
    entry.instructions = [*variables, *start.instructions, *others]


def move_large_statics(module: Module) -> None:
    """To be called once no request is left. Each thread then allocates them when it needs them."""
    ours = [name for name in module.variables if symbol(name).startswith(_PREFIX)]
    sizes = {name: module.layout.size(module.variable(name).type) for name in ours}
    moved, total = {}, 0
    for name in sorted(ours, key=sizes.__getitem__):
        if (total := total + sizes[name]) > _MOST_STATIC_BYTES:
            moved[name] = sizes[name], max(module.variable(name).alignment or 0, 16)
            module.define(name, "internal thread_local global", NULL)
    for function in filter(module.has_body, list(module.functions)) if moved else ():
        if used := sorted(moved.keys() & references(module.text(function))):
            _move_to_heap(module, function, {name: moved[name] for name in used})
