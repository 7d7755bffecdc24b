"""Run many trials, and write a program for each failure."""

from __future__ import annotations

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from fuzz import effects, functions, hazards, kernels, loops, regions
from fuzz.functions import Case
from fuzz.shrink import shrink
from fuzz.trial import MODES, POINTER_RULES, VECTOR_MODES, Failure, Outcome, Trial, run

FLAGS = (("-O0",), ("-O2",), ("-O3", "-march=native", "-fno-math-errno"))
# The rules see optimised code at every level. Most of a build at -O2 is LLVM's work on the result.
LEVELS = (0, 0, 1, 0, 0, 2, 0, 1, 0, 0, 2, 0, 0, 2, 1)
TUNINGS = (
    (),
    (),
    ("--tape-budget", "2K"),
    ("--tape-budget", "200K"),
    ("--rules", str(Path(__file__).with_name("checkpoint_all.dl"))),
)
BATCH = 16
EFFECTS_FROM = 4000
"""Earlier numbers keep to one file and call libm alone."""
KERNELS_FROM = 100_000
"""From here on, every other batch is one of numerical kernels."""
REGIONS_FROM = 1_000_000
"""From here on, all have parallel regions."""


def generate(seed: int) -> Case:
    """The kinds of function take turns, a batch at a time."""
    if seed >= REGIONS_FROM:
        return regions.generate(seed)
    if seed < EFFECTS_FROM:
        return (functions, loops)[seed // BATCH % 2].generate(seed)
    if seed >= KERNELS_FROM and seed // BATCH % 2:
        return kernels.generate(seed)
    match seed // BATCH // (1 + (seed >= KERNELS_FROM)) % 4:
        case 0:
            return functions.generate(seed)
        case 1:
            return loops.generate(seed, calls_library=seed % 4 > 0)
        case _ if seed % 8 == 0:
            return hazards.generate(seed)
        case turn:
            return effects.generate(seed, pointer_rules=turn == 3)


def trials(seed: int, count: int) -> Iterator[Trial]:
    """The cases numbered from `seed`. A batch's settings follow from its first number."""
    for first in range(seed, seed + count, BATCH):
        dice = random.Random(f"batch {first}")
        cases = tuple(map(generate, range(first, min(first + BATCH, seed + count))))
        flags, overlap = (
            FLAGS[LEVELS[first // BATCH % len(LEVELS)]],
            3 if dice.random() < 0.25 else None,
        )
        modes = MODES[: 3 if dice.random() < 0.4 else 2]
        second_order = (dice.choice(MODES[3:]),) if dice.random() < 0.4 else ()
        tuning, width = dice.choice(TUNINGS), dice.choice((2, 2, 3, 4))
        modes += (dice.choice(VECTOR_MODES),) * (flags == FLAGS[0] or dice.random() < 0.25)
        against_plain = not EFFECTS_FROM <= first < KERNELS_FROM or dice.random() < 0.2
        if first >= EFFECTS_FROM and dice.random() < 0.25:
            overlap = dice.choice((0, 0, 1, 7))
        if first >= REGIONS_FROM:
            flags = (*flags, "-fopenmp")
        for case in (case for case in cases if case.hazard):
            # One mode at a time, or a stop in the first would hide the others.
            yield Trial((case,), (*flags, *tuning), (dice.choice(modes),), width=width)
        if not (cases := tuple(case for case in cases if not case.hazard)):
            continue
        trial = Trial(cases, (*flags, *tuning), modes, overlap, against_plain, width)
        if trial.names & POINTER_RULES:  # vector mode refuses them
            trial = replace(trial, modes=tuple(m for m in modes if m not in VECTOR_MODES))
        yield trial
        if second_order:
            # This reverse rule reads the program's memory, which second order may refuse.
            reading = [case for case in cases[-2:] if "lib_norm" in case.source()]
            alone = tuple(replace(case, hazard="rule that reads memory") for case in reading[:1])
            yield Trial(alone or cases[-2:], flags, second_order, overlap)


def _write(trial: Trial, failure: Failure, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"fuzz_{(failure.case or trial.cases[0]).seed}_{trial.modes[-1]}.c"
    library = ("library.o", "--rules", "library.dl") * trial.uses_library
    summary = f"{' '.join((*trial.flags, *library))}; {', '.join(trial.modes)}; {failure.symptom}"
    path.write_text(f"// {summary}\n{trial.source()}")
    return path


@dataclass
class Campaign:
    output: Path
    builds: int
    totals: Counter[str] = field(default_factory=Counter)
    refusals: set[str] = field(default_factory=set)  # each is shrunk only the first time

    def summary(self) -> str:
        totals = self.totals
        return (
            f"{totals['ran']} functions ran, {totals['wide']} also in vector mode, "
            f"{totals['failures']} failures; finite differences checked {totals['compared']} "
            f"columns and skipped {totals['skipped']}; of those with a hazard, {totals['right']} "
            f"were right, {totals['refused']} refused and {totals['stopped']} stopped"
        ) + f"; {totals['parallel']} parallel loops" * bool(totals["parallel"])

    def judge(self, trial: Trial, outcome: Outcome) -> None:
        if trial.hazard and not outcome.failures:
            self.totals[outcome.declined or "right"] += 1
        self.totals.update(compared=outcome.compared, skipped=outcome.skipped)
        ran = outcome.built and not trial.hazard
        self.totals["ran"] += len(trial.cases) * (ran and "forward" in trial.modes)
        self.totals["wide"] += len(trial.cases) * (ran and trial.modes[-1] in VECTOR_MODES)
        parallel = sum(regions.count_loops(case) for case in trial.cases)
        self.totals["parallel"] += parallel * (ran and "forward" in trial.modes)
        for found in outcome.failures:
            known = found.symptom in self.refusals
            small, failure = shrink(trial, found, min(1, self.builds) if known else self.builds)
            self.totals["failures"] += 1
            print(f"{_write(small, failure, self.output)}: {failure.symptom}")
            print(failure.detail[-1500:].rstrip(), flush=True)
            if not outcome.built:
                self.refusals.add(found.symptom)
                # A failed build says nothing about the other cases.
                blamed = {case.seed for case in ([found.case] if found.case else small.cases)}
                if others := tuple(case for case in trial.cases if case.seed not in blamed):
                    rest = replace(trial, cases=others)
                    self.judge(rest, run(rest))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many functions")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first function")
    parser.add_argument("--shrink", type=int, default=60, help="builds spent on each failure")
    parser.add_argument("--rules", help="a rule file for every build")
    parser.add_argument("--output", type=Path, default=Path("fuzz-failures"))
    parser.add_argument("--jobs", type=int, default=1, help="how many builds run at once")
    options = parser.parse_args(arguments)
    if options.seed < 0 or options.count < 1 or options.jobs < 1:
        parser.error("--seed must be at least 0, and --count and --jobs at least 1")
    campaign = Campaign(options.output, options.shrink)
    rules = ("--rules", options.rules) if options.rules else ()
    planned = [replace(t, flags=(*t.flags, *rules)) for t in trials(options.seed, options.count)]
    with ThreadPoolExecutor(options.jobs) as pool:
        for trial, outcome in zip(planned, pool.map(run, planned), strict=True):
            campaign.judge(trial, outcome)
            print(f"up to {trial.cases[-1].seed}: {campaign.summary()}", flush=True)
    return int(campaign.totals["failures"] > 0)
