"""What a derivative keeps for each thread: the shadows of globals, and its tables."""

from itertools import product

from gradalog.emit.plan import Plan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Instruction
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
        self.shadowed = [x for x in module.variables if global_name(x) in plan.shadow_global]
        self._shadows = {
            name: [self._add_shadow(name) for _ in range(lanes)] for name in self.shadowed
        }
        self._tables: dict[str, str] = {}

    def _add(self, stem: str, type_: Type, alignment: int) -> str:
        name = self._module.fresh_name(spell(_PREFIX + stem))
        self._module.variables[name] = (
            f"@{name} = internal thread_local global {type_} zeroinitializer, align {alignment}"
        )
        return name

    def _add_shadow(self, name: str) -> str:
        variable = self._module.variable(name)
        alignment = variable.alignment or self._module.layout.alignment(variable.type)
        return self._add(f"{symbol(name)}.shadow", variable.type, alignment)

    def shadow(self, builder: Builder, name: str, lane: int) -> Value:
        return _address(builder, self._shadows[name][lane])

    def reset(self, builder: Builder) -> None:
        """A global's shadow carries nothing from one call to the next."""
        for name, lane in product(self.shadowed, range(self._lanes)):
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
        return self.shadow(builder, self.shadowed[0], 0) if is_bound else NULL

    def table(self, builder: Builder, stem: str, words: int) -> Value:
        if stem not in self._tables:
            self._tables[stem] = self._add(stem, Array(words, I64), 8)
        return _address(builder, self._tables[stem])

    def sparse_table(self, builder: Builder) -> Value:
        """Where the pointer to the current table of sparse shadows is."""
        return self.table(builder, "sparse", 1)


def _move_to_heap(module: Module, function: str, moved: dict[str, tuple[int, int]]) -> None:
    builder = Builder(module, module.function(function))
    blocks: dict[Value, Value] = {}
    entry, start = builder.block, list[Instruction]()

    def visit(call: Instruction) -> Value | bool:
        slot = call.operands[0] if call.callee_name == _ADDRESS else NULL
        if not isinstance(slot, Global) or slot.name not in moved:
            return False
        if slot not in blocks:
            current, builder.block = builder.block, Block(entry.name, start)
            size, alignment = map(integer, moved[slot.name])
            place = _address(builder, slot.name)
            blocks[slot] = builder.call("gradalog.thread.block", PTR, place, size, alignment)
            builder.block = current
        return blocks[slot]

    builder.rewrite(visit)
    variables = [i for i in entry.instructions if i.opcode == "alloca" and not i.operands]
    others = [i for i in entry.instructions if i not in variables]
    entry.instructions = [*variables, *start, *others]


def move_large_statics(module: Module) -> None:
    """To be called once no request is left. Each thread then allocates them when it needs them."""
    ours = [name for name in module.variables if symbol(name).startswith(_PREFIX)]
    sizes = {name: module.layout.size(module.variable(name).type) for name in ours}
    moved, total = {}, 0
    for name in sorted(ours, key=sizes.__getitem__):
        if (total := total + sizes[name]) > _MOST_STATIC_BYTES:
            moved[name] = sizes[name], max(module.variable(name).alignment or 0, 16)
            module.variables[name] = f"@{name} = internal thread_local global {NULL}"
    for function in filter(module.has_body, list(module.functions)) if moved else ():
        if not moved.keys().isdisjoint(references(module.text(function))):
            _move_to_heap(module, function, moved)
