"""Tells whether two pieces of IR are the same but for names and the order of their lines."""

import re
from collections import Counter

from gradalog.ir.module import Module
from gradalog.ir.values import NAME

_NAME = re.compile(rf'c"[^"]*"|([%@]{NAME})')
_REMARK = re.compile(r",? ![\w.]+ !\d+| #\d+| +; preds.*")
_ROUNDS = 4
"""Each line is known by the lines this many steps before it in the flow of data."""


def likeness(module: Module, root: str) -> Counter[int]:
    """Of all that `root` reaches. It can be compared within one process."""
    lines: list[tuple[tuple[str, str], str, list[tuple[str, str]]]] = []
    for entity in module.reachable([root]):
        if not module.is_defined(entity):
            continue
        parameters = module.header(entity).parameters if entity in module.functions else []
        lines += [((entity, f"%{x.name}"), f"parameter {i}", []) for i, x in enumerate(parameters)]
        for line in module.text(entity).splitlines():
            line = _REMARK.sub("", line).strip()
            if line.endswith(":") or line.startswith("#dbg"):
                continue
            names = [("" if x[0] == "@" else entity, x) for x in _NAME.findall(line) if x]
            own = names.pop(0) if line.startswith(("%", "@", "define ")) else ("", "")
            lines.append((own, _NAME.sub(lambda m: m[0] if m[1] is None else "", line), names))
    # What is only declared is known by its name.
    declared = {("", f"@{x}"): hash(x) for x in module.functions if not module.has_body(x)}
    known, digests = declared, []
    for _ in range(_ROUNDS):
        digests = [hash((text, *(known.get(x, 0) for x in used))) for _, text, used in lines]
        known = declared | {own: x for (own, _, _), x in zip(lines, digests, strict=True)}
    return Counter(digests)
