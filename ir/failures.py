"""Words a fatal error or a crash of LLVM, and finds the function that causes it."""

import re
import signal
from collections.abc import Callable, Collection, Sequence

from gradalog.base.forking import OUT_OF_MEMORY, Ended
from gradalog.ir.annotations import subprogram
from gradalog.ir.module import Module, references
from gradalog.ir.values import symbol

_REMEDIES = {
    r"asm|assembl|instruction mnemonic|constraint|<inline": "mend the inline assembly",
    r"Cannot select|Do not know how to|with SSE disabled|[Uu]nsupported|libcall": (
        "if it needs a feature of the processor, add the flag for that, such as -march=native; "
        "if not, write the operation in another way or in another precision"
    ),
    r"memory": "give it more memory, or split the function",
    r"": "check that clang compiles it, and simplify it or move it to a file that clang compiles",
}


def cause(ended: Ended) -> str:
    """On one line."""
    if ended.status in (OUT_OF_MEMORY, -signal.SIGKILL):
        return "it was stopped, perhaps for lack of memory"
    if found := re.search(r"(?im)^.*?error: (.+)", ended.complaint):
        return re.sub(r"(?:0x[0-9a-f]+|\bt\d+)(?:: |, |$)| at line \d+$", "", found[1]).strip(" ,.")
    if ended.status < 0:
        return f"it crashed with {signal.Signals(-ended.status).name}"
    return ended.complaint.partition("\n")[0] or f"it ended with status {ended.status}"


def _with_bodies(module: Module, kept: Collection[str]) -> str:
    """None of these is inlined or dropped."""
    part = module.copy()
    aliases = (text for name, text in part.variables.items() if re.search(" (alias|ifunc) ", text))
    named = {name for text in aliases for name in references(text)}
    for name in module.bodies():
        if name in kept or name in named:
            part.set_linkage(name, "weak")
        else:
            part.declare(name)
        if name in named and name not in kept:
            part.set_text(name, part.first_line(name) + "\n  unreachable\n}")
    return str(part)


def _culprit(module: Module, fails: Callable[[str], bool]) -> str | None:
    """A function on which LLVM fails when it is alone."""
    suspects = module.bodies()
    while len(suspects) > 1:
        halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = next((half for half in halves if fails(_with_bodies(module, set(half)))), [])
    return next((name for name in suspects if fails(_with_bodies(module, [name]))), None)


def _named(module: Module, function: str) -> tuple[str, str]:
    """Its place, if that is known, and its name. Clones and derivatives have a suffix."""
    fields = module.metadata.fields(subprogram(module, function))
    if "name" in fields and "line" in fields:
        file = module.metadata.fields(fields.get("file", "")).get("filename", "")
        return f"{file}:{fields['line']}: ", f"`{fields['name']}`"
    name, suffix = re.findall(r"(?s)(.[^.]*)(.*)", symbol(function))[0]
    return "", f"`{name}`{' or its derivative' * bool(suffix)}"


def _at_fault(stages: Sequence[Module], fails: Callable[[str], bool]) -> tuple[str, str]:
    if fails(_with_bodies(stages[-1], ())):
        return "", "the program's globals or its assembly outside functions"
    for module in stages:
        if culprit := _culprit(module, fails):
            return _named(module, culprit)
    last = stages[-1]
    names = [f"`{symbol(n)}`" for n in last.bodies() if not last.is_static(n)]
    return "", f"what is inlined into {', '.join(names[:8])}"


def explanation(stages: Sequence[Module], ended: Ended, retry: Callable[[str], Ended]) -> str:
    """`retry` does to a part of a module what failed on the last of the `stages`."""

    def fails(part: str) -> bool:
        again = retry(part)
        return again.status == ended.status and cause(again)[:24] == cause(ended)[:24]

    is_starved = ended.status in (OUT_OF_MEMORY, -signal.SIGKILL)
    place, what = ("", "the program") if is_starved else _at_fault(stages, fails)
    remedy = next(remedy for sign, remedy in _REMEDIES.items() if re.search(sign, cause(ended)))
    return f"{place}LLVM cannot compile {what}: {cause(ended)}; {remedy}"
