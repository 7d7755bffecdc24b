"""Cuts a very long function into pieces, since LLVM's time is far from linear in a function's size.

The blocks are put in topological order, and cut between loops. The function calls each piece in
turn. An edge between two pieces leaves its number in a variable, by which a piece knows where to
start, or that it is skipped. Each piece has its own copy of the variables that it shares, which it
reads from a record as it starts and writes back as it ends, so they stay in registers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gradalog.base.graphs import components, postorder
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.layout import round_up
from gradalog.ir.module import Module
from gradalog.ir.targets import code_attributes
from gradalog.ir.types import I8, I32, PTR, VOID, Array, Type
from gradalog.ir.unwinding import prune_phis
from gradalog.ir.values import Literal, Local, Value, affixed, integer

LONGEST_FUNCTION, PIECE = 30_000, 5_000
"""In instructions."""

_TIED_OPCODES = ("invoke", "callbr", "indirectbr", "alloca")
_TIED_CALLS = ("llvm.stack", "llvm.va_", "llvm.frameaddress", "llvm.returnaddress")


def _size(blocks: Iterable[Block]) -> int:
    return sum(len(block.instructions) for block in blocks)


def _is_variable(instruction: Instruction) -> bool:
    return instruction.opcode == "alloca" and not _locals(instruction)


def _locals(instruction: Instruction) -> list[Local]:
    return [each for each in (*instruction.operands, instruction.callee) if isinstance(each, Local)]


def _can_be_cut(function: Function) -> bool:
    """Handlers, and what lies on the stack for a while, are tied to their function."""
    first, *others = (block.instructions for block in function.blocks)
    return not any(
        each.opcode in _TIED_OPCODES or (each.callee_name or "").startswith(_TIED_CALLS)
        for instructions in ([each for each in first if not _is_variable(each)], *others)
        for each in instructions
    )


def _comes_from(block: Block, old: str, new: str, once: bool = False) -> None:
    """Mends its phis. A switch may have had the old edge more than `once`."""
    for index, phi in enumerate(block.phis):
        pairs = [*zip(phi.labels, phi.operands, strict=True)]
        if once:
            pairs = [*(each for each in pairs if each[0] != old), (old, phi.incoming(old))]
        labels, operands = zip(*pairs, strict=True)
        mended = replace(phi, labels=labels, operands=operands)
        block.instructions[index] = mended.retargeted({old: new})


def _units(builder: Builder) -> Iterator[list[Block]]:
    """The loops and the other blocks, in order. A long block comes in parts."""
    function = builder.function
    blocks = {block.name: block for block in function.blocks}
    graph = {name: block.successors for name, block in blocks.items()}
    reached = postorder([function.blocks[0].name], graph)[::-1]
    function.blocks = [blocks[name] for name in reached]
    prune_phis(function)
    for names in components({name: graph[name] for name in reached}):
        block = blocks[names[0]]
        if names[1:] or block.name in block.successors:
            yield [blocks[name] for name in names]
            continue
        while len(block.instructions) > (cut := len(block.phis) + PIECE // 4) + 1:
            rest = Block(builder.fresh("rest"), block.instructions[cut:])
            block.instructions[cut:] = [Instruction("br", labels=(rest.name,))]
            for name in rest.successors:
                _comes_from(blocks[name], block.name, rest.name)
            yield [block]
            block = rest
        yield [block]


class _Piece:
    def __init__(self, builder: Builder) -> None:
        self.copying_in = Block(builder.fresh("in"))
        self.start = Block(builder.fresh("start"))
        self.copying_out = Block(builder.fresh("out"))
        self.blocks = [self.start]
        self.entries: dict[int, str] = {}
        """By the number of each edge from an earlier piece, the block that it comes to."""

    def instructions(self) -> Iterator[Instruction]:
        return (each for block in self.blocks for each in block.instructions)

    def used(self) -> dict[str, Local]:
        return {value.name: value for each in self.instructions() for value in _locals(each)}


_Uses = dict[_Piece, list[Instruction]]


class _Cutter:
    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        self.builder = builder = Builder(module, function)
        self.variables: dict[Value, Instruction] = {
            each.value: each for each in function.blocks[0].instructions if _is_variable(each)
        }
        for block in function.blocks:  # A lifetime can only be marked in the variable's function.
            block.instructions = [
                each
                for each in block.instructions
                if not (_is_variable(each) or (each.callee_name or "").startswith("llvm.lifetime"))
            ]
        self.pieces, size = [_Piece(builder)], 0
        for unit in _units(builder):
            if size > PIECE:
                self.pieces, size = [*self.pieces, _Piece(builder)], 0
            self.pieces[-1].blocks += unit
            size += _size(unit)
        self.record, self.record_size = Local(PTR, builder.fresh("record")), 0

    def _new_variable(self, type_: Type) -> Value:
        slot = Instruction("alloca", PTR, name=self.builder.fresh("shared"), element=type_)
        self.variables[slot.value] = slot
        return slot.value

    def _new_block(self, piece: _Piece, hint: str) -> str:
        self.builder.block = Block(self.builder.fresh(hint))
        piece.blocks.append(self.builder.block)
        return self.builder.block.name

    def _cut_edges(self) -> None:
        builder, edge, number = self.builder, self._new_variable(I32), 0
        homes = {block.name: (block, piece) for piece in self.pieces for block in piece.blocks[1:]}
        for source, piece in homes.values():
            for target, later in map(homes.__getitem__, source.successors):
                if later is not piece:
                    number += 1
                    leaving = {target.name: self._new_block(piece, "leave")}
                    source.instructions[-1] = source.terminator.retargeted(leaving)
                    builder.store(integer(number, I32), edge)
                    builder.jump(piece.copying_out.name)
                    later.entries[number] = self._new_block(later, "enter")
                    builder.jump(target.name)
                    _comes_from(target, source.name, builder.block.name, once=True)
        first, *others = self.pieces
        builder.block = first.start
        builder.store(integer(0, I32), edge)
        builder.jump(first.blocks[1].name)
        for piece in others:
            builder.block = piece.start
            operands = builder.load(I32, edge), *(integer(each, I32) for each in piece.entries)
            labels = piece.copying_out.name, *piece.entries.values()
            builder.add(Instruction("switch", operands=operands, labels=labels))

    def _cut_returns(self, result: Value) -> None:
        builder = self.builder
        for piece in self.pieces:
            for builder.block in (b for b in piece.blocks if b.terminator.opcode == "ret"):
                for value in builder.block.instructions.pop().operands:
                    builder.store(value, result)
                builder.jump(piece.copying_out.name)

    def _pass_values(self) -> None:
        """One that a later piece uses goes there in a variable."""
        builder, slots = self.builder, dict[str, Value]()
        homes = {each.name: piece for piece in self.pieces for each in piece.instructions()}
        loads = defaultdict[_Piece, list[Instruction]](list)
        for piece in self.pieces:
            for name, value in piece.used().items():
                if homes.get(name, piece) is not piece:
                    slots[name] = slots.get(name) or self._new_variable(value.type)
                    loads[piece].append(Instruction("load", value.type, (slots[name],), name))
        for builder.block in (block for piece in self.pieces for block in piece.blocks):
            instructions, builder.block.instructions = builder.block.instructions, []
            waiting: list[Instruction] = []
            for each in instructions:
                while waiting and each.opcode != "phi":
                    builder.store(waiting[-1].value, slots[waiting.pop().name])
                builder.block.instructions.append(each)
                waiting += [each] * (each.name in slots)
        for piece, own in loads.items():
            piece.start.instructions[:0] = own

    def _uses(self) -> tuple[dict[Value, _Uses], set[Value]]:
        """Those of each variable or an address within it, and the variables whose address is used
        for more than to load and store."""
        uses: dict[Value, _Uses] = {each: defaultdict(list) for each in self.variables}
        escaping = set()
        for piece in self.pieces:
            offsets = (each for each in piece.instructions() if each.opcode == "getelementptr")
            bases: dict[Value, Value] = {each.value: each.operands[0] for each in offsets}
            for each in piece.instructions():
                address = {"load": 0, "getelementptr": 0, "store": 1}.get(each.opcode)
                for index, value in enumerate(each.operands):
                    while value in bases:
                        value = bases[value]
                    if value in uses:
                        uses[value][piece].append(each)
                        escaping.update([value] * (index != address))
        return uses, escaping

    def _share(self, variable: Instruction, type_: Type, uses: _Uses) -> None:
        builder, (first, *_, last) = self.builder, uses
        given = {each.operands[0] for piece in uses if piece is not last for each in uses[piece]}
        if len(given) == 1 and isinstance(constant := given.pop(), Literal):
            builder.block = last.copying_in  # The others only store its first value.
            return builder.store(constant, variable.value)
        offset = self.record_size
        self.record_size += round_up(builder.layout.size(type_), 8)
        for piece, own in uses.items():
            if piece is not first:
                builder.block = piece.copying_in
                held = builder.load(type_, builder.offset(self.record, offset), 8)
                builder.store(held, variable.value)
            if piece is not last and any(each.opcode == "store" for each in own):
                builder.block = piece.copying_out
                held = builder.load(type_, variable.value)
                builder.store(held, builder.offset(self.record, offset), 8)

    def _move_variables(self, kept: Value) -> list[Instruction]:
        """To the pieces that use them. Gives those that must stay."""
        (uses, escaping), staying = self._uses(), []
        for value, variable in self.variables.items():
            accesses = (each for own in uses[value].values() for each in own)
            types = {
                each.operands[0].type if each.opcode == "store" else each.type for each in accesses
            }
            is_whole = types == {variable.element} and all(
                each.opcode != "getelementptr" for own in uses[value].values() for each in own
            )
            if value == kept or value in escaping or (len(uses[value]) > 1 and not is_whole):
                staying.append(variable)
                continue
            for piece in uses[value]:
                piece.copying_in.instructions.insert(0, variable)
            if len(uses[value]) > 1:
                self._share(variable, types.pop(), uses[value])
        return staying

    def _define(self, piece: _Piece, outside: Iterable[Local]) -> tuple[str, list[Local]]:
        """Its function, and the values from `outside` that this takes."""
        builder, used = self.builder, piece.used()
        taken = [self.record, *(each for each in outside if each.name in used)]
        builder.block = piece.copying_in
        builder.jump(piece.start.name)
        builder.block = piece.copying_out
        builder.ret()
        name = self.module.fresh_name(affixed(self.function.name, ".piece"))
        parameters = [Parameter(v.type, v.name) for v in taken]
        suffix = " ".join([*code_attributes(self.module, self.function), "noinline"])
        blocks = [piece.copying_in, *piece.blocks, piece.copying_out]
        self.module.add(Function(name, VOID, parameters, False, ("internal",), suffix, blocks))
        return name, taken

    def cut(self) -> None:
        builder, function = self.builder, self.function
        result = self._new_variable(I8 if function.result == VOID else function.result)
        self._cut_edges()
        self._cut_returns(result)
        self._pass_values()
        staying = self._move_variables(kept=result)
        outside = [each.value for each in function.parameters] + [each.value for each in staying]
        calls = [self._define(piece, outside) for piece in self.pieces]
        whole = Array(self.record_size, I8)
        record = Instruction("alloca", PTR, (), self.record.name, element=whole, suffix=", align 8")
        builder.block = Block(builder.fresh("start"), [record, *staying])
        function.blocks = [builder.block]
        for name, taken in calls:
            builder.call(name, VOID, *taken)
        builder.ret(None if function.result == VOID else builder.load(function.result, result))


def cut_if_long(module: Module, function: Function) -> None:
    """For a function without debug info."""
    if _size(function.blocks) > LONGEST_FUNCTION and _can_be_cut(function):
        _Cutter(module, function).cut()
