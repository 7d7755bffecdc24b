"""Turns one of clang's jobs into one that writes IR on which no optimisation has run."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from gradalog.base.scratch import write_file
from gradalog.extract.frontends import attributes, carriers
from gradalog.extract.frontends.jobs import C_LANGUAGES, Job
from gradalog.extract.frontends.toolchain import compiler_output, matching_clang, run_tool

SIDE_OUTPUTS = (
    "-split-dwarf-output", "-coverage-notes-file", "-stack-usage-file", "-opt-record-file",
    "-serialize-diagnostic-file", "-ftime-trace=", "-stats-file",
)  # fmt: skip
"""The files that a job writes beside its code and its dependencies."""
_BACK_END = (
    "-fsanitize", "-fno-sanitize", "-fprofile-instrument", "-fprofile-sample-use", "-fxray",
    "-mcmodel", "-mlarge-data-threshold", "-ffunction-sections", "-fdata-sections",
    "-fno-unique-section-names", "-fbasic-block-sections", "-femulated-tls", "-fstack-size-section",
    "-fno-zero-initialized-in-bss", "-fno-use-init-array", "--compress-debug-sections",
)  # fmt: skip
"""The options that leave no trace in IR, or too little."""
_COUNTED_IN_SOURCE = "-fprofile-instrument=clang"
_AS_AT_O0 = ["-U", "__OPTIMIZE__", "-D", "__NO_INLINE__", "-D", "__USE_EXTERN_INLINES"]


def optimisation_level(job: Job) -> int:
    levels = {"-O0": 0, "-O": 1, "-O1": 1, "-Og": 1, "-O3": 3, "-Ofast": 3}
    chosen = [word for word in job.words if word.startswith("-O")]
    return levels.get(chosen[-1], 2) if chosen else 0


def wants_debug_info(job: Job) -> bool:
    return bool(job.value("-debug-info-kind"))


def back_end_options(job: Job, folder: str = "") -> tuple[str, ...]:
    """For the job that compiles the IR in the end. `folder` is where this one runs."""
    options = []
    for word in job.words:
        option, _, value = word.partition("=")
        if option in ("-fprofile-instrument-use-path", "-fprofile-sample-use"):
            word = f"{option}={os.path.abspath(os.path.join(folder, value))}"
        if word.startswith(_BACK_END) and word != _COUNTED_IN_SOURCE and "list" not in option:
            options.append(word)
    return (*options, *(f"-mllvm={value}" for value in job.values("-mllvm")))


def run_job(job: Job, source: Path, output: Path, warn: bool = False, folder: str = "") -> bytes:
    """Gives what it wrote. `source` is for messages."""
    process = run_tool(job.writing(str(output)).words, folder=folder)
    return compiler_output(process, source, warn)


def bare(job: Job) -> Job:
    """It writes nothing but its output."""
    return job.without(*SIDE_OUTPUTS, "-dependency-file", "-dependency-dot", "-header-include-file")


def listing_files(job: Job, scratch: Path) -> Job:
    graph, headers = (str(write_file(scratch / name, "")) for name in ("graph", "headers"))
    return job.adding(*carriers.listing(graph, headers))


def listed_files(job: Job, scratch: Path, folder: str = "") -> dict[str, bytes]:
    """Once `listing_files(job, scratch)` has run."""
    lists = (scratch / "graph").read_bytes(), (scratch / "headers").read_bytes()
    return carriers.listed(job, *lists, folder)


def overlay(texts: Mapping[str, bytes], scratch: Path, folder: str = "") -> list[str]:
    """The options that make clang find these contents under these names.
    They name an overlay, since `-remap-file` ends a path at its first `;`."""
    # An overlay goes by a path's spelling, and clang spells the current folder as $PWD does.
    here, folder = os.environ.get("PWD", ""), folder or os.getcwd()
    here = here if os.path.realpath(here) == folder else folder
    # Two names for one file must lead to one, for `#pragma once`.
    copies = {text: scratch / f"overlaid-{n}" for n, text in enumerate(texts.values())}
    paths = {os.path.abspath(os.path.join(here, name)): text for name, text in texts.items()}
    roots = [
        {"type": "file", "name": path, "external-contents": str(write_file(copies[text], text))}
        for path, text in paths.items()
    ]
    described = {"version": 0, "use-external-names": False, "roots": roots}
    text = os.fsencode(json.dumps(described, ensure_ascii=False))
    return ["-ivfsoverlay", str(write_file(scratch / "overlay.json", text))] if roots else []


def _has_gcov(job: Job) -> bool:
    return bool(job.value("-coverage-data-file"))


def _for_ir(job: Job) -> Job:
    """With names, debug info and alias tags, for a program or a library."""
    job = job.without(*SIDE_OUTPUTS, "-split-dwarf-file", "-fembed-bitcode=")
    extra = ["-disable-llvm-passes", "-fno-validate-pch"]
    extra += ["-mrelocation-model", "pic", "-pic-level", "2", "-fhalf-no-semantic-interposition"]
    if job.value("-debug-info-kind") in ("", "line-tables-only", "line-directives-only"):
        # Methods that nothing calls can be half of the text.
        extra += ["-gomit-unreferenced-methods"] * bool(matching_clang())
        extra.append("-debug-info-kind=constructor")
    extra += [] if job.value("-dwarf-version") else ["-dwarf-version=5"]
    if optimisation_level(job) == 0:
        # Such code need not keep to the aliasing rules. gcov's counters must fit the blocks that
        # its notes describe, and those differ at -O1.
        lively = ["-O1", "-relaxed-aliasing", *_AS_AT_O0]
        extra += ["-disable-O0-optnone"] if _has_gcov(job) else lively
    if "-fsemantic-interposition" in job.words:
        extra.remove("-fhalf-no-semantic-interposition")
    return job.dropping("-discard-value-names", "-pic-is-pie").adding(*extra)


def _with_counters(job: Job, ir: bytes, scratch: Path, folder: str) -> bytes:
    """Coverage counts the source's own branches, so its pass runs before any other."""
    if not (_has_gcov(job) or _COUNTED_IN_SOURCE in job.words):
        return ir
    later = [word for word in job.words if word.startswith(("-fsanitize", "-fprofile-sample"))]
    later += ["-fprofile-instrument=llvm", "-fprofile-instrument=csllvm", "-ftest-coverage"]
    lowering = bare(job).dropping(*later, "-disable-llvm-passes").adding("-O0", "-w", "-emit-llvm")
    given = write_file(scratch / "uncounted.ll", ir)
    output = scratch / "counted.ll"
    return run_job(lowering.reading(str(given), "ir"), Path(job.source), output, folder=folder)


def plain_ir(job: Job, scratch: Path, folder: str = "") -> bytes:
    """Of a source that has none of Enzyme's attributes, and whose warnings have been shown."""
    asking = _for_ir(job)
    ir = run_job(
        asking.adding("-w", "-emit-llvm"), Path(job.source), scratch / "out.ll", folder=folder
    )
    return _with_counters(asking, ir, scratch, folder)


def _respelled_ir(job: Job, source: Path, texts: Mapping[str, bytes], scratch: Path) -> bytes:
    """clang reads the `texts` as if it had Enzyme's attributes, and gets annotations for those."""
    language = C_LANGUAGES[job.language]
    if job.language == language:
        answered = {name: attributes.with_probes_answered(text) for name, text in texts.items()}
        changed = {name: text for name, text in answered.items() if text != texts[name]}
        expanding = job.adding(*overlay(changed, scratch), "-w", "-E")
        text = run_job(expanding, source, scratch / "out.i")
    else:
        text = Path(job.source).read_bytes()
    plain = write_file(scratch / "respelled.c", attributes.respelled(text))
    expanded = job.without("-D", "-include", "-imacros", "-include-pch")
    compiling = expanded.reading(str(plain), language).adding("-undef", "-w", "-emit-llvm")
    return run_job(compiling, source, scratch / "out.ll")


def ir_of(job: Job, source: Path, scratch: Path, warn: bool = True) -> bytes:
    """The job's dependency file is written too. A source with Enzyme's attributes is compiled once
    more, from a text that respells them."""
    job, output = _for_ir(job), scratch / "out.ll"
    first = run_tool(listing_files(job, scratch).adding("-emit-llvm").writing(str(output)).words)
    job, files = bare(job), listed_files(job, scratch)
    if job.values("-include-pch") and carriers.may_have_convention(job, files):
        run_job(listing_files(job, scratch).adding("-w", "-E"), source, scratch / "out.i")
        files = listed_files(job.without("-include-pch"), scratch)
    texts = {name: text for name, text in files.items() if attributes.are_mentioned(text)}
    if not texts and not attributes.are_mentioned(carriers.macros(job)):
        return _with_counters(job, compiler_output(first, source, warn), scratch, "")
    if first.returncode or first.stderr:
        quiet = job.adding("-Wno-unknown-attributes", "-Wno-unused-variable", "-emit-llvm")
        run_job(quiet, source, output, warn)
    return _with_counters(job, _respelled_ir(job, source, texts, scratch), scratch, "")


def complaint(said: str) -> str:
    """The first error in what clang said."""
    found = re.search(r"(?m)^.*error: .*", said)
    return found[0] if found else said.strip()
