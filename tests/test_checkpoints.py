"""Time loops that print and allocate keep to a budget, and print what the function prints."""

from pathlib import Path

import pytest
from running import run, write

from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import flang

CASES = Path(__file__).parent / "checkpoints"


@pytest.mark.parametrize("names", ["helpers.c", "fields.cpp", "progress.f90 progress.c"])
def test_a_time_loop_keeps_to_its_budget_and_prints_once(gradalog, names):
    if "f90" in names:
        try:
            flang()
        except InputError as error:
            pytest.skip(str(error))
    sources = [CASES / name for name in names.split()]
    built = gradalog("cc", "-O1", "--tape-budget", "2M", *sources, "-o", "case", "-lm").succeeded()
    assert not built.err
    done = run("./case").succeeded()
    _, function, gradient, end = (part.partition("\n")[2] for part in done.out.split("==="))
    slope, expected, grown_kib = map(float, end.split())
    assert function == gradient != ""
    assert slope == pytest.approx(expected, rel=1e-6)
    assert grown_kib < 8000
    assert not done.err


def test_a_word_that_changes_its_type_between_steps_stops_the_program(gradalog):
    text = """#include <math.h>
    typedef union { double value, *place; } Word;
    __attribute__((noinline)) static void step(Word *word, double *u, int k) {
        if (k % 2) { u[0] = sin(word->value); word->place = u; }
        else word->value = *word->place * u[1];
    }
    void __enzyme_autodiff(void *, ...);
    static double f(double *x, int steps) {
        double u[2] = {x[0], x[1]};
        Word word = {.place = u};
        for (int k = 0; k < steps; k++) step(&word, u, k);
        return u[0];
    }
    int main(int argc, char **argv) {
        double x[2] = {1, 2}, dx[2] = {0};
        __enzyme_autodiff((void *)f, x, dx, 10 * argc);
    }"""
    gradalog("cc", "-O1", "--tape-budget", "1M", write("f.c", text), "-o", "f", "-lm").succeeded()
    done = run("./f")
    assert done.status != 0
    assert "a pointer and a float with a derivative in the same bytes" in done.err
