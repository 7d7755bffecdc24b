"""A fixed sample of the fuzzer, and proof that it notices what it is meant to."""

import subprocess
import sys
from dataclasses import replace

import pytest
from fuzz import effects, loops
from fuzz.campaign import FLAGS, Campaign, main, trials
from fuzz.functions import Case, generate
from fuzz.shrink import shrink
from fuzz.syntax import joined, node, statement
from fuzz.trial import MODES, Trial, run


def written(*statements, definitions=""):
    kernel = node(
        "fixed",
        "$d\nvoid kernel_0(double *x, double *y, const double *c, int n) {\n$body}\n",
        d=definitions,
        body=joined("statement", [statement(each) for each in statements]),
    )
    return Case(0, False, joined("fixed", [kernel]))


@pytest.mark.parametrize(
    ("seeds", "flags", "modes"),
    [
        ((1, 2, 3, 4), FLAGS[0], MODES[:2]),
        ((5, 6, 7), FLAGS[1], MODES[:3]),
        ((17, 18, 19), FLAGS[2], MODES[:2]),
        ((5,), FLAGS[1], MODES[3:]),
    ],
)
def test_sample_agrees(seeds, flags, modes):
    outcome = run(Trial(tuple(map(generate, seeds)), flags, modes))
    assert outcome.failures == []
    assert outcome.compared > 4 * outcome.skipped


def test_effects_agree():
    cases = [effects.generate(seed, pointer_rules=False) for seed in (4001, 4002, 4003)]
    trial = Trial(
        (*cases, loops.generate(4049, calls_library=True)), FLAGS[0], MODES[:2], overlap=0
    )
    assert trial.uses_library
    assert run(trial).failures == []


def test_a_hazard_is_built_alone():
    planned = [trial for trial in trials(4000, 96) if any(case.hazard for case in trial.cases)]
    assert len({trial.hazard for trial in planned} - {""}) == 6
    assert all(len(trial.cases) == 1 for trial in planned)


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("double unknown(double); y[0] = unknown(x[0]);", "refused"),
        ('fputs("gradalog: a stop\\n", stderr), abort();', "stopped"),
        ("abort();", "failures"),
        ("y[0] = sqrt(-1 - x[0] * x[0]);", "failures"),
        ('if (n == 7) fputs("gradalog: a stop\\n", stderr), abort(); y[0] = log(-1);', "failures"),
    ],
)
def test_a_hazard_excuses_only_refusals_and_stops(tmp_path, body, verdict):
    trial = Trial((replace(written(body), hazard="through text"),), ("-O0",), ("forward",))
    campaign = Campaign(tmp_path, builds=0)
    campaign.judge(trial, run(trial))
    kinds = ("right", "refused", "stopped", "failures")
    assert {kind for kind in kinds if campaign.totals[kind]} == {verdict}


def test_a_seed_gives_one_function():
    assert generate(7).source() == generate(7).source() != generate(8).source()


def test_command_passes_and_writes_nothing(tmp_path, capsys):
    assert main(["--count", "1", "--seed", "5", "--output", str(tmp_path)]) == 0
    assert "1 functions ran, 1 also in vector mode, 0 failures" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_false_partial_is_caught_and_shrunk(tmp_path):
    rules, source, program = tmp_path / "false.dl", tmp_path / "small.c", tmp_path / "small"
    rules.write_text('partial("cube", 0, "2 * x0 * x0").\n')
    case = written(
        "y[1] = cos(x[2]);",
        "y[0] = cube(x[0]);",
        definitions="double cube(double v) { return v * v * v; }",
    )
    trial = Trial((case,), ("-O2", "--rules", str(rules)), ("reverse",))
    (failure,) = run(trial).failures
    assert failure.symptom == "wrong value"

    small, _ = shrink(trial, failure, builds=5)
    assert "cube(x[0])" in small.source() and "cos(x[2])" not in small.source()
    assert run(replace(small, flags=("-O2",))).failures == []

    source.write_text(small.source())
    compiler = [sys.executable, "-m", "gradalog.cli", "cc", *small.flags]
    subprocess.run([*compiler, source, "-o", program], check=True)
    assert subprocess.run([program], capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("body", "symptom"),
    [
        ("y[0] = sqrt(-1 - x[0] * x[0]);", "wrong value"),
        ("if (n == 7) abort();", "crash"),
        ("double unknown(double); y[0] = unknown(x[0]);", "build"),
    ],
)
def test_nan_crash_and_refusal_fail(body, symptom):
    (failure,) = run(Trial((written(body),), ("-O2",), ("forward",))).failures
    assert failure.symptom.startswith(symptom)
