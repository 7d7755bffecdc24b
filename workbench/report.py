"""`gradalog report`: one self-contained page with the decisions beside the source.

All text reaches the page through `escape`, or as JSON that the script puts into text nodes. Its
policy lets no script run but ours, and lets nothing be fetched.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import staged
from gradalog.base.scratch import write_file
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.outputs import refuse_overwriting
from gradalog.workbench.chain_drawing import before_and_after
from gradalog.workbench.findings import Decision, Findings, Line
from gradalog.workbench.sentences import Narrator
from gradalog.workbench.subject import Subject

_WORDS = {
    "refusal": "refused", "warning": "warned", "taped": "taped", "taped_shadow": "shadow taped",
    "recomputed": "recomputed", "reread": "read again", "active": "active", "inactive": "inactive",
    "redone": "loop redone", "checkpointed": "with checkpoints",
}  # fmt: skip
_IN_REVERSE = ("redone", "checkpointed", "taped", "taped_shadow", "reread", "recomputed")
_HERE = Path(__file__).parent
_CONTEXT, _SHORT_FILE = 3, 150
_HEADINGS = ("", "Source", "Activity", "Types", "Reverse sweep", "Tape")


def _chip(kind: str, text: str, decisions: Sequence[Decision], findings: Findings) -> str:
    proofs = " ".join(str(each.proof) for each in decisions)
    names = "\n".join(f"{findings.places.short(each.name)}: {each.label}" for each in decisions)
    return (
        f'<button class="chip {kind}" data-proof="{proofs}" title="{escape(names)}">'
        f"{escape(text)}</button>"
    )


def _chips(line: Line, kinds: Sequence[str], findings: Findings) -> str:
    chips = []
    for kind in kinds:
        groups: dict[str, list[Decision]] = {}
        for each in line.decisions:
            if each.kind == kind:
                groups.setdefault(each.label if kind in ("type", "taped") else "", []).append(each)
        for label, group in sorted(groups.items()):
            text = label or f"{len(group)} {_WORDS[kind]}"
            if kind in ("redone", "checkpointed"):
                text = _WORDS[kind]
            elif kind == "taped":
                text = f"taped: {label}" + f" \u00d7{len(group)}" * (len(group) > 1)
            chips.append(_chip(kind, text, group, findings))
    return "".join(chips)


def _frame(frame: str, findings: Findings) -> str:
    place, is_loop = findings.places.place(frame), frame in findings.places.blocks
    return f"in loop {place.line}" if place else ("a call", "in a loop")[is_loop]


def _tape(line: Line, findings: Findings) -> str:
    parts = [
        f'<span title="for each run of the {escape(findings.describe(frame))}">{size} B '
        f"<small>{_frame(frame, findings)}</small></span>"
        for frame, size in line.tape.items()
    ]
    parts += [f"<b>{findings.frames[loop]} B/iteration</b>" for loop in line.loops]
    return " ".join(parts)


def _row(number: int, text: str, line: Line, findings: Findings) -> str:
    kinds = {each.kind for each in line.decisions}
    mark = next((kind for kind in ("refusal", "taped", "active") if kind in kinds), "")
    cells = (
        _chips(line, ("refusal", "warning", "active", "inactive"), findings),
        _chips(line, ("type",), findings),
        _chips(line, _IN_REVERSE, findings),
    )
    return (
        f'<tr class="{mark}"><td class="number">{number or ""}</td>'
        f'<td class="code">{escape(text.expandtabs(4))}</td>'
        + "".join(f"<td>{cell}</td>" for cell in cells)
        + f'<td class="bytes">{_tape(line, findings)}</td></tr>'
    )


def _listing(file: str, lines: dict[int, Line], findings: Findings) -> Iterator[str]:
    places = findings.places
    unplaced = [f"{places.short(name)}: {findings.describe(name)}" for name in findings.unplaced]
    source = places.lines(file) if file else unplaced
    title = os.path.normpath(file) if file else "Parameters, and values without a line"
    yield f"<h2>{escape(title)}</h2>"
    if file and not source:
        yield '<p class="note">The file is not at hand; name its folder with --sources.</p>'
    yield f"<table><tr>{''.join(f'<th>{heading}</th>' for heading in _HEADINGS)}</tr>"
    reach = _SHORT_FILE if len(source) <= _SHORT_FILE else _CONTEXT
    near = {each for number in lines for each in range(number - reach, number + reach + 1)}
    previous = 0
    for number in sorted({*lines, *(each for each in near if 0 < each <= len(source))}):
        if number > previous + 1 and source:
            yield '<tr><td class="number">\u22ee</td><td colspan="5"></td></tr>'
        text = "".join(source[number - 1 : number])
        yield _row(number if file else 0, text, lines.get(number, Line()), findings)
        previous = number
    yield "</table>"


def _chains(findings: Findings) -> Iterator[str]:
    yield "<h2>Mod/ref chains</h2>"
    yield (
        '<p class="note">The accesses to each region of memory, in order. Separation sets the '
        "references that read one state side by side: they are independent of each other.</p>"
    )
    for chain in findings.chains:
        before, after = before_and_after(chain.links)
        yield f"<figure><figcaption><b>{escape(', '.join(chain.regions))}</b>"
        yield f"in the {escape(chain.scope)}</figcaption>"
        if before == after:
            yield f"<div><span>unchanged</span>{before}</div></figure>"
        else:
            yield f"<div><span>before</span>{before}</div>"
            yield f"<div><span>after</span>{after}</div></figure>"
    if findings.chains_left_out:
        yield (
            f'<p class="note">{findings.chains_left_out} more are not drawn; '
            "<code>gradalog query DIR chain_link</code> lists them.</p>"
        )
    elif not findings.chains:
        yield '<p class="note">No region has a chain of two links or more.</p>'


def _summary(subject: Subject, findings: Findings) -> Iterator[str]:
    request = subject.analysis.request
    active = ", ".join(a.source.name for a in request.arguments if a.activity in ("dup", "out"))
    yield f"<header><h1>{escape(request.function)}</h1>"
    yield f"<p>{request.mode} mode, with respect to {escape(active or 'nothing')}</p>"
    kinds = [each.kind for line in findings.lines.values() for each in line.decisions]
    for kind in filter(kinds.__contains__, _WORDS):
        yield f'<span class="chip {kind}">{kinds.count(kind)} {_WORDS[kind]}</span>'
    yield "</header>"
    for kind, text, proof in findings.messages():
        yield f'<button class="message {kind}" data-proof="{proof}">{escape(text)}</button>'


def _body(subject: Subject, findings: Findings) -> Iterator[str]:
    yield from _summary(subject, findings)
    files: dict[str, dict[int, Line]] = {}
    for (file, number), line in findings.lines.items():
        files.setdefault(file, {})[number] = line
    unplaced = files.pop("", None)
    for file in files:
        yield from _listing(file, files[file], findings)
    for frame, size in findings.frames.items():
        if frame not in findings.places.blocks:
            words = escape(findings.describe(frame))
            yield f'<p class="note">Each {words} tapes {size} B outside its loops.</p>'
    yield from _chains(findings)
    if unplaced:
        yield from _listing("", unplaced, findings)


def page(subject: Subject) -> str:
    findings = Findings(subject)
    body = "\n".join(_body(subject, findings))
    steps = [
        {key: value for key, value in step.items() if key not in ("relation", "row")}
        for step in findings.explainer.to_json(list(findings.proofs))
    ]
    narrator = Narrator(findings.model, subject.places)
    for root, number in findings.proofs.items():
        steps[number] |= narrator.tell(root)
    data = json.dumps(steps, separators=(",", ":")).replace("<", "\\u003c")
    script = (_HERE / "report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(subject.analysis.request.function)}: gradalog report</title>
<style>{(_HERE / "report.css").read_text("utf-8")}</style></head>
<body><main>
{body}
</main>
<aside><h2>Proof</h2><div id="proof"><p class="note">Click on a decision to see why it was made.</p>
</div></aside>
<script type="application/json" id="steps">{data}</script>
<script>{script}</script></body></html>
"""


def report(options: Namespace, line: CommandLine) -> int:
    if options.output.suffix not in (".html", ".htm") and not options.output.is_char_device():
        raise InputError(f"{options.output}: the report's name must end in .html")
    refuse_overwriting([options.output], [*line.sources, *line.rules])
    subject = Subject.open(options, line)
    if subject.analysis.request.mode == "batch":
        raise InputError("the report is about derivatives; for a batch, use `query` and `why`")
    with staged(options.output) as draft:
        write_file(draft, page(subject).encode(errors="replace"))
    return 0
