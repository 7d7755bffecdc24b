"""What is asked for: a function, a mode, and which of its arguments have derivatives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gradalog.base.errors import InputError
from gradalog.base.graphs import breadth_first
from gradalog.extract.declared import DeclaredLayout, Source, source_parameters
from gradalog.extract.tuning import Tuning, suggestion
from gradalog.ir.annotations import source_named
from gradalog.ir.layout import Layout
from gradalog.ir.module import Module
from gradalog.ir.parser import hidden_result
from gradalog.ir.types import FLOAT_BITS, Float, Pointer, Type
from gradalog.ir.values import spell, symbol

MODES = ("reverse", "forward", "split")
"""Those of a derivative. A request's mode may also be "batch"."""
MOST_LANES = 64


@dataclass(frozen=True)
class Argument:
    source: Source
    activity: str
    """As in the relation `argument_activity`."""
    apart: bool = False
    """The caller's code shows that no other argument points into its memory."""
    global_name: str | None = None
    """The global whose address the caller passes."""
    lanes_apart: bool = False
    """The caller's code shows that each lane of a batch points into memory of its own."""
    private: bool = False
    """It is a variable of its own, even where a global leads to the same memory."""
    receivers: tuple[str, ...] = ()
    """The functions without bodies, and the exported globals, that are told its address."""


@dataclass(frozen=True)
class Request:
    function: str
    mode: str
    arguments: tuple[Argument, ...]
    result: str
    """As in the relation `result_activity`."""
    layouts: dict[str, DeclaredLayout] = field(default_factory=dict, compare=False)
    nested: bool = False
    runtime_activity: bool = False
    result_used: bool = True
    """The caller looks at the function's own result."""
    tuning: Tuning = field(default_factory=Tuning)
    width: int = 1
    static_receivers: tuple[tuple[str, str], ...] = ()
    """Each static variable with one of its receivers, as for an argument."""
    discards_on_failure: bool = False
    """If the call fails, its caller ignores the arguments' memory, and frees what was allocated."""
    lends_tape: bool = False
    """In split mode, the caller gives the forward half an open tape, and releases that itself."""
    only_batched: bool = False
    """It is nested in batches, and in no derivative."""


def checked_width(width: int, option: str) -> int:
    if not 1 <= width <= MOST_LANES:
        raise InputError(f"{option} is {width}; give a width from 1 to {MOST_LANES}")
    return width


def has_floats(type_: Type, layout: Layout) -> bool:
    return any(isinstance(leaf.type, Float) for leaf in layout.leaves(type_))


def find_function(program: Module, function: str, inputs: str) -> str:
    """By its symbol, or else by its name in the source."""
    name = spell(function)
    if program.has_body(name):
        return name
    if found := [] if name in program.functions else source_named(program, function):
        if len(found) == 1:
            return found[0]
        symbols = ", ".join(map(symbol, found[:8])) + ", ..." * (len(found) > 8)
        raise InputError(f"{inputs}: several functions are `{function}`; name one of {symbols}")
    defined = map(symbol, program.bodies())
    if name in program.functions:
        raise InputError(f"{inputs}: `{function}` is only declared; add the file that defines it")
    remedy = suggestion(function, defined, "the compiler drops a `static` function that is unused")
    raise InputError(f"{inputs}: there is no function `{function}`; {remedy}")


def require_parameters(names: Iterable[str], function: str, known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            remedy = suggestion(name, known, f"it has {', '.join(known) or 'none'}")
            raise InputError(f"`{function}` has no parameter `{name}`; {remedy}")


def named_request(
    program: Module,
    function: str,
    mode: str,
    wrt: Sequence[str] | None,
    inputs: str,
    width: int = 1,
) -> Request:
    """By default, every float and every pointer that may lead to floats has a derivative, and every
    parameter of a batch has a value for each lane."""
    name = find_function(program, function, inputs)
    header = program.header(name)
    if mode == "batch" and header.variadic:
        raise InputError(f"`{function}` is variadic; call it from a function that is not")
    sources, layouts = source_parameters(program, name)
    require_parameters(wrt or (), function, [source.name for source in sources])
    arguments = []
    for parameter, source in zip(header.parameters, sources, strict=True):
        if mode == "batch":
            possible, activity, otherwise = True, "vector", "scalar"
        elif isinstance(parameter.type, Pointer):
            possible, activity, otherwise = _leads_to_floats(source.layout, layouts), "dup", "auto"
        else:
            possible = has_floats(parameter.type, program.layout)
            activity, otherwise = "dup" if mode == "forward" else "out", "const"
        if wrt is not None and source.name in wrt and not possible:
            raise InputError(
                f"the parameter `{source.name}` of `{function}` holds no floats, "
                "so it has no derivative; leave it out of --wrt"
            )
        is_chosen = wrt is None or source.name in wrt or hidden_result(parameter.attributes)
        arguments.append(Argument(source, activity if possible and is_chosen else otherwise))
    result = "out" if mode != "batch" and has_floats(header.result, program.layout) else "const"
    if isinstance(header.result, Pointer) and mode in ("forward", "split"):
        result = "dup"
    width = checked_width(width, "--width")
    return Request(symbol(name), mode, tuple(arguments), result, layouts, width=width)


def _leads_to_floats(start: str | None, layouts: dict[str, DeclaredLayout]) -> bool:
    if start is None:
        return True
    reached = breadth_first([start], lambda name: (to for _, _, to in layouts[name].pointers))
    return any(kind in FLOAT_BITS for name in reached for _, _, kind, _ in layouts[name].fields)
