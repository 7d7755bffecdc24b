"""`gradalog types`: prints what the rules know about types."""

import json
from argparse import Namespace

from gradalog.driver.flags import CommandLine
from gradalog.workbench.subject import open_analysis
from gradalog.workbench.types.results import TypeOptions, TypeResults, ValueTypes


def _in_full(value: ValueTypes) -> str:
    answers = value.to_json() | {"tree": value.tree}
    lines = [str(answers.pop("name"))]
    for question, answer in answers.items():
        if answer is not None:
            shown = ("no", "yes")[answer] if isinstance(answer, bool) else answer
            lines.append(f"  {question.replace('_', ' '):<15}{shown}")
    return "\n".join(lines)


def types(options: Namespace, line: CommandLine) -> int:
    depth = TypeOptions.depth if options.depth is None else options.depth
    chosen = TypeOptions(options.pointer_int_same, options.anything_is_float, depth)
    results = TypeResults(*open_analysis(options, line), chosen)
    values = [results.value(name) for name in options.value]
    signatures = [results.signature(name) for name in options.signature]
    calls = [results.call(name) for name in options.call]
    is_all = not (values or signatures or calls)
    if options.json:
        asked = results if is_all else {"values": values, "signatures": signatures, "calls": calls}
        print(json.dumps(asked, indent=2, default=lambda answer: answer.to_json()))
    elif is_all:
        print(results.dump())
    else:
        print(*map(_in_full, values), *signatures, *calls, sep="\n")
    return 0
