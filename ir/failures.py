"""Words a fatal error or a crash of LLVM, and finds the function that causes it."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable, Collection

from gradalog.ir.forking import OUT_OF_MEMORY, Ended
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
        return re.sub(r"(?:0x[0-9a-f]+|\bt\d+)(?:: |, |$)", "", found[1]).strip(" ,.")
    if ended.status < 0:
        return f"it crashed with {signal.Signals(-ended.status).name}"
    return ended.complaint.partition("\n")[0] or f"it ended with status {ended.status}"


def _with_bodies(module: Module, kept: Collection[str]) -> str:
    """None of these is inlined or dropped."""
    part = module.copy()
    aliases = (text for name, text in part.variables.items() if re.search(" (alias|ifunc) ", text))
    named = {name for text in aliases for name in references(text)}
    for name in filter(module.has_body, module.functions):
        if name in kept or name in named:
            part.set_linkage(name, "weak")
        else:
            part.declare(name)
        if name in named and name not in kept:
            part.set_text(name, part.text(name).partition("\n")[0] + "\n  unreachable\n}")
    return str(part)


def _culprit(module: Module, fails: Callable[[str], bool]) -> str | None:
    """A function on which LLVM fails when it is alone."""
    suspects = [*filter(module.has_body, module.functions)]
    while len(suspects) > 1:
        halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = next((half for half in halves if fails(_with_bodies(module, set(half)))), [])
    return next(iter(suspects), None)


def explanation(text: str, ended: Ended, retry: Callable[[str], Ended]) -> str:
    """`retry` does to a part of the module `text` what failed on the whole."""

    def fails(part: str) -> bool:
        again = retry(part)
        return again.status == ended.status and cause(again)[:12] == cause(ended)[:12]

    module, said = Module(text), re.search(r"(?i)in function:? '?([^\s']+)", ended.complaint)
    if ended.status in (OUT_OF_MEMORY, -signal.SIGKILL):
        what = "the program"
    elif fails(_with_bodies(module, ())):
        what = "the program's globals or its assembly outside functions"
    elif culprit := _culprit(module, fails) or (said and said[1]):
        # Clones and derivatives are named after their function.
        name, _, suffix = symbol(culprit).partition(".")
        what = f"`{name}`{' or its derivative' * bool(suffix)}" if name else f"`.{suffix}`"
    else:
        defined = (n for n in module.functions if module.has_body(n) and not module.is_static(n))
        what = f"what is inlined into {', '.join([f'`{symbol(n)}`' for n in defined][:8])}"
    said_all = f"{cause(ended)}\n{ended.complaint}"
    remedy = next(remedy for sign, remedy in _REMEDIES.items() if re.search(sign, said_all))
    return f"LLVM cannot compile {what}: {cause(ended)}; {remedy}"
