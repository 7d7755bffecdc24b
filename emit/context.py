"""What all the functions of one derivative share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, count

from gradalog.emit import runtime
from gradalog.emit.arithmetic import Width
from gradalog.emit.plan import Plan, Usage
from gradalog.emit.statics import Statics
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.metadata import PLACE, Metadata, is_library_file
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.targets import call_across, code_attributes
from gradalog.ir.types import I1, PTR, VOID, Float, Integer, Sizeless, Struct, Type
from gradalog.ir.unwinding import PERSONALITY
from gradalog.ir.values import Global, Literal, Local, Value, affixed, integer, spell, symbol, zero

_STOPS = {
    "shared_outputs": "two arrays that `{0}` may write overlap, so its summary cannot tell whose "
    "derivative they hold; say that it `reads` one of them if that is so, or skip such a call",
    "no_shadow": "a pointer to values with derivatives is kept in memory that was set up outside "
    "and has no shadow; give that memory a shadow, or keep the pointer in a local",
    "named_global": "an argument with a shadow leads into the global `{0}`, which is also used by "
    "name; use it only through the argument",
    "moved_pointer": "a function that is said to be inactive moved a pointer that leads to values "
    "with derivatives; move the pointer outside it, or drop its rule",
    "other_thread": "the tape points into the shadow of a global, which belongs to the thread that "
    "made it; run both halves of the derivative on one thread",
    "unknown_callee": "a value with a derivative reaches a function that was not compiled with it",
    "remembered_result": "a value with a derivative equals a stored key, and the result that is "
    "stored with it has no derivative; compute it anew when differentiating",
    "same_file": "this may read a float with a derivative that was written through another stream; "
    "keep the value in a float, or move the printing or the reading into an inactive function",
    "unaligned_copy": "a copy splits a float with a derivative, or moves it out of alignment",
    "unaligned_float": "a float with a derivative is stored unaligned in bytes that are copied",
    "scrambled_bits": "the bits of a float with a derivative go through integer arithmetic",
    "retyped": "the same bytes hold a float with a derivative, and at another time a pointer or a "
    "float of another size; give each type memory of its own",
    "untyped_bytes": "a copy moves derivatives in bytes of the caller's memory whose type nothing "
    "shows; use typed pointers or a type hint",
    "handle_without_shadow": "a plan lies in memory with a shadow, and the shadow has no plan of "
    "its own; make one there in the same way, for the shadows of the arrays",
    "untyped_message": "floats that may have derivatives are sent or received as bytes or pairs; "
    "give them a datatype of `float` or `double`",
    "misfit_message": "a message's datatype has floats of another size than its buffer; make them "
    "the same",
    "untyped_arrival": "floats are received into memory whose type nothing shows, and are moved "
    "as integers from there; assign them as floats, or use a type hint",
    "rule_needs_shadow": "a custom rule uses the shadow of a pointer that has none; have it test "
    "for null, or pass that memory with a shadow",
    "rule_unowned": "a custom rule is given memory from outside that has no shadow, and such "
    "memory keeps derivatives here; pass it with a shadow, or allocate it inside",
    "rule_strays": "a custom rule's reverse function reads memory that its call did not, and that "
    "may have changed since; keep what it needs on its tape",
    "rule_aliased": "a custom rule's reverse function reads memory that a later call overwrites "
    "through another argument or a global; pass separate arrays, or keep what it needs on its tape",
}

Piece = tuple[int, Type]
"""A float inside a register: its byte offset and its type."""


class AliasScopes:
    """Tell LLVM that the program's memory, its shadows and the tape are apart. They hold within one
    call of a derivative, so one that uses them is not inlined, or else declares them."""

    def __init__(self, metadata: Metadata, plan: Plan) -> None:
        self._metadata, self._plan = metadata, plan
        self.in_use = plan.uses_alias_scopes
        self._shadow, self._tape = self.new_domain(2)
        classes = plan.shadow_class
        self._classes = dict(zip(classes, self.new_domain(len(classes)), strict=True))

    def new_domain(self, count: int) -> list[str]:
        domain = self._metadata.add_distinct()
        return [self._metadata.add_distinct(domain) for _ in range(count)]

    def declare(self, builder: Builder) -> None:
        """For each call of the function that is being written."""
        for scope in (self._shadow, self._tape, *self._classes.values()):
            listed = Literal(Sizeless("metadata"), self._metadata.add(scope))
            builder.call("llvm.experimental.noalias.scope.decl", VOID, listed)

    def _attachments(self, inside: Sequence[str], apart: Sequence[str]) -> Attachments:
        lists = (("alias.scope", inside), ("noalias", apart)) if self.in_use else ()
        return tuple((kind, self._metadata.add(*scopes)) for kind, scopes in lists if scopes)

    def primal(self) -> Attachments:
        return self._attachments([], [self._shadow, self._tape])

    def shadow(self, address: str) -> Attachments:
        classes = self._plan.in_shadow_class[address]
        own = [self._classes[name] for name in classes]
        others = [scope for scope in self._classes.values() if own and scope not in own]
        return self._attachments([self._shadow, *own], [self._tape, *others])

    def tape(self, column: str | None = None, columns: Sequence[str] = ()) -> Attachments:
        own = [column] if column else []
        return self._attachments([self._tape, *own], [each for each in columns if each != column])


class Context:
    def __init__(self, module: Module, plan: Plan) -> None:
        self.module, self.plan = module, plan
        self.root = module.function(spell(plan.root))
        self.width = Width(plan.width or 1, plan)
        self.scopes = AliasScopes(module.metadata, plan)
        self.attributes = code_attributes(module, self.root)
        self._names: dict[tuple[str, str], str] = {}
        self.statics = Statics(module, plan, self.width.count)
        self.watchers = count()
        """Numbers the accesses whose bytes a first run notes."""
        self.noted_ranges: dict[tuple[object, Usage], tuple[int, int, int, str]] = {}
        """For overlap.c: the number, the stride, the size and the place of each."""

    def instruction(self, name: str) -> Instruction:
        """Of any analysed function."""
        names = Names(function := self.module.function(spell(self.plan.function_of(name))))
        return next(i for b in function.blocks for own, i in names.instructions(b) if own == name)

    def pieces(self, name: str) -> list[Piece]:
        return [(offset, Float(kind)) for offset, kind in self.plan.active[name]]

    def cleared(self, name: str, store: Instruction) -> list[Piece]:
        """Where a store writes something without a derivative over what may have had one."""
        pieces: list[Piece] = []
        for offset, size in self.plan.clearing_store[name]:
            type_ = self.module.layout.leaf_at(store.operands[0].type, offset).type
            pieces.append((offset, type_ if isinstance(type_, Float) else Integer(8 * size)))
        return pieces

    def back_edge(self, branch: Instruction, header: str) -> Instruction:
        if header in self.plan.unrolls:
            return branch
        hints, add = [], self.module.metadata.add
        if header in self.plan.vectorised_first:
            afterwards = add('!"llvm.loop.isvectorized"'), add('!"llvm.loop.unroll.enable"')
            hints = [add('!"llvm.loop.unroll.disable"')]
            hints.append(add('!"llvm.loop.vectorize.followup_all"', *afterwards))
        return replace(branch, metadata=self._loop_hints(*hints))

    def short_loop(self) -> Attachments:
        """For a loop of a few instructions, of which there may be many."""
        return self._loop_hints(self.module.metadata.add('!"llvm.loop.interleave.count"', "i32 2"))

    def _loop_hints(self, *more: str) -> Attachments:
        metadata = self.module.metadata
        kept_short = metadata.add('!"llvm.loop.unroll.runtime.disable"')
        return (("llvm.loop", metadata.add_distinct(kept_short, *more)),)

    def place(self, at: Instruction | None = None) -> str:
        """In the source. The root's first line stands in for a place that is not known."""
        candidates = chain([at] if at else [], self.root.instructions())
        places = (self.module.metadata.place(each.attached(PLACE)) for each in candidates)
        chains = ((place, *place.callers) for place in places if place)
        own = (next((x for x in each if not is_library_file(x.file)), each[-1]) for each in chains)
        return str(next(own, symbol(self.root.name)))

    def stop_if(
        self, builder: Builder, at: Instruction | None, why: str, *signs: Value, name: str = ""
    ) -> None:
        """The program stops if all the `signs` hold."""
        condition = reduce(partial(builder.binary, "and"), signs) if signs else integer(1, I1)
        builder.call(
            "gradalog.stop_if", VOID, condition, builder.string(self.stop_message(at, why, name))
        )

    def stop_message(self, at: Instruction | None, why: str, name: str = "") -> str:
        return f"gradalog: {self.place(at)}: {_STOPS[why].format(name)}\n"

    def expect_zero(self, builder: Builder, at: Instruction, derivative: Value) -> None:
        for lane in self.width.split(builder, derivative):
            differs = builder.compare("une", lane, zero(lane.type))
            self.stop_if(builder, at, "scrambled_bits", differs)

    def name_of(self, origin: str, role: str) -> str:
        """The name of one of a function's derivatives, such as its "reverse" half."""
        if (origin, role) not in self._names:
            self._names[origin, role] = self.module.fresh_name(affixed(origin, f".{role}"))
        return self._names[origin, role]

    def call(self, builder: Builder, origin: Function, role: str, call: Instruction) -> Value:
        """Makes the call go to a derivative of `origin`, which may be written later."""
        name, types = self.name_of(origin.name, role), [each.type for each in call.operands]
        attributes = code_attributes(self.module, origin)
        builder.declare(name, call.type, types)
        if symbol(origin.name) in self.plan.may_outgrow_stack and "linux" in self.module.triple:
            callee, name = name, self.name_of(origin.name, f"{role}.deep")
            if name not in self.module:
                suffix = " ".join(attributes)
                runtime.define_deep_call(self.module, name, callee, call.type, types, suffix)
        return call_across(builder, replace(call, callee=Global(PTR, name)), attributes)

    def helper(self, stem: str, result: Type, types: Sequence[Type]) -> tuple[Builder, list[Value]]:
        name = self.module.fresh_name(f"gradalog.{stem}")
        return Builder.define(self.module, name, result, types, " ".join(self.attributes))

    @contextmanager
    def outlined(self, builder: Builder, stem: str) -> Iterator[None]:
        """What is written inside becomes a helper, so that its branches do not split the block."""
        current, blocks = builder.block, builder.function.blocks
        helper, first = self.helper(stem, VOID, [])[0].function, len(blocks)
        builder.block = builder.new_block("start")
        yield
        builder.ret()
        helper.blocks, blocks[first:] = blocks[first:], []
        own = {each.value for each in helper.instructions()}
        used = dict.fromkeys(chain(*(each.operands for each in helper.instructions())))
        given = [value for value in used if isinstance(value, Local) and value not in own]
        helper.parameters = [Parameter(value.type, value.name) for value in given]
        builder.block = current
        builder.call(helper.name, VOID, *given)

    def suffix_for(self, origin: Function, *more: str) -> str:
        """Of a function that runs the code of `origin`."""
        own = code_attributes(self.module, origin)
        return " ".join([*own, *more, *PERSONALITY.findall(origin.suffix)])

    def derive(
        self, origin: Function, role: str, results: Sequence[Type], extra: Sequence[Type], own: bool
    ) -> tuple[Builder, list[Value]]:
        """Starts a derivative of `origin` that returns a struct. It takes the origin's `own`
        parameters if asked, and then the `extra` ones, which this gives."""
        parameters = [replace(p, attributes=()) for p in origin.parameters] if own else []
        stays_apart = origin.name == self.root.name and self.scopes.in_use and not self.plan.nested
        name, result = self.name_of(origin.name, role), Struct(tuple(results))
        suffix = self.suffix_for(origin, *["noinline"] * stays_apart)
        function = Function(name, result, parameters, prefix=("internal",), suffix=suffix)
        self.module.add(function)
        builder = Builder(self.module, function, taken=origin)
        if self.scopes.in_use and self.plan.nested:
            self.scopes.declare(builder)
        return builder, [builder.new_parameter(type_, "given") for type_ in extra]


class Interface:
    """What a function's derivatives take and give, besides its own arguments and result."""

    def __init__(self, context: Context, function: Function) -> None:
        plan, width, names = context.plan, context.width, Names(function)
        self.parameters = own = [names.value(each.value) for each in function.parameters]
        self.function = function
        shadowed = [(i, at) for i, name in enumerate(own) for at in plan.has_shadow[name]]
        self.shadows = {(i, at): width.shadow_type(own[i], at) for i, at in shadowed}
        """The type of each, by the index of the parameter and the pointer's offset in it."""
        self.actives = [(i, *piece) for i, name in enumerate(own) for piece in context.pieces(name)]
        self.result_shadows: list[int] = plan.has_shadow[names.result]
        self.result_actives = context.pieces(names.result)
        self.passed_back = [i for i, name in enumerate(own) if name in plan.at_hand]
        """The arguments that the reverse half is given again."""
        self.shadows_passed_back = [
            (i, at) for i, name in enumerate(own) for at in plan.shadow_at_hand[name]
        ]
        self.framed = names.function in plan.framed
        self.active_types = [width.of(type_) for _, _, type_ in self.actives]
        self.result_active_types = [width.of(type_) for _, type_ in self.result_actives]
        self.primal_results: list[Type] = [function.result] if function.result != VOID else []
        """The result, if there is one, and its shadow pointers."""
        self.primal_results += [width.shadow_type(names.result, at) for at in self.result_shadows]
