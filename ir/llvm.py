"""What LLVM itself does for us, through llvmlite: reading, linking, optimising, object code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as binding

from gradalog.ir.clock import in_llvm
from gradalog.ir.code import IRError

VERSION: int = binding.llvm_version_info[0]


def identity() -> str:
    """What LLVM's output may depend on, besides its input."""
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return repr((binding.llvm_version_info, binding.get_process_triple(), processor))


@contextmanager
def _switched_off(option: str) -> Iterator[None]:
    """An option of LLVM's that is on by default. It holds for the whole process."""
    binding.set_option("gradalog", f"-{option}=false")
    try:
        yield
    finally:
        binding.set_option("gradalog", f"-{option}=true")


@cache
def _machine(triple: str, cpu: str, level: int, relocation: str) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    features = ""
    if cpu == "native":
        cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    try:
        target = binding.Target.from_triple(triple)
    except RuntimeError:
        raise IRError(f"there is no code generator for the target {triple}") from None
    return target.create_target_machine(cpu, features, level, relocation, "default")


class Native:
    """A verified module inside LLVM. LLVM aborts on broken IR, so none gets past this class."""

    @in_llvm()
    def __init__(self, source: str | bytes, beside: Native | None = None) -> None:
        """From text or bitcode. Only modules made `beside` each other can be linked."""
        # Type names belong to a context, so a shared one would number them anew at each reading.
        self._context: Any = beside._context if beside else binding.create_context()
        parse = binding.parse_assembly if isinstance(source, str) else binding.parse_bitcode
        try:
            self._module = parse(source, self._context)
            self._module.verify()
        except RuntimeError as error:
            raise IRError(re.sub(r"^LLVM .* error\n", "", str(error)).strip()) from None
        if not self._module.triple or self._module.triple.startswith("unknown-unknown"):
            self._module.triple = binding.get_process_triple()
        if not self._module.data_layout:
            self._module.data_layout = str(self._target().target_data)

    def __del__(self) -> None:
        if module := getattr(self, "_module", None):
            module.close()  # before its context

    @in_llvm()
    def __str__(self) -> str:
        return re.sub(r"\A; ModuleID.*\n", "", str(self._module))

    def _target(self, cpu: str = "", level: int = 2, relocation: str = "pic") -> Any:
        return _machine(self._module.triple, cpu, level, relocation)

    @in_llvm()
    def link(self, other: Native) -> None:
        other._module.triple = self._module.triple
        other._module.data_layout = self._module.data_layout
        try:
            self._module.link_in(other._module)
        except RuntimeError as error:
            raise IRError(str(error).strip()) from None

    def name_globals(self) -> None:
        for entity in (*self._module.global_variables, *self._module.functions):
            if not entity.name:
                entity.name = "unnamed"

    def _builder(self, machine: Any, level: int, unroll: bool, vectorise: bool) -> Any:
        options = binding.create_pipeline_tuning_options(level)
        options.loop_unrolling = unroll
        options.loop_interleaving = options.loop_vectorization = vectorise
        options.slp_vectorization = vectorise
        return binding.create_pass_builder(machine, options)

    @in_llvm()
    def run(self, passes: Iterable[str]) -> Native:
        """Runs passes by llvmlite's names for them, as in `sroa`."""
        manager = binding.create_new_module_pass_manager()
        for name in passes:
            getattr(manager, f"add_{name}_pass")()
        manager.run(self._module, self._builder(self._target(), 2, False, False))
        return self

    @in_llvm()
    def simplify(self, unroll_fully: bool) -> Native:
        """Inlines and simplifies, without vectorising and without unrolling in part."""
        machine = self._target(relocation="static")  # keeps pointer tables absolute
        # Loads that are carried from one iteration to the next would hide a stencil.
        with _switched_off("enable-load-in-loop-pre"):
            builder = self._builder(machine, 2, False, False)
            builder.getModulePassManager().run(self._module, builder)
            for function in self._module.functions if unroll_fully else ():
                if not function.is_declaration:
                    builder = self._builder(machine, 2, True, False)
                    builder.getFunctionPassManager().run(function, builder)
        return self

    @in_llvm()
    def optimise(self, level: int, cpu: str) -> Native:
        """Level 0 only inlines what must be inlined, and puts variables in registers."""
        builder = self._builder(self._target(cpu, level), level, level > 0, level > 0)
        manager = builder.getModulePassManager()
        if level == 0:
            manager.add_global_dead_code_eliminate_pass()
            manager.add_sroa_pass()
        manager.run(self._module, builder)
        return self

    def bitcode(self) -> bytes:
        return bytes(self._module.as_bitcode())

    @in_llvm()
    def object_code(self, level: int, cpu: str) -> bytes:
        return bytes(self._target(cpu, level).emit_object(self._module))

    @in_llvm()
    def assembly(self, level: int, cpu: str) -> str:
        return str(self._target(cpu, level).emit_assembly(self._module))
