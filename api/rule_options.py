"""Reads a transformation's `rules`: rule files, and the code of the functions that they name."""

import os
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.engine.language.sources import self_contained
from gradalog.extract.frontends.compilers import language_of
from gradalog.foreign import Code, code_of
from gradalog.functions import AddedRules, Origin, compiling
from gradalog.kernels.interface import RuleText
from gradalog.kernels.linking import combined
from gradalog.sources import as_file, read_contents

_ASIDES = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"')
_FUNCTION_BODY = re.compile(r"\)\s*\{")


def _is_source(given: str | os.PathLike[str]) -> bool:
    """In rules a brace follows a colon, and never a parenthesis."""
    if isinstance(given, str) and set('\n{"') & set(given) and not os.path.isfile(given):
        return bool(_FUNCTION_BODY.search(_ASIDES.sub("", given)))
    return bool(language_of(Path(given))) or Path(given).suffix == ".o"


def _text(given: str | os.PathLike[str]) -> RuleText:
    path = as_file(given, "rules.dl", '\n"')
    try:
        return RuleText(str(path), self_contained(path, set()))
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not text in UTF-8"
        raise InputError(f"{path}: {cause}; give a rule file, or its text") from None


@lru_cache(maxsize=64)
def _checked(texts: tuple[RuleText, ...]) -> tuple[RuleText, ...]:
    combined(each.file() for each in texts)
    return texts


def _is_jitted(value: object) -> bool:
    numba = sys.modules.get("numba")
    kinds = (numba.core.dispatcher.Dispatcher, numba.core.ccallback.CFunc) if numba else ()
    return isinstance(value, kinds)


def read_rules(given: object) -> AddedRules:
    texts, sources, libraries, helpers = [], [], list[Origin](), []
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    for each in given if is_list and isinstance(given, Iterable) else [given]:
        if isinstance(each, str | os.PathLike) and _is_source(each):
            sources.append(each)
        elif isinstance(each, str | os.PathLike):
            texts.append(_text(each))
        elif _is_jitted(each):
            helpers.append(each)
        elif isinstance(code := getattr(each, "_code", None), Code):
            libraries.append(code)
        else:
            raise TypeError(
                "rules takes rule files, source files, the text of either, libraries from "
                f"gradalog.load and functions with numba.njit, and not {each!r}"
            )
    with compiling:
        if sources:
            libraries.append(code_of(read_contents(sources, (), (), None)))
        return AddedRules(_checked(tuple(dict.fromkeys(texts))), tuple(libraries), tuple(helpers))
