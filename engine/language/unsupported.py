"""Recognise the parts of Soufflé's language that the subset leaves out, to name them in errors."""

import re

from gradalog.engine.language.errors import Problems
from gradalog.engine.language.sources import Source, location_at

_FEATURES = {
    "components": ".comp .init .override overridable",
    "query plans": ".plan",
    "pragmas": ".pragma",
    "lattices": ".lattice",
    "user-defined functors": ".functor stateful @",
    "size directives": ".printsize .limitsize printsize",
    "old-style type declarations": ".number_type .symbol_type",
    "includes other than `#include`": ".include .once",
    "choice domains": "choice-domain",
    "records": "[ nil",
    "algebraic data types": "$",
    "string functors": "cat ord strlen substr match contains to_string to_number",
    "floats": "to_float mean",
    "unsigned numbers": "to_unsigned",
    "powers": "^",
    "bitwise and logical operators": "band bor bxor bnot bshl bshr bshru land lor lxor lnot & ~",
    "generators and counters": "range autoinc recursive_iteration_cnt",
    "relation qualifiers": (
        "input output inline no_inline magic no_magic brie btree btree_delete eqrel debug_delta"
    ),
}
_FEATURE_OF = {word: feature for feature, words in _FEATURES.items() for word in words.split()}

_TOKEN = re.compile(
    r"""//.* | /\*(?s:.*?)\*/ | "(?:\\.|[^"\\\n])*"
    | (?P<parameters> \.(?:input|output)\s+[\w?]+(?:\s*,\s*[\w?]+)*\s*\( )
    | \.(?:input|output)\b
    | (?P<float> \d+\.\d+ )
    | (?P<unsigned> \d+u\b )
    | (?P<branches> \.type\s+\w+\s*=\s*\w+\s*\{ )
    | choice-domain | \.?[\w?]+ | [\[$@^&~]""",
    re.VERBOSE,
)
_FEATURE_OF_PATTERN = {
    "parameters": "parameters of `.input` and `.output`",
    "float": "floats",
    "unsigned": "unsigned numbers",
    "branches": "algebraic data types",
}


def report_unsupported(source: Source, problems: Problems) -> bool:
    """Report each use of such a feature, and say whether there was any."""
    found = False
    for match in _TOKEN.finditer(source.text):
        word = match[0]
        if match.lastgroup:
            message = f"{_FEATURE_OF_PATTERN[match.lastgroup]} are unsupported; do without them"
        elif word in _FEATURE_OF:
            remedy = "do without them"
            if word.isidentifier():
                remedy = "if it is meant as a name, choose one that Soufflé does not reserve"
            message = f"`{word}`: {_FEATURE_OF[word]} are unsupported; {remedy}"
        else:
            continue
        problems.add(location_at(source, match.start()), message)
        found = True
    return found
