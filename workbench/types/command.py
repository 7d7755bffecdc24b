"""`gradalog types`: prints what the rules know about types."""

from __future__ import annotations

import json
from argparse import Namespace

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.stages import open_request
from gradalog.workbench.types.results import TypeOptions, TypeResults, ValueTypes


def _results(options: Namespace, line: CommandLine) -> TypeResults:
    depth = TypeOptions.depth if options.depth is None else options.depth
    chosen = TypeOptions(options.pointer_int_same, options.anything_is_float, depth)
    if not any(path.is_dir() for path in line.sources):
        if options.function is None:
            raise InputError("name a snapshot folder, or inputs and a function with --function")
        program, request, place = open_request(options, line)
        return TypeResults(program.analyse(request, place), program.rules, chosen)
    if len(line.sources) != 1 or line.linker_inputs:
        raise InputError("name one snapshot folder")
    if options.function or options.mode or options.wrt:
        raise InputError(
            "a snapshot has its request already; leave out --function, --mode and --wrt"
        )
    return TypeResults.from_snapshot(
        line.sources[0], rules=line.rules, engine=line.engine, options=chosen
    )


def _in_full(value: ValueTypes) -> str:
    answers = value.to_json() | {"tree": value.tree}
    lines = [str(answers.pop("name"))]
    for question, answer in answers.items():
        if answer is not None:
            shown = ("no", "yes")[answer] if isinstance(answer, bool) else answer
            lines.append(f"  {question.replace('_', ' '):<15}{shown}")
    return "\n".join(lines)


def types(options: Namespace, line: CommandLine) -> int:
    results = _results(options, line)
    values = [results.value(name) for name in options.value]
    signatures = [results.signature(name) for name in options.signature]
    calls = [results.call(name) for name in options.call]
    if not (values or signatures or calls):
        print(json.dumps(results.to_json(), indent=2) if options.json else results.dump())
    elif options.json:
        answers = {
            "values": [each.to_json() for each in values],
            "signatures": [each.to_json() for each in signatures],
            "calls": [each.to_json() for each in calls],
        }
        print(json.dumps(answers, indent=2))
    else:
        print(*map(_in_full, values), *signatures, *calls, sep="\n")
    return 0
