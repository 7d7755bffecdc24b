"""States what a prepared module says, in the relations of rules/schema.dl."""

import math
import os
from collections.abc import Collection, Sequence

from gradalog.base.graphs import components
from gradalog.engine import Database
from gradalog.extract.declared import DeclaredLayout, copy_layout, ir_layout, tag_kind, tag_names
from gradalog.extract.facts import contents
from gradalog.extract.facts.control_flow import FlowFacts, places
from gradalog.extract.facts.hidden import HiddenFacts
from gradalog.extract.facts.rows import LARGEST_OFFSET, Rows
from gradalog.extract.frontends.fortran_declarations import FORTRAN
from gradalog.extract.frontends.toolchain import toolchain
from gradalog.extract.requests.request import Request
from gradalog.extract.rule_set import CATCHER, REGISTER_FORM, Rules
from gradalog.ir import views
from gradalog.ir.code import Function, Instruction
from gradalog.ir.layout import lanes
from gradalog.ir.metadata import LIFE, PLACE
from gradalog.ir.module import Module, references, taken_functions
from gradalog.ir.names import Names, global_name
from gradalog.ir.parser import Words, hidden_result
from gradalog.ir.targets import features_of, offers_variants, target_of
from gradalog.ir.teams import ADDS, launcher_of
from gradalog.ir.trampolines import pointer_signature
from gradalog.ir.types import Signature, Type
from gradalog.ir.values import Literal, Local, Value, spell, symbol, unescape

LINKED = '"gradalog.linked"'
"""The attribute of a declaration that one of the user's objects without IR defines."""
FALLBACK = '"gradalog.fallback"'
"""The attribute of the indirect call that is left for targets that nobody foresaw."""
FIXED_POINT = '"gradalog.fixed-point"'
"""The attribute of the call that counts a pass's iterations. Its value says whose pass that is."""

_FLAGS = {"nsw", "nuw", "nneg", "inbounds", "disjoint", "xchg", "volatile", "atomic"}
_FLAGS |= {"reassoc", "fast"}
_FLOAT_EQUALITIES = {"oeq", "une", "one", "ueq"}
_PROMISES = {
    "memory(none)": "no_memory",
    "memory(errnomem: write)": "no_memory",
    LINKED: "linked",
    "memory(read)": "reads_only",
    "memory(argmem: read)": "reads_only",
}


def _with_result(signature: Signature, attributes: Sequence[Words]) -> str:
    return f"{signature} sret" if attributes and hidden_result(attributes[0]) else str(signature)


class _Extraction:
    def __init__(self, rows: Rows, module: Module, analysed: Collection[str], rules: Rules) -> None:
        self.module, self.layout, self.rules = module, module.layout, rules
        self.analysed, self.rows = set(analysed), rows
        self.mentioned: set[str] = set()
        self.addressed: list[str] = []
        """The functions whose address the analysed code names, or finds in an initialiser."""
        self.unanalysed_calls: dict[str, Instruction] = {}
        called = {f: [i.callee_name for i in module.function(f).instructions()] for f in analysed}
        calls = {f: [c for c in callees if c and c in called] for f, callees in called.items()}
        self._cycle = {name: index for index, each in enumerate(components(calls)) for name in each}

    def constant(self, name: str, value: Value) -> None:
        if isinstance(value, Local) or (name,) in self.rows["constant"]:
            return
        contents.add_constant(self.rows, name, value, self.layout)
        for part, target, offset in self.layout.addresses(value):
            self.mentioned.add(target)
            self.rows.add("constant_address", name, part, global_name(target), offset % (1 << 30))

    def function(self, function: Function, is_batch: bool) -> None:
        rows, names = self.rows, Names(function)
        flow = FlowFacts(function, rows)
        flow.extract()
        if named := self.rules.tables["recompute"] | self.rules.tables["checkpoint_loop"]:
            flow.source_lines(self.module.metadata, named)
        if is_batch:
            flow.dead_ends()
            rows.add("function_target", names.function, target_of(self.module, function.suffix))
        rows.add_those(has_fortran=FORTRAN in self.module.attributes(function.suffix))
        rows.add_those(names.function, team_function=bool(launcher_of(self.module, function.name)))
        rows.add("defined", names.function, names.result, flow.body)
        if (stem := self.rules.stem(own := symbol(function.name))) != own:
            rows.add("defined_stem", names.function, stem)
        contents.add_typed(rows, names.result, function.result, self.layout)
        for index, parameter in enumerate(function.parameters):
            name = names.value(parameter.value)
            rows.add("parameter", names.function, index, name)
            contents.add_typed(rows, name, parameter.type, self.layout)
            if "noalias" in parameter.attributes:
                rows.add("noalias_parameter", name)
        for label, start in flow.start.items():
            pairs = names.instructions(flow.blocks[label])
            for position, (name, instruction) in enumerate(pairs, start + 1):
                rows.add("located", name, names.block(label), position)
                self.instruction(name, instruction, names)
                if instruction.opcode == "phi":
                    for value, source in zip(instruction.operands, instruction.labels, strict=True):
                        if source in flow.start:
                            rows.add("phi_input", name, names.block(source), names.value(value))
                elif instruction.opcode == "alloca":
                    self.alloca(name, instruction, in_entry=start == 0)
                elif instruction.callee is not None:
                    self.call(name, instruction, function, names)

    def instruction(self, name: str, instruction: Instruction, names: Names) -> None:
        rows, opcode, operands = self.rows, instruction.opcode, instruction.operands
        rows.add("opcode", name, "call" if opcode == "invoke" else opcode)
        type_ = operands[0].type if opcode == "store" else instruction.type
        contents.add_typed(rows, name, type_, self.layout)
        for index, value in enumerate(operands):
            self.constant(names.value(value), value)
            if opcode != "phi":
                rows.add("operand", name, index, names.value(value))
        for flag in instruction.flags:
            is_predicate = (opcode == "icmp" and flag != "samesign") or flag in _FLOAT_EQUALITIES
            if flag in _FLAGS or is_predicate:
                rows.add("flag", name, flag)
        if opcode == "call" and offers_variants(self.module, instruction):
            rows.add("flag", name, "variants")
        if ADDS in instruction.suffix:
            rows.add("flag", name, "adds")
        if instruction.attached(LIFE):
            rows.add("flag", name, "life")
        for offset, value, source, size in contents.moves(instruction, self.layout):
            if size > 0:
                rows.add("moves", name, offset, names.value(value), source, size)
        for offset, pattern in contents.cleared_words(instruction, self.layout):
            rows.add("known_word", name, offset, pattern)
        for run in contents.shifted_in(instruction, self.layout):
            rows.add("low_bits", name, *run)
        if opcode == "getelementptr":
            self.displacement(name, instruction, names)
        elif opcode in ("load", "store"):
            sizes = (self.layout.size(leaf.type) for leaf in self.layout.leaves(type_))
            if any(instruction.alignment < min(8, size) for size in sizes):
                rows.add("flag", name, "unaligned")
            if ".copyload" in instruction.name:
                rows.add("flag", name, "copy")
            if tag := instruction.attached("tbaa"):
                self.tag(name, tag, instruction)
        elif opcode in self.rules.formulas and instruction.callee is None:
            self.lanes(name, instruction, names)

    def written_in(self, name: str, instruction: Instruction) -> None:
        if place := self.module.metadata.place(instruction.attached(PLACE)):
            self.rows.add("written_in", name, os.path.basename(place.file))

    def tag(self, name: str, tag: str, access: Instruction) -> None:
        if kind := tag_kind(self.module.metadata, tag):
            self.rows.add("access_tag", name, kind)
        if kind == "pointer":
            owner, scalar = tag_names(self.module.metadata, tag)
            if not scalar.endswith(" pointer"):
                self.rows.add("pointer_tag", name, self.rules.stem(owner), self.rules.stem(scalar))
                self.written_in(name, access)

    def displacement(self, name: str, instruction: Instruction, names: Names) -> None:
        assert instruction.element is not None
        base, *indices = instruction.operands
        offset, strides = self.layout.displacement(instruction.element, indices)
        stride = math.gcd(*strides)
        if max(abs(offset), stride) >= LARGEST_OFFSET:
            offset, stride = 0, math.gcd(offset, stride, 8)
            self.rows.add("flag", name, "far")
        self.rows.add("displaces", name, names.value(base), offset, stride)
        picks_element = stride and len(indices) == 1
        if picks_element and (layout := ir_layout(instruction.element, self.layout, False)):
            self.rows.add("indexes_layout", name, str(instruction.element), stride)
            self.fields(str(instruction.element), layout)

    def lanes(self, name: str, instruction: Instruction, names: Names) -> None:
        for number, lane in enumerate(lanes(instruction, self.layout)):
            for index, (value, leaf) in enumerate(lane.inputs):
                self.rows.add("lane_input", name, number, index, names.value(value), leaf.offset)
            for index, leaf in enumerate(lane.outputs):
                self.rows.add("lane_output", name, number, index, leaf.offset)

    def alloca(self, name: str, instruction: Instruction, in_entry: bool) -> None:
        assert instruction.element is not None
        if not in_entry or any(isinstance(count, Local) for count in instruction.operands):
            self.rows.add("dynamic_alloca", name)
        if not instruction.operands and (size := self.layout.size(instruction.element)) < 1 << 30:
            self.rows.add("alloca_size", name, size)
        self.declared(name, ir_layout(instruction.element, self.layout, constant=False))
        self.record_object(name, instruction.element, is_whole=not instruction.operands)

    def record_object(self, name: str, type_: Type, is_whole: bool) -> None:
        """Of anything but a derived type, only the size is sure."""
        if views.VIEW in self.module:
            size = views.shape(self.layout.size(type_), ()) if is_whole else None
            self.record("record_object", name, views.shape_of(type_, self.layout) or size)

    def record(self, relation: str, name: str, shape: str | None) -> None:
        if shape and views.VIEW in self.module:
            size, _, words = shape.partition(" ")
            self.rows.add(relation, name, shape)
            self.rows.add("record_shape", shape, min(int(size), 1 << 30))
            self.rows["record_word"].update((shape, *x) for x in enumerate(words) if x[1] != "-")

    def fields(self, name: str, layout: DeclaredLayout) -> None:
        self.rows["layout_field"].update((name, *each) for each in layout.fields)
        self.rows["layout_pointer"].update((name, *each) for each in layout.pointers)

    def declared(self, name: str, layout: DeclaredLayout | None) -> None:
        if layout:
            self.rows.add("declared_layout", name, f"of {name}")
            self.fields(f"of {name}", layout)

    def call(self, name: str, call: Instruction, caller: Function, names: Names) -> None:
        rows, callee = self.rows, call.callee_name
        assert call.callee is not None
        if callee and callee.startswith(CATCHER):
            callee = next(each for each in self.module.function(callee).instructions()).callee_name
        if callee and callee in self.module.functions:
            self.mentioned.add(callee)
            rows.add("direct_call", name, symbol(callee))
            if self._cycle.get(callee) == self._cycle[caller.name]:
                rows.add("recursive_call", name)
            if callee not in self.analysed:
                self.unanalysed_calls[name] = call
                for attribute in self.module.attributes(call.suffix):
                    if attribute.startswith(FIXED_POINT):
                        rows.add("counts_pass", name, unescape(attribute.split('"')[3]))
                    elif attribute.startswith(views.RECORD) and callee != views.VIEW:
                        self.record("record_object", name, attribute.split('"')[3])
                if callee == views.VIEW:
                    self.record("record_view", name, views.shape_in(self.module, call))
                if self.rules.stem(symbol(callee)) in self.rules.formulas:
                    self.lanes(name, call, names)
            if callee.startswith("llvm.mem"):
                self.written_in(name, call)
                for place in places(self.module.metadata, call):
                    rows.add("inlined_from", name, os.path.basename(place.file))
                if any("align 1" in words for words in call.attributes):  # untyped in the source
                    rows.add("flag", name, "unaligned")
            if node := call.attached("tbaa.struct"):
                self.declared(name, copy_layout(self.module.metadata, node))
        elif isinstance(call.callee, Literal) and call.callee.text.startswith("asm "):
            rows.add("inline_assembly", name)
        else:
            self.constant(names.value(call.callee), call.callee)
            signature = _with_result(call.signature, call.attributes)
            rows.add("indirect_call", name, names.value(call.callee), signature)
            self.written_in(name, call)
            rows.add_those(name, has_hidden_result=signature != str(call.signature))
            if FALLBACK in self.module.attributes(call.suffix):
                rows.add("fallback_call", name)

    def globals(self, also_taken: Collection[str]) -> None:
        """Those that the analysed code names, and those that their initialisers name."""
        module = self.module
        taken = list(dict.fromkeys([*taken_functions(module), *also_taken]))
        named = module.reachable(sorted(self.mentioned), enter=module.variables.__contains__)
        self.addressed = sorted(set(taken).intersection(named))
        roots = [*sorted(self.mentioned), *taken]
        for name in module.reachable(roots, enter=lambda name: name in module.variables):
            if name in module.variables:
                self.variable(name)
                continue
            header, function = module.header(name), symbol(name)
            if not module.has_body(name) or function.startswith(REGISTER_FORM):
                self.rows.add("external", function, self.rules.stem(function))
                self.rows.add("function_signature", function, str(header.signature))
            for attribute in module.attributes(header.suffix):
                if attribute in _PROMISES and name not in self.analysed:
                    self.rows.add("function_promise", function, _PROMISES[attribute])
        for name in dict.fromkeys([*taken, *self.analysed]):
            self.rows.add("function_signature", symbol(name), str(module.header(name).signature))
        for name in taken:
            self.rows.add("function_address", global_name(name), symbol(name))
            header = module.header(name)
            attributes = [each.attributes for each in header.parameters]
            signature = _with_result(pointer_signature(header), attributes)
            self.rows.add("function_signature", symbol(name), signature)

    def variable(self, name: str) -> None:
        rows, variable, address = self.rows, self.module.variable(name), global_name(name)
        size = self.layout.size(variable.type) if variable.keyword in ("global", "constant") else 0
        rows.add("global", address, min(size, 1 << 30))
        traits = {
            "constant": variable.keyword == "constant",
            "static": self.module.is_static(name),
            "undefined": not variable.is_defined,
            "thread_local": "thread_local" in variable.placement,
        }
        for trait in (trait for trait, holds in traits.items() if holds):
            rows.add("global_trait", address, trait)
        is_library = not variable.is_defined or name.startswith("gradalog.")
        if is_library and (stem := self.rules.stem(symbol(name))) != symbol(name):
            rows.add("global_stem", address, stem)
        if size:
            self.declared(address, ir_layout(variable.type, self.layout, traits["constant"]))
            self.record_object(address, variable.type, variable.is_defined)
        if size and variable.is_defined and references(variable.rest):
            for at, target, offset in self.layout.addresses(variable.initializer):
                rows.add("initial_pointer", address, at, global_name(target), offset)

    def request(self, function: Function, request: Request) -> None:
        rows, names, tuning = self.rows, Names(function), request.tuning
        tuning.check(self.rules.optimisations)
        rows.add("root", names.function)
        rows.add("mode", request.mode)
        rows.add("width", request.width)
        rows.add("result_activity", request.result)
        rows["switched_off"] = {(name,) for name in tuning.disabled}
        rows.add_those(
            nested=request.nested,
            only_batched=request.only_batched,
            runtime_activity=request.runtime_activity,
            discards_on_failure=request.discards_on_failure,
            result_unused=not request.result_used,
        )
        if tuning.tape_budget:
            rows.add("tape_budget", str(tuning.tape_budget))
        if request.mode != "batch":
            rows.add_those(vector_math=toolchain().links_libmvec(self.module.triple))
        else:
            rows.add_those(vector_math=tuning.vector_math)
            rows["target_feature"] = {(each,) for each in features_of(self.module, function.suffix)}
        for name, receiver in request.static_receivers:
            rows.add("address_receiver", name, self.rules.stem(receiver))
        for name, layout in request.layouts.items():
            self.fields(name, layout)
        for parameter, argument in zip(function.parameters, request.arguments, strict=True):
            name = names.value(parameter.value)
            rows.add("argument_activity", name, argument.activity)
            rows.add_those(name, argument_apart=argument.apart, argument_private=argument.private)
            rows.add_those(name, lanes_apart=argument.lanes_apart)
            if argument.global_name:
                rows.add("argument_global", name, global_name(spell(argument.global_name)))
            for receiver in argument.receivers:
                rows.add("address_receiver", name, self.rules.stem(receiver))
            if argument.source.layout:
                rows.add("declared_layout", name, argument.source.layout)


def extract_facts(
    module: Module,
    root: str,
    analysed: Collection[str],
    request: Request,
    rules: Rules,
    taken: Collection[str] = (),
) -> Database:
    """`taken` names functions whose address is used in parts of the program that are left out."""
    extraction = _Extraction(rows := Rows(), module, analysed, rules)
    for name in analysed:
        extraction.function(module.function(name), request.mode == "batch")
    extraction.globals(taken)
    extraction.request(module.function(root), request)
    if request.mode != "batch":
        hidden = HiddenFacts(rows, module, rules.in_mode(request.mode))
        hidden.bodies(extraction.mentioned, extraction.addressed)
        hidden.signatures(extraction.unanalysed_calls)
    contents.add_formulas(rows, rules)
    return rows.database(rules.program.inputs)
