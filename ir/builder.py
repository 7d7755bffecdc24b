"""Writes instructions into a function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gradalog.ir import types
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.module import Module
from gradalog.ir.types import I1, I8, I32, I64, PTR, VOID, Float, Integer, Type, Vector, scalar_of
from gradalog.ir.values import Global, Local, Value, double, integer, integer_of, spell, zero

Attachments = tuple[tuple[str, str], ...]

_NAN_OR_INFINITE = 0b1000000111


def _mask_of(type_: Type) -> Type:
    return Vector(type_.count, I1) if isinstance(type_, Vector) else I1


class Builder:
    def __init__(self, module: Module, function: Function, taken: Function | None = None) -> None:
        """New names differ from all those in `function` and in `taken`."""
        self.module, self.function, self.layout = module, function, module.layout
        self._names: set[str] = set()
        for source in (function, taken or function):
            self._names.update(parameter.name for parameter in source.parameters)
            self._names.update(block.name for block in source.blocks)
            self._names.update(instruction.name for instruction in source.instructions())
        self._count = 0
        self._slots: dict[tuple[str, object], Value] = {}
        self.block = function.blocks[0] if function.blocks else self.new_block("start")

    @classmethod
    def define(
        cls, module: Module, name: str, result: Type, parameters: Sequence[Type], suffix: str = ""
    ) -> "tuple[Builder, list[Value]]":
        """A builder of a new internal function, and its parameters."""
        named = [Parameter(type_, f"p{index}") for index, type_ in enumerate(parameters)]
        function = Function(name, result, named, prefix=("internal",), suffix=suffix)
        module.add(function)
        return cls(module, function), [parameter.value for parameter in named]

    def fresh(self, hint: str = "t") -> str:
        hint = hint if spell(hint) == hint else "t"
        while True:
            self._count += 1
            if (name := f"{hint}.{self._count}") not in self._names:
                return name

    def new_parameter(self, type_: Type, hint: str) -> Value:
        self.function.parameters.append(Parameter(type_, self.fresh(hint)))
        return self.function.parameters[-1].value

    def new_block(self, hint: str) -> Block:
        self.function.blocks.append(Block(self.fresh(hint)))
        return self.function.blocks[-1]

    def add(self, instruction: Instruction) -> Local:
        """Appends the instruction, naming its result if it has no name."""
        if not instruction.name and instruction.type != VOID:
            instruction = replace(instruction, name=self.fresh())
        self.block.instructions.append(instruction)
        return instruction.value

    def emit(self, opcode: str, type_: Type, *operands: Value, flags: Sequence[str] = ()) -> Local:
        name = self.fresh() if type_ != VOID else ""
        return self.add(Instruction(opcode, type_, operands, name, tuple(flags)))

    def binary(self, opcode: str, left: Value, right: Value | int, *flags: str) -> Value:
        right = integer(right, left.type) if isinstance(right, int) else right
        return self.emit(opcode, left.type, left, right, flags=flags)

    def compare(self, predicate: str, left: Value, right: Value | int) -> Value:
        right = integer(right, left.type) if isinstance(right, int) else right
        opcode = "fcmp" if isinstance(scalar_of(left.type), Float) else "icmp"
        return self.emit(opcode, _mask_of(left.type), left, right, flags=[predicate])

    def is_not_finite(self, value: Value) -> Value:
        """Tests the class, since the user's flags may let a comparison assume there is no NaN."""
        name = f"llvm.is.fpclass.{types.mangled(value.type)}"
        return self.call(name, _mask_of(value.type), value, integer(_NAN_OR_INFINITE, I32))

    def select(self, condition: Value, chosen: Value, other: Value) -> Value:
        return self.emit("select", chosen.type, condition, chosen, other)

    def real(self, number: float, type_: Type) -> Value:
        return self.convert(double(number), type_)

    def convert(self, value: Value, target: Type, signed: bool = True) -> Value:
        """The same number in another integer or float type, or the same vector of numbers."""
        match scalar_of(value.type), scalar_of(target):
            case _ if value.type == target:
                return value
            case Integer(have), Integer(want):
                opcode = "trunc" if want < have else "sext" if signed else "zext"
            case Integer(), _:
                opcode = "sitofp" if signed else "uitofp"
            case _, Integer():
                opcode = "fptosi" if signed else "fptoui"
            case Float() as source, Float() as wanted:
                opcode = "fptrunc" if wanted.bits < source.bits else "fpext"
            case _:
                raise TypeError(f"no conversion from {value.type} to {target}")
        return self.emit(opcode, target, value)

    def reinterpret(self, value: Value, target: Type) -> Value:
        """The same bits as another scalar type of the same size."""
        if value.type == target:
            return value
        if PTR not in (value.type, target):
            return self.emit("bitcast", target, value)
        if value.type == PTR:
            return self.reinterpret(self.emit("ptrtoint", I64, value), target)
        return self.emit("inttoptr", PTR, self.reinterpret(value, I64))

    def extract(self, whole: Value, *path: int) -> Value:
        for index in path:
            type_ = self.layout.resolve(whole.type)
            if isinstance(type_, Vector):
                whole = self.emit("extractelement", type_.element, whole, integer(index, I32))
            else:
                member = self.layout.members(type_)[index][1]
                whole = self.add(Instruction("extractvalue", member, (whole,), indices=(index,)))
        return whole

    def insert(self, whole: Value, part: Value, *path: int) -> Value:
        if not path:
            return part
        if len(path) > 1:
            part = self.insert(self.extract(whole, path[0]), part, *path[1:])
        if isinstance(whole.type, Vector):
            return self.emit("insertelement", whole.type, whole, part, integer(path[0], I32))
        return self.add(Instruction("insertvalue", whole.type, (whole, part), indices=path[:1]))

    def piece(self, whole: Value, offset: int, type_: Type) -> Value:
        """The scalar of `type_` that starts at a byte offset of a register."""
        leaf = self.layout.leaf_at(whole.type, offset)
        value = self.extract(whole, *leaf.path)
        bits = 8 * self.layout.stored_size(type_)
        if isinstance(value.type, Integer) and value.type.bits != bits:
            if offset != leaf.offset:
                value = self.binary("lshr", value, 8 * (offset - leaf.offset))
            value = self.convert(value, Integer(bits), signed=False)
        return self.reinterpret(value, type_)

    def assemble(self, type_: Type, pieces: Mapping[int, Value]) -> Value:
        """A register that has these scalars at their byte offsets, and is zero elsewhere."""
        whole: Value = zero(type_)
        for offset, value in sorted(pieces.items()):
            leaf = self.layout.leaf_at(type_, offset)
            bits = 8 * self.layout.stored_size(value.type)
            if isinstance(leaf.type, Integer) and leaf.type.bits != bits:
                value = self.reinterpret(value, Integer(bits))
                value = self.convert(value, leaf.type, signed=False)
                value = self.binary("shl", value, 8 * (offset - leaf.offset))
                value = self.binary("or", self.extract(whole, *leaf.path), value)
            whole = self.insert(whole, self.reinterpret(value, leaf.type), *leaf.path)
        return whole

    def string(self, text: str) -> Value:
        """The address of a C string."""
        return self.module.add_string("gradalog.text", text, "private unnamed_addr constant")

    def variable(self, type_: Type, hint: str = "v", alignment: int = 1) -> Local:
        """A stack slot in the entry block."""
        suffix = f", align {max(alignment, self.layout.alignment(type_))}"
        slot = Instruction("alloca", PTR, name=self.fresh(hint), element=type_, suffix=suffix)
        self.function.blocks[0].instructions.insert(0, slot)
        return slot.value

    def slot(self, hint: str, owner: object, type_: Type, alignment: int = 1) -> Value:
        """The same `variable` each time that it is asked for with this hint and owner."""
        if (hint, owner) not in self._slots:
            self._slots[hint, owner] = self.variable(type_, hint, alignment)
        return self._slots[hint, owner]

    def sink(self, type_: Type) -> Value:
        """A stack slot for stores that are to have no effect."""
        return self.slot("sink", type_, type_, alignment=8)

    def offset(
        self, base: Value, amount: Value | int, unit: Type = I8, inbounds: bool = False
    ) -> Value:
        amount = integer(amount) if isinstance(amount, int) else amount
        if integer_of(amount) == 0:
            return base
        flags = ("inbounds",) if inbounds else ()
        return self.add(Instruction("getelementptr", base.type, (base, amount), "", flags, unit))

    def load(
        self, type_: Type, address: Value, alignment: int = 0, metadata: Attachments = ()
    ) -> Value:
        suffix = f", align {alignment}" if alignment else ""
        return self.add(Instruction("load", type_, (address,), suffix=suffix, metadata=metadata))

    def store(
        self, value: Value, address: Value, alignment: int = 0, metadata: Attachments = ()
    ) -> None:
        suffix = f", align {alignment}" if alignment else ""
        self.add(Instruction("store", VOID, (value, address), suffix=suffix, metadata=metadata))

    def declare(self, name: str, result: Type, taken: Sequence[Type], attributes: str = "") -> None:
        if name not in self.module:
            self.module.add(Function(name, result, [*map(Parameter, taken)], suffix=attributes))

    def call(
        self, name: str, result: Type, *given: Value, traits: str = "", flags: tuple[str, ...] = ()
    ) -> Value:
        """Calls a function. If it is not known yet, it is declared with the attributes `traits`."""
        self.declare(name, result, [argument.type for argument in given], traits)
        return self.add(Instruction("call", result, given, flags=flags, callee=Global(PTR, name)))

    def fill_zero(self, address: Value, size: Value) -> None:
        size = self.convert(size, I64, signed=False)
        self.call("llvm.memset.p0.i64", VOID, address, integer(0, I8), size, integer(0, I1))

    def copy_bytes(self, target: Value, source: Value, size: Value, overlap: bool = False) -> None:
        name = "llvm.memmove.p0.p0.i64" if overlap else "llvm.memcpy.p0.p0.i64"
        self.call(name, VOID, target, source, size, integer(0, I1))

    def phi(self, type_: Type, *incoming: tuple[Value, str], name: str = "") -> Value:
        values, labels = zip(*incoming, strict=True)
        return self.add(Instruction("phi", type_, values, name, labels=labels))

    def pack(self, values: Sequence[Value]) -> Value:
        whole: Value = zero(types.Struct(tuple(value.type for value in values)))
        for index, value in enumerate(values):
            whole = self.insert(whole, value, index)
        return whole

    def unpack(self, whole: Value) -> list[Value]:
        return [self.extract(whole, index) for index in range(len(self.layout.members(whole.type)))]

    def jump(self, target: str) -> None:
        self.add(Instruction("br", labels=(target,)))

    def branch(self, condition: Value, taken: str, other: str) -> None:
        self.add(Instruction("br", operands=(condition,), labels=(taken, other)))

    def switch(self, index: Value, targets: Sequence[str]) -> None:
        """Goes to `targets[index]`."""
        cases = (integer(number, index.type) for number in range(1, len(targets)))
        self.add(Instruction("switch", operands=(index, *cases), labels=tuple(targets)))

    def ret(self, value: Value | None = None) -> None:
        self.emit("ret", VOID, *([value] if value and value.type != VOID else []))

    def rewrite(self, visit: Callable[[Instruction], Value | bool]) -> None:
        """Offers each instruction to `visit`, which may write others in its place. It answers
        False to keep the instruction, True to drop it, or the value that stands for its result."""
        replacements: dict[Value, Value] = {}
        blocks = [(block, block.instructions) for block in self.function.blocks]
        for block, _ in blocks:
            block.instructions = []
        for self.block, instructions in blocks:
            for instruction in instructions:
                outcome = visit(instruction)
                if isinstance(outcome, Value):
                    replacements[instruction.value] = outcome
                elif not outcome:
                    self.block.instructions.append(instruction)

        def final(value: Value) -> Value:
            return final(replacements[value]) if value in replacements else value

        for block in self.function.blocks if replacements else ():
            block.instructions = [instruction.mapped(final) for instruction in block.instructions]

    @contextmanager
    def before_end_of(self, block: Block) -> Iterator[None]:
        """What is written inside goes just before a finished block's terminator."""
        current, self.block = self.block, block
        terminator = block.instructions.pop()
        yield
        block.instructions.append(terminator)
        self.block = current

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """What is written inside runs only if `condition` holds."""
        inside, after = self.new_block("then"), self.new_block("end")
        self.branch(condition, inside.name, after.name)
        self.block = inside
        yield
        if not self.block.instructions or self.block.terminator.opcode != "ret":
            self.jump(after.name)
        self.block = after

    @contextmanager
    def repeat(self, count: Value, metadata: Attachments = ()) -> Iterator[Value]:
        """What is written inside runs `count` times, with the index that this gives."""
        with self.when(self.compare("ne", count, 0)):
            before, body, after = self.block, self.new_block("each"), self.new_block("done")
            self.jump(body.name)
            self.block = body
            index = Local(count.type, self.fresh("index"))
            yield index
            following = self.binary("add", index, 1, "nuw", "nsw")
            more, targets = self.compare("ne", following, count), (body.name, after.name)
            self.add(Instruction("br", operands=(more,), labels=targets, metadata=metadata))
            operands, labels = (integer(0, count.type), following), (before.name, self.block.name)
            phi = Instruction("phi", count.type, operands, index.name, labels=labels)
            body.instructions.insert(0, phi)
            self.block = after
