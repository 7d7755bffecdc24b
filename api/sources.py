"""Reads what `load` is given: the sources, unless the cache knows what the front ends would make
of them, and the shapes that are declared for array parameters."""

import hashlib
import os
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from gradalog.base.cache import cached_file
from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder
from gradalog.driver.builds import kept
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.selection import link_bound
from gradalog.engine import DatalogError
from gradalog.engine.language.sources import with_origins
from gradalog.extract.frontends.compilers import CLANG_LANGUAGES, language_of, operand, preprocessed
from gradalog.extract.frontends.inputs import open_program, read_ir
from gradalog.extract.frontends.prototypes import Prototype, prototypes, with_written_extents
from gradalog.extract.passes.simplify import resolve_aliases
from gradalog.extract.rule_set import Rules
from gradalog.extract.tuning import Tuning, suggestion
from gradalog.ir.values import symbol
from gradalog.kernels.finishing import shared_definitions
from gradalog.kernels.passing import is_extent, named
from gradalog.kernels.trees import FLOATS
from gradalog.variables import Variable, variables

_SUFFIXES = {"c": ".c", "c++": ".cpp", "rust": ".rs", "fortran": ".f90", "ir": ".ll"}
_DEFAULT_FLAGS = ("-O2", "-fno-math-errno")
_STAGES = ("-c", "-S", "-E", "-fsyntax-only", "-###")
_TARGET = ('"target-cpu"=', '"target-features"=', '"tune-cpu"=')
Shape = int | str | Sequence[int | str | None]
Declared = tuple[str, str, tuple[str | None, ...]]
"""A function's symbol, the name of one of its arrays, and the length of each axis."""


@dataclass(frozen=True)
class Contents:
    ir: bytes
    """Compressed."""
    prototypes: tuple[Prototype, ...]
    shared: tuple[str, ...]
    has_state: bool
    variables: tuple[Variable, ...]
    rules: tuple[str, ...] = ()
    """The text of each file."""
    engine: str = "clingo"
    tuning: Tuning = Tuning()  # noqa: RUF009
    linker_flags: tuple[str, ...] = ()
    shapes: tuple[Declared, ...] = ()


def as_file(given: str | os.PathLike[str], name: str, signs: str) -> Path:
    """A path, or a text that has one of the `signs`."""
    if not isinstance(given, str) or not set(signs) & set(given) or os.path.isfile(given):
        return Path(given)
    return cached_file("texts", name, given.encode(errors="surrogateescape"))


def _compiled(line: CommandLine, known: dict[Path, bytes], text: str, folder: Path) -> Contents:
    def ir_of(path: Path) -> bytes:
        return known.get(path) or read_ir(path, line.flags_for(path), folder)

    module = open_program(link_bound([(str(path), ir_of(path)) for path in line.sources], line))
    resolve_aliases(module)
    if not any(flag.startswith(("-march=", "-mcpu=", "-target")) for flag in line.compiler_flags):
        # The code is then made for the processor that runs it, which may be another worker's.
        module.change_all_attributes(drop=_TARGET)
    ir = zlib.compress(str(module).encode())
    found = tuple(with_written_extents(each, text) for each in prototypes(module))
    shared = tuple(shared_definitions(module))
    has_state = bool(shared) or "llvm.global_ctors" in module
    return Contents(ir, found, shared, has_state, variables(module))


def _rule_texts(line: CommandLine) -> tuple[str, ...]:
    try:
        if line.rules or line.tuning.disabled:
            line.tuning.check(Rules(line.rules, line.engine).optimisations)
    except DatalogError as error:
        raise InputError(str(error)) from None
    return tuple(with_origins([path.absolute()]) for path in line.rules)


def _linker_flags(line: CommandLine) -> list[str]:
    """With whole paths, which the loader is also told of."""
    flags, inputs, words = [], set(line.linker_inputs), iter(line.linker_flags)
    for word in words:
        if word.startswith("-L"):
            folder = os.path.abspath(word[2:] or next(words))
            flags += [f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", folder]
        elif word in ("-l", "-Xlinker"):
            flags += [word, next(words)]
        elif Path(word) in inputs:
            flags.append(os.path.abspath(word))
        elif word.startswith(("-l", "-Wl,", "-stdlib=", "-fopenmp", "-pthread")):
            flags.append(word)
    return flags


def _require_meaning(line: CommandLine, language: str | None) -> None:
    """Of options that `load` would otherwise pass over."""
    unused = [word for word in line.words if word in _STAGES or word.startswith(("-M", "-o"))]
    unused += ["--timings"] * line.timings + ["--no-cache"] * (not line.use_cache)
    if unused:
        raise ValueError(f"flags: {unused[0]} is for `gradalog cc` alone; leave it out")
    wanted = language and language_of(Path(f"source{_SUFFIXES[language]}"))
    if language and wanted not in (language_of(x, line.flags_for(x)) for x in line.sources):
        raise ValueError(
            f"language is {language!r}, but that is for source text, and a file's name says what "
            "it holds; rename the file, or give -x among the flags"
        )


def read_contents(
    inputs: Sequence[str | os.PathLike[str]],
    flags: Sequence[str],
    rules: Sequence[str | os.PathLike[str]],
    language: str | None,
) -> Contents:
    if language is not None and language not in _SUFFIXES:
        raise ValueError(f"language is {language!r}; it must be one of {', '.join(_SUFFIXES)}")
    with scratch_folder() as folder:
        name = f"source{_SUFFIXES[language or 'c']}"
        paths = [as_file(each, name, "\n{") for each in inputs]
        line = CommandLine([*_DEFAULT_FLAGS, *flags, *map(operand, paths), "-iquote", "."])
        line.rules += [as_file(each, "rules.dl", '\n"') for each in rules]
        if not line.sources:
            raise InputError("no input has source or IR; compile objects with `gradalog cc -c`")
        _require_meaning(line, language)
        # The preprocessor is much quicker than the compiler, and tells all that it depends on.
        texts, known = [], {}
        for path in line.sources:
            own = line.flags_for(path)
            if (kind := language_of(path, own)) in CLANG_LANGUAGES and path.is_file():
                texts.append(preprocessed(path, kind, own, folder))
            else:
                known[path] = read_ir(path, own, folder)
        digests = [hashlib.sha256(each).hexdigest() for each in (*texts, *known.values())]
        # What the linker is given may override a weak definition, or wrap a function.
        linked = [(path, path.stat().st_mtime_ns) for path in line.linker_inputs if path.exists()]
        flagged = line.compiler_flags, line.linker_flags
        key = "load", digests, line.sources, flagged, linked, os.getcwd()
        text = b"\n".join(texts).decode(errors="replace")
        contents = kept(key, lambda: _compiled(line, known, text, folder))
        return replace(
            contents,
            rules=_rule_texts(line),
            engine=line.engine,
            tuning=line.tuning,
            linker_flags=tuple(_linker_flags(line)),
        )


def _arrays(prototype: Prototype) -> list[str]:
    kinds = ("pointer", "slice", "vector", "descriptor")
    return [name for name, formal in named(prototype.parameters) if formal.passing in kinds]


def _extents(prototype: Prototype, name: str, shape: object) -> tuple[str | None, ...]:
    formals = dict(named(prototype.parameters))
    integers = [
        own
        for own, formal in formals.items()
        if formal.passing in ("value", "reference") and formal.dtype not in FLOATS
    ]
    extents = []
    for length in shape if isinstance(shape, tuple | list) else [shape]:
        text = str(length).strip() if isinstance(length, str | int | Integral) else ""
        is_new = text.isidentifier() and text not in formals
        if not (length is None or is_new or is_extent(text, integers)):
            raise ValueError(
                f"shapes: {length!r} is no length for `{name}` of `{prototype.name}`; write it "
                f"with whole numbers, +, -, * and its integers ({', '.join(integers) or 'none'})"
            )
        extents.append(text or None)
    if not extents:
        raise ValueError(f"shapes: `{name}` of `{prototype.name}` needs at least one axis")
    return tuple(extents)


def _require_known_names(extents: Mapping[tuple[Prototype, str], Sequence[str | None]]) -> None:
    """A name checks something only if it is a parameter, or if two axes of one function have it."""
    uses = Counter((owner, text or "") for (owner, _), texts in extents.items() for text in texts)
    known = {x for (owner, x), n in uses.items() if n > 1 or x in dict(named(owner.parameters))}
    for prototype, text in ((owner, x) for owner, x in uses if x.isidentifier() and x not in known):
        remedy = suggestion(text, dict(named(prototype.parameters)), "write None for any length")
        raise ValueError(
            f"shapes: `{text}` is no parameter of `{prototype.name}`, and no other axis has that "
            f"length; {remedy}"
        )


def declared_shapes(
    shapes: Mapping[str, Shape | Mapping[str, Shape]], prototypes: Sequence[Prototype]
) -> tuple[Declared, ...]:
    """An entry for one function overrides one for all."""
    if not isinstance(shapes, Mapping):
        raise TypeError(f'shapes must be a dict, such as {{"x": "n"}}, and not {shapes!r}')
    found: dict[tuple[Prototype, str], object] = {}
    for key, entry in sorted(shapes.items(), key=lambda item: isinstance(item[1], Mapping)):
        if isinstance(entry, Mapping):
            owners = [each for each in prototypes if key in (each.name, symbol(each.symbol))]
            own, whose = entry, f"`{key}` has no"
        else:
            owners, own, whose = list(prototypes), {key: entry}, "no function has an"
        if not owners:
            raise ValueError(f"shapes: there is no function `{key}`")
        for name, shape in own.items():
            if not (having := [each for each in owners if name in _arrays(each)]):
                raise ValueError(f"shapes: {whose} array parameter `{name}`")
            found |= {(each, name): shape for each in having}
    extents = {key: _extents(*key, shape) for key, shape in found.items()}
    _require_known_names(extents)
    return tuple((prototype.symbol, name, each) for (prototype, name), each in extents.items())
