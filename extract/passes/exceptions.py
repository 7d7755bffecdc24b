"""Makes an exception that a request catches itself an ordinary branch.

Below a handler, each function that may throw gets a copy that returns the exception beside its
result. A function without a body is called through a catcher, which stops the unwinding and keeps
the exception. The language's own runtime still throws it, matches its type and destroys it."""

from dataclasses import replace
from functools import partial

from gradalog.base.graphs import postorder, transposed
from gradalog.extract.passes.catchers import Catchers, raise_again, stop, stop_unwinding
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.iterations import unmark_lives
from gradalog.extract.passes.lowering import lower_functions
from gradalog.extract.passes.simplify import optimise
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.llvm import after_passes
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of, code_attributes, convention
from gradalog.ir.types import I1, PTR, VOID, Struct
from gradalog.ir.unwinding import PERSONALITY, drop_unreachable, may_unwind, separate_pads
from gradalog.ir.values import NULL, Value, affixed, integer, symbol, zero

_PASSING = ("align", "byval", "inreg", "noalias", "signext", "zeroext")
"""The attributes of a parameter that still hold where the function returns its exception."""
_TRUE = integer(1, I1)


def _leading_to(function: Function, *opcodes: str) -> set[str]:
    """The blocks from which a path leads to one of these terminators."""
    graph = {block.name: block.successors for block in function.blocks}
    ends = [block.name for block in function.blocks if block.terminator.opcode in opcodes]
    return set(postorder(ends, transposed(graph)))


def _guarded_calls(function: Function) -> list[Instruction]:
    """Those from whose exceptions the function may go on to a return."""
    calls = [block.terminator for block in function.blocks if block.terminator.opcode == "invoke"]
    live = _leading_to(function, "ret") if calls else ()
    return [call for call in calls if call.labels[1] in live]


class _Throwers:
    """Whose exceptions can be followed. An allocator's cannot, nor those of a function whose
    derivative takes its place."""

    def __init__(self, context: Context, module: Module) -> None:
        self._context, self._module = context, module
        self._callers: dict[str, list[str]] = {}
        for caller in context.called_from(module, [context.root]):
            self._callers.setdefault(caller, [])
            for call in filter(partial(may_unwind, module), module.function(caller).instructions()):
                if call.callee_name:
                    self._callers.setdefault(call.callee_name, []).append(caller)
        self._names = set(postorder(list(filter(self._starts, self._callers)), self._callers))

    def _starts(self, name: str) -> bool:
        rules, own = self._context.rules, symbol(name)
        if self._context.is_analysed(self._module, name) or name not in self._module.functions:
            return False
        stem = own if own in rules.shielded else rules.stem(own)
        is_known = stem in rules.tables["known_function"] or stem in rules.shielded
        return stem in rules.tables["throws"] or not (is_known or name.startswith("gradalog."))

    def include(self, call: Instruction) -> bool:
        if call.callee_name not in self._names or not may_unwind(self._module, call):
            return False
        callee = self._module.header(call.callee_name)
        is_copied = self._context.is_analysed(self._module, callee.name)
        return not is_copied or (callee.signature == call.signature and not callee.variadic)


class _Lowering:
    def __init__(self, context: Context, module: Module, personality: str) -> None:
        self._context, self._module = context, module
        self._throwers, self._catchers = _Throwers(context, module), Catchers(module, personality)
        self._originals = module.copy()
        self._copies: dict[str, Function] = {}
        self.pending: list[Function] = []
        """The copies that are yet to be rewritten."""

    def _copy(self, name: str) -> Function:
        """Its result is the exception or null, and then the function's own."""
        if name not in self._copies:
            module, origin = self._module, self._originals.copy_of(name)
            personality = PERSONALITY.findall(origin.suffix)
            self._copies[name] = copy = replace(
                origin,
                name=module.fresh_name(affixed(name, ".returning")),
                result=Struct((PTR,) if origin.result == VOID else (PTR, origin.result)),
                parameters=list(map(_as_passed, origin.parameters)),
                prefix=("internal", *convention(origin)),
                suffix=" ".join([*code_attributes(module, origin), *personality]),
            )
            module.add(copy)
            self.pending.append(copy)
        return self._copies[name]

    def _call(self, builder: Builder, call: Instruction) -> tuple[Value, Value | None]:
        """Gives the exception or null, and the result."""
        assert call.callee_name
        if not self._context.is_analysed(self._module, call.callee_name):
            return self._catchers.call(builder, call)
        new = replace(call_of(self._copy(call.callee_name), call.operands), metadata=call.metadata)
        if call.opcode == "invoke":
            returned = builder.new_block("returned")
            new = replace(new, opcode="invoke", labels=(returned.name, call.labels[1]))
        both = builder.add(new)
        builder.block = returned if call.opcode == "invoke" else builder.block
        exception, *result = builder.unpack(both)
        return exception, next(iter(result), None)

    def _branch_after(self, builder: Builder, call: Instruction) -> tuple[Value, Block]:
        """Writes the call. Gives its exception, and the block to which that leads."""
        exception, result = self._call(builder, call)
        if result:
            builder.add(Instruction("select", call.type, (_TRUE, result, result), call.name))
        thrown, going_on = builder.new_block("thrown"), builder.new_block("going_on")
        builder.branch(builder.compare("ne", exception, NULL), thrown.name, going_on.name)
        builder.block = going_on
        return exception, thrown

    def rewrite(self, function: Function, is_copy: bool) -> None:
        """No value may live across blocks."""
        builder = Builder(self._module, function)
        pads = separate_pads(builder)
        handled = _leading_to(function, "ret", *["resume"] * is_copy)
        stops = [pad for pad in pads.values() if pad.block.name in handled]
        for block in list(function.blocks):
            instructions, block.instructions, builder.block = block.instructions, [], block
            for each in instructions:
                pad = pads[each.labels[1]] if each.opcode == "invoke" else None
                is_handled = pad.block.name in handled if pad else is_copy
                if is_handled and self._throwers.include(each):
                    exception, thrown = self._branch_after(builder, each)
                    going_on, builder.block = builder.block, thrown
                    if pad:
                        place = each.attached(PLACE)
                        builder.store(
                            self._catchers.landed(builder, pad, exception, place), pad.slot
                        )
                        builder.jump(pad.handler)
                    else:
                        _give(builder, exception)
                    builder.block = going_on
                    if pad:
                        builder.jump(each.labels[0])
                elif each.opcode == "resume":
                    exception = builder.extract(each.operands[0], 0)
                    (_give if is_copy else raise_again)(builder, exception)
                elif each.opcode == "ret" and is_copy:
                    builder.ret(builder.pack([NULL, *each.operands]))
                else:
                    builder.block.instructions.append(each)
        for pad in stops:
            stop_unwinding(builder, pad)
        drop_unreachable(function)


def _as_passed(parameter: Parameter) -> Parameter:
    kept = tuple(word for word in parameter.attributes if word.startswith(_PASSING))
    return replace(parameter, attributes=kept)


def _give(builder: Builder, exception: Value) -> None:
    builder.ret(builder.insert(zero(builder.function.result), exception, 0))


def _catching(context: Context, module: Module) -> list[str]:
    """The functions with a handler that an exception which can be followed may reach."""
    names = context.called_from(module, [context.root])
    guarded = {name: calls for name in names if (calls := _guarded_calls(module.function(name)))}
    if not guarded:
        return []
    throwers = _Throwers(context, module)
    return [name for name, calls in guarded.items() if any(map(throwers.include, calls))]


def lower_exceptions(context: Context, module: Module) -> Module:
    if context.mode == "batch" or not context.may_catch or not _catching(context, module):
        return module
    context.catches = True
    module = lower_functions(context, module)
    for name in context.lowered:
        unmark_lives(module, module.function(name))
    module = after_passes(module, "register_to_memory", "instruction_namer")
    catching = list(map(module.function, _catching(context, module)))
    lowering = _Lowering(context, module, PERSONALITY.findall(catching[0].suffix)[0])
    for function in catching:
        lowering.rewrite(function, is_copy=False)
    for copy in lowering.pending:
        lowering.rewrite(copy, is_copy=True)
    return optimise(context, after_passes(module, "instruction_namer"))


def _cut_at(builder: Builder, block: Block, index: int) -> None:
    at = block.instructions[index]
    builder.block, block.instructions = block, block.instructions[:index]
    stop(builder, at)


def cut_handlers(context: Context, module: Module) -> Module:
    """Where a landing pad still leads to a return, its handler stops the program."""
    names = context.called_from(module, [context.root]) if context.mode != "batch" else []
    for function in filter(_guarded_calls, map(module.function, names)):
        builder, first = Builder(module, function), function.blocks[0].name
        graph = {block.name: block.successors for block in function.blocks}
        graph |= {
            b.name: b.successors[:1] for b in function.blocks if b.terminator.opcode == "invoke"
        }
        usual = set(postorder([first], graph))
        # Stopping where the handler starts lets an exception of another type pass. Failing that, as
        # in a language whose handlers we do not know, it is the landing pad that stops.
        for at_pad in (False, True):
            live = _leading_to(function, "ret") - usual
            for block in [each for each in function.blocks if each.name in live]:
                for index, each in enumerate(block.instructions):
                    is_catch = each.callee_name in context.rules.tables["begins_catch"]
                    if each.opcode == "landingpad" if at_pad else is_catch:
                        _cut_at(builder, block, index + at_pad)
                        break
            drop_unreachable(function)
    return module
