"""What LLVM itself does for us, through llvmlite: reading, linking, optimising, object code."""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any

import llvmlite.binding as binding

from gradalog.base.errors import InputError
from gradalog.base.forking import RAISED, Ended, forked
from gradalog.base.timings import in_llvm
from gradalog.ir.code import IRError
from gradalog.ir.failures import cause, explanation
from gradalog.ir.module import Module

VERSION: int = binding.llvm_version_info[0]
CHECKS_IN_PLACE = "-hoist-runtime-checks=false"
"""The vectoriser's check of a whole nest's addresses always fails where the outer loop descends."""


def identity() -> str:
    """What LLVM's output may depend on, besides its input."""
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return repr((binding.llvm_version_info, binding.get_process_triple(), processor))


def host_features() -> list[str]:
    return [name for name, is_on in binding.get_host_cpu_features().items() if is_on]


def _forked(work: Callable[[], bytes]) -> Ended:
    return forked(work, lock=binding.ffi.lib._lock)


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


def _pass_builder(
    machine: Any, level: int = 2, unroll: bool = False, vectorise: bool = False, slp: bool = False
) -> Any:
    options = binding.create_pipeline_tuning_options(level)
    options.loop_unrolling, options.slp_vectorization = unroll, slp
    options.loop_interleaving = options.loop_vectorization = vectorise
    return binding.create_pass_builder(machine, options)


def _with_passes(manager: Any, passes: Iterable[str]) -> Any:
    for name in passes:
        getattr(manager, f"add_{name}_pass")()
    return manager


class Native:
    """A verified module inside LLVM. LLVM aborts on broken IR, so none gets past this class."""

    @in_llvm()
    def __init__(self, source: str | bytes, beside: Native | None = None) -> None:
        """From text or bitcode. Only modules made `beside` each other can be linked."""
        self.source: Module | None = None
        """The program as its author wrote it, in which a failure's cause is looked for first."""
        self._earlier: tuple[Native, Callable[[Native], None]] | None = None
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

    @property
    def triple(self) -> str:
        return str(self._module.triple)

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

    def _definitions(self) -> list[Any]:
        entities = (*self._module.global_variables, *self._module.functions)
        return [e for e in entities if not e.is_declaration and not e.name.startswith("llvm.")]

    def linkable(self) -> list[str]:
        """The functions that it defines, and the variables that it exports."""
        local = binding.Linkage.internal, binding.Linkage.private
        return [e.name for e in self._definitions() if e.is_function or e.linkage not in local]

    def keep_only(self, names: Collection[str]) -> Native:
        """These are exported, what they need becomes static, and the rest goes."""
        for entity in self._definitions():
            is_static = entity.linkage in (binding.Linkage.internal, binding.Linkage.private)
            if is_static == (entity.name in names):
                entity.linkage = "external" if is_static else "internal"
        return self.run(["global_dead_code_eliminate"])

    def name_globals(self) -> None:
        for entity in (*self._module.global_variables, *self._module.functions):
            if not entity.name:
                entity.name = "unnamed"

    @in_llvm()
    def run(self, passes: Iterable[str]) -> Native:
        """Runs passes by llvmlite's names for them, as in `sroa`."""
        manager = _with_passes(binding.create_new_module_pass_manager(), passes)
        manager.run(self._module, _pass_builder(self._target()))
        return self

    def _apart(self, work: Callable[[Native], bytes]) -> bytes:
        """LLVM ends the process on a fatal error, so the work is done in another."""
        ended = _forked(lambda: work(self))
        if ended.status == 0:
            sys.stderr.write(f"{ended.complaint}\n".lstrip())
            return ended.result
        # Before it was optimised, the function at fault was not yet inlined.
        earlier, change = self._earlier or (self, lambda _: None)

        def retry(part: str) -> bytes:
            change(native := Native(part))
            return work(native)

        stages = [*filter(None, [self.source]), Module(str(earlier))]
        raise InputError(explanation(stages, ended, lambda part: _forked(lambda: retry(part))))

    def _changed(self, change: Callable[[Native], None]) -> Native:
        def work(native: Native) -> bytes:
            change(native)
            native._module.verify()  # or the reader of the bitcode would abort in our process
            return native.bitcode()

        code, context = self._apart(work), binding.create_context()
        module = binding.parse_bitcode(code, context)
        self._earlier = copy.copy(self), change
        self._module, self._context = module, context
        return self

    @in_llvm()
    def simplify(self, unroll_fully: bool, sink: bool = True) -> Native:
        """Inlines and simplifies, without vectorising and without unrolling in part."""
        machine = self._target(relocation="static")  # keeps pointer tables absolute

        def change(native: Native) -> None:
            # Loads that are carried from one iteration to the next would hide a stencil.
            binding.set_option("gradalog", "-enable-load-in-loop-pre=false")
            binding.set_option("gradalog", f"-instcombine-code-sinking={str(sink).lower()}")
            # A longer loop is better reversed in vectors than as straight code.
            binding.set_option("gradalog", "-unroll-full-max-count=8")
            native._run_pipeline(_pass_builder(machine))
            for function in native._module.functions if unroll_fully else ():
                if not function.is_declaration:
                    builder = _pass_builder(machine, unroll=True)
                    builder.getFunctionPassManager().run(function, builder)
            native.name_globals()  # The pass for OpenMP makes some without names.

        return self._changed(change)

    def _run_pipeline(self, builder: Any, *more: str) -> None:
        _with_passes(builder.getModulePassManager(), more).run(self._module, builder)

    @in_llvm()
    def optimise(self, level: int, cpu: str) -> Native:
        """Level 0 only inlines what must be inlined, and puts variables in registers."""
        machine, is_on = self._target(cpu, level), level > 0
        more = () if is_on else ("global_dead_code_eliminate", "sroa")

        def change(native: Native) -> None:
            binding.set_option("gradalog", CHECKS_IN_PLACE)
            before = native._module.clone()
            native._run_pipeline(_pass_builder(machine, level, is_on, is_on, slp=is_on), *more)
            try:
                native._module.verify()
            except RuntimeError:  # the SLP vectoriser at times puts a shuffle before its operand
                native._module = before
                native._run_pipeline(_pass_builder(machine, level, is_on, is_on), *more)

        return self._changed(change)

    def bitcode(self) -> bytes:
        return bytes(self._module.as_bitcode())

    @in_llvm()
    def object_code(self, level: int, cpu: str) -> bytes:
        machine = self._target(cpu, level)
        return self._apart(lambda native: bytes(machine.emit_object(native._module)))

    @in_llvm()
    def assembly(self, level: int, cpu: str) -> str:
        machine = self._target(cpu, level)
        return self._apart(lambda native: machine.emit_assembly(native._module).encode()).decode()


@in_llvm()
def checked_text(source: str | bytes) -> str:
    """IR from elsewhere, as LLVM prints it. LLVM's readers can crash on a damaged file."""
    _machine(binding.get_process_triple(), "", 2, "pic")  # so that the child need not set up LLVM
    ended = _forked(lambda: str(Native(source)).encode())
    if ended.status == 0:
        sys.stderr.write(f"{ended.complaint}\n".lstrip())
        return ended.result.decode()
    if ended.status == RAISED or "Broken module" in ended.complaint:
        raise IRError(ended.complaint)
    raise IRError(f"LLVM cannot read it: {cause(ended)}")


def newer_producer(data: bytes, complaint: str) -> int | None:
    """The version of the LLVM that wrote a file, if it is later than ours."""
    text = complaint + data.decode(errors="replace")
    found = re.search(r"(?:Producer: 'LLVM|clang version |LLVM version )(\d+)\.", text)
    return int(found[1]) if found and int(found[1]) > VERSION else None


def after_passes(module: Module, *passes: str) -> Module:
    """The module is verified, and goes through these of LLVM's passes."""
    return Module(str(Native(str(module)).run(passes)))
