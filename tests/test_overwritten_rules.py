"""A later call overwrites, by another way, what a custom rule's reverse function reads."""

import signal

import pytest
from running import plain_cc, run, write

LIBRARY = """
double *remembered;
double product(const double *w) { return w[0] * w[1]; }
void refill_remembered(void) { remembered[1]++; }
void log_value(double v) {}
"""
PROGRAM = """
#include <stdio.h>
extern int enzyme_const;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
#define OPAQUE __attribute__((noinline))
#define INACTIVE OPAQUE __attribute__((annotate("enzyme_inactive")))
extern double *remembered;
double product(const double *), named[4], spare[4], *scratch;
void refill_remembered(void), log_value(double);
void *__enzyme_inactivefn_a = refill_remembered, *__enzyme_inactivefn_b = log_value;
INACTIVE void refill(double *p) { ++*p; }
INACTIVE void refill_scratch(void) { ++*scratch; }
INACTIVE void refill_named(void) { named[1]++; }

OPAQUE double scale(double v, const double *w) { return v * v * (PRODUCT); }
double augment(double v, const double *w, double *dw) { return v * v * (PRODUCT); }
double reverse(double v, const double *w, double *dw, double d) { return 2 * d * v * (PRODUCT); }
void *__enzyme_register_gradient_scale[] = {scale, augment, reverse};
void *__enzyme_inactivefn_c = product;

double f(double v, double *w, double *other, int n) {
  double y = 0;
  for (int i = 0; i < TRIPS; i++) y += scale(v, w);
  LATER;
  return y / TRIPS;
}
OPAQUE double slope(double v, double *w, double *other, int n) {
  return __enzyme_autodiff(f, v, enzyme_const, w, enzyme_const, other, n);
}
OPAQUE double ask(double *w, double *other, int n) { return ASK; }
int main(int n, char **words) {
  double own[2], *volatile w = n > 1 ? named : own;
  w[0] = 2, w[1] = 3;
  remembered = n > 1 ? w : spare, scratch = remembered + OFFSET;
  printf("%g\\n", ask(w, scratch, n + 1));
}
"""
PLAIN = {"PRODUCT": "w[0] * w[1]", "TRIPS": "1", "ASK": "slope(1, w, other, n)", "OFFSET": "1"}
SECOND = "slope, 1.0, {}enzyme_const, w, enzyme_const, other, n"
RULES = {
    "repeats": {"TRIPS": "n"},
    "under forward": {"ASK": f"__enzyme_fwddiff({SECOND.format('1.0, ')})"},
    "under reverse": {"ASK": f"__enzyme_autodiff({SECOND.format('')})", "TRIPS": "n"},
    "hides its accesses": {"PRODUCT": "product(w)", "OFFSET": "0"},
}
WRITERS = ["refill(other)", "refill(scratch)", "refill_scratch()", "refill_named()"]


def build(gradalog, **macros: str) -> None:
    plain_cc("-O2", "-c", write("library.c", LIBRARY), "-o", "library.o")
    flags = [f"-D{name}={text}" for name, text in (PLAIN | macros).items()]
    gradalog("cc", "-O2", *flags, write("case.c", PROGRAM), "library.o", "-o", "case").succeeded()


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("rule", RULES)
def test_stops_only_if_they_overlap(gradalog, rule, writer):
    build(gradalog, LATER=writer, **RULES[rule])
    assert run("./case").out == "12\n"
    outcome = run("./case", "overlap")
    assert (outcome.status, outcome.out) == (-signal.SIGABRT, "")
    assert "case.c:" in outcome.err and "a later call overwrites" in outcome.err


@pytest.mark.parametrize("rule", RULES)
def test_logging_is_harmless(gradalog, rule):
    build(gradalog, LATER='log_value(y), fprintf(stderr, "%g", y)', **RULES[rule])
    assert run("./case", "overlap").out == "12\n"


def test_another_part_of_the_global_may_change(gradalog):
    build(gradalog, LATER="refill_named()", TRIPS="n", PRODUCT="w[0] * 3")
    assert run("./case", "overlap").out == "12\n"
