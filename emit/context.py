"""What all the functions of one derivative share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from gradalog.base.errors import Refusal
from gradalog.emit import runtime
from gradalog.emit.alias_scopes import AliasScopes
from gradalog.emit.plan import Plan
from gradalog.emit.runtime.deep_stack import define_deep_call
from gradalog.emit.statics import Statics
from gradalog.emit.stretches import Stretches
from gradalog.emit.widths import Width
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.targets import call_across, code_attributes
from gradalog.ir.types import PTR, VOID, Float, Integer, Struct, Type
from gradalog.ir.unwinding import PERSONALITY
from gradalog.ir.values import Global, Value, affixed, spell, symbol, zero

_STOPS = {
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


class Context:
    def __init__(self, module: Module, plan: Plan) -> None:
        self.module, self.plan = module, plan
        self.root = module.function(spell(plan.root))
        self.mode: str = plan.mode
        self.width = Width(plan.width or 1, plan)
        self.scopes = AliasScopes(module.metadata, plan)
        self.attributes = code_attributes(module, self.root)
        self.may_unwind = "nounwind" not in module.attributes(self.root.suffix)
        known = PERSONALITY.findall(self.root.suffix)
        self.personality: str | None = known[0] if known else None
        self._knows_stack = "linux" in module.triple
        self._names: dict[tuple[str, str], str] = {}
        self.statics = Statics(module, plan, self.width.count)
        self.overlaps = Stretches(plan, self.statics)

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
            leaf = self.module.layout.leaf_at(store.operands[0].type, offset)
            type_ = leaf.type if isinstance(leaf.type, Float) else Integer(8 * size)
            pieces.append((offset, type_))
        return pieces

    def back_edge(self, branch: Instruction, header: str) -> Instruction:
        if header in self.plan.unrolls:
            return branch
        return replace(branch, metadata=self._loop_hints())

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
        return str(next(filter(None, places), symbol(self.root.name)))

    def stop_if(
        self, builder: Builder, at: Instruction | None, condition: Value, why: str, name: str = ""
    ) -> None:
        runtime.stop_if(builder, condition, f"{self.place(at)}: {_STOPS[why].format(name)}")

    def misfit(self, call: Instruction, helper: Function, role: str, what: str) -> Refusal:
        """For a function of the user's that cannot be called in the place of this call."""
        place = self.module.metadata.place(call.attached(PLACE))
        rule, function = (readable(symbol(name)) for name in (helper.name, call.callee_name or ""))
        text = (
            f"{place or 'a request'}: `{rule}` does not fit as the {role} rule of `{function}`; "
            f"it must {what}"
        )
        return Refusal(text, place.file, place.line) if place else Refusal(text)

    def expect_zero(self, builder: Builder, at: Instruction, derivative: Value) -> None:
        for lane in self.width.split(builder, derivative):
            differs = builder.compare("une", lane, zero(lane.type))
            self.stop_if(builder, at, differs, "scrambled_bits")

    def name_of(self, origin: str, role: str) -> str:
        """The name of one of a function's derivatives, such as its "reverse" half."""
        if (origin, role) not in self._names:
            self._names[origin, role] = self.module.fresh_name(affixed(origin, f".{role}"))
        return self._names[origin, role]

    def call(
        self,
        builder: Builder,
        origin: Function,
        role: str,
        result: Type,
        arguments: Sequence[Value],
        labels: tuple[str, ...] = (),
    ) -> Value:
        """Calls a derivative of `origin`, which may be written later. `labels` has the block to
        which it unwinds."""
        name, types = self.name_of(origin.name, role), [argument.type for argument in arguments]
        attributes = code_attributes(self.module, origin)
        builder.declare(name, result, types)
        if symbol(origin.name) in self.plan.may_outgrow_stack and self._knows_stack:
            callee, name = name, self.name_of(origin.name, f"{role}.deep")
            if name not in self.module:
                define_deep_call(self.module, name, callee, result, types, " ".join(attributes))
        call = Instruction("call", result, (*arguments,), callee=Global(PTR, name), labels=labels)
        return call_across(builder, call, attributes)

    def helper(self, stem: str, result: Type, types: Sequence[Type]) -> tuple[Builder, list[Value]]:
        name = self.module.fresh_name(f"gradalog.{stem}")
        return Builder.define(self.module, name, result, types, " ".join(self.attributes))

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
        stays_apart = origin.name == self.root.name and self.scopes.in_use
        name, result = self.name_of(origin.name, role), Struct(tuple(results))
        suffix = self.suffix_for(origin, *["noinline"] * stays_apart)
        function = Function(name, result, parameters, prefix=("internal",), suffix=suffix)
        self.module.add(function)
        builder = Builder(self.module, function, taken=origin)
        added = [Parameter(type_, builder.fresh("given")) for type_ in extra]
        parameters += added
        return builder, [parameter.value for parameter in added]


class Interface:
    """What a function's derivatives take and give, besides its own arguments and result."""

    def __init__(self, context: Context, function: Function) -> None:
        plan, names = context.plan, Names(function)
        self.parameters = own = [names.value(each.value) for each in function.parameters]
        self.function = function
        self.shadows = [(i, at) for i, name in enumerate(own) for at in plan.has_shadow[name]]
        """Each as the index of the parameter and the pointer's offset in it."""
        self.actives = [(i, *piece) for i, name in enumerate(own) for piece in context.pieces(name)]
        self.result_shadows: list[int] = plan.has_shadow[names.result]
        self.result_actives = context.pieces(names.result)
        self.passed_back = [i for i, name in enumerate(own) if name in plan.at_hand]
        """The arguments that the reverse half is given again."""
        self.shadows_passed_back = [
            (i, at) for i, name in enumerate(own) for at in plan.shadow_at_hand[name]
        ]
        self.framed = names.function in plan.framed
        width = context.width
        self.shadow_types = {(i, at): width.shadow_type(own[i], at) for i, at in self.shadows}
        self.active_types = [width.of(type_) for _, _, type_ in self.actives]
        self.result_active_types = [width.of(type_) for _, type_ in self.result_actives]
        self.primal_results: list[Type] = [function.result] if function.result != VOID else []
        """The result, if there is one, and its shadow pointers."""
        self.primal_results += [width.shadow_type(names.result, at) for at in self.result_shadows]
