"""Memory that is reached in two ways which do not share a shadow stops the derivative."""

import signal

import pytest
from running import run, write

PRELUDE = """
#include <stdlib.h>
#include <string.h>
extern int enzyme_const, enzyme_dup;
double REQUEST(void *, ...);
double u[8] = {1, 2, 3, 4, 5, 6, 7, 8}, du[8], *kept;
#define OPAQUE __attribute__((noinline)) static
#define INACTIVE __attribute__((annotate("enzyme_inactive"))) static
"""
TWO_ARGUMENTS = """
OPAQUE void ask(double *a, double *b, int n) { REQUEST(f, enzyme_dup, a, du, enzyme_const, b, n); }
int main(int n, char **words) { ask(u, u + 1, n + 3); }
"""
ONE_ARGUMENT = """
OPAQUE void ask(double *a, int n) { REQUEST(f, a, du, n); }
int main(int n, char **words) { kept = u + 2; ask(u, n + 3); }
"""
SETTER = """
OPAQUE void set(double *to, double v) { *to = v; }
void set_forward(double *to, double *dto, double v, double dv) { *to = v; if (dto) *dto = dv; }
void *set_augment(double *to, double *dto, double v) { *to = v; return 0; }
double set_reverse(double *to, double *dto, double v, void *tape) {
    double d = dto ? *dto : 0;
    if (dto) *dto = 0;
    return d;
}
void *__enzyme_register_derivative_set[] = {set, set_forward};
void *__enzyme_register_gradient_set[] = {set, set_augment, set_reverse};
"""
IN_A_STRUCT = """
double f(double *a, struct view v) { a[1] *= a[1]; return v.data[0] * a[0]; }
int main(int n, char **words) {
    double a[2] = {n, 2}, da[2] = {0};
    struct view v = {a + n, n};
    REQUEST(f, enzyme_dup, a, da, enzyme_const, v);
}
"""
SHARED = "also used at"

STOPPED = {
    # The call has one register left, so it passes the struct in memory, and `f` takes it in two.
    "pointer in a small struct that is passed by value": (
        "struct view { double *data; long n; };" + IN_A_STRUCT,
        SHARED,
    ),
    "pointer in a large struct that is passed by value": (
        "struct view { double *data; long n, stride; };" + IN_A_STRUCT,
        SHARED,
    ),
    "read through a constant": (
        "double f(double *a, double *b, int n) { for (int i = 0; i < n; i++) a[i] *= a[i];"
        " return b[0] * a[0]; }" + TWO_ARGUMENTS,
        SHARED,
    ),
    "cleared through a constant": (
        "double f(double *a, double *b, int n) { b[0] = 2; return a[0] * a[n - 3]; }"
        + TWO_ARGUMENTS,
        SHARED,
    ),
    "from one global to another, by pointers": (
        "static double from[4], to[4]; double *source, *sink;"
        " double f(double *x) { from[0] = *x * *x;"
        " for (int i = 0; i < 4; i++) sink[i] = 2 * source[i]; return to[0]; }"
        " int main(void) { source = from, sink = to; REQUEST(f, u, du); }",
        SHARED,
    ),
    "copied from a constant": (
        "OPAQUE void square(double *a, int i) { a[i * i % 4] *= a[0]; }"
        " double f(double *a, double *b, int n) { double c[4]; square(a, n - 3);"
        " memcpy(c, b, 8 * n); return c[n - 4]; }" + TWO_ARGUMENTS,
        SHARED,
    ),
    "global pointer in a sum": (
        "double f(double *a, int n) { double s = 0; for (int i = 0; i < n; i++)"
        " s += __builtin_sin(a[i]) * __builtin_exp(a[i]) * __builtin_cos(kept[i]); return s; }"
        + ONE_ARGUMENT,
        SHARED,
    ),
    "global pointer past what the argument reads": (
        "double f(double *a) { return a[0] * *kept; }"
        " int main(void) { double a[3] = {1, 2, 3}, d[3] = {0}; kept = a + 2; REQUEST(f, a, d);"
        " return d[0] == 9; }",
        SHARED,
    ),
    "global pointer to a named array": (
        "double f(double *a, int n) { static double *alias; double *at = alias; alias = kept;"
        " u[2] = *a * *a; return *kept + (at ? *at : 0); }"
        " int main(void) { double a = 2, d = 0; kept = u + 2; REQUEST(f, &a, &d, 0); }",
        SHARED,
    ),
    "global pointer to another element": (
        "double f(double *a, int n) { return a[0] * a[3] * kept[4]; }" + ONE_ARGUMENT,
        SHARED,
    ),
    "global by name": (
        "double f(double *a, int n) { return a[0] * u[1]; }" + ONE_ARGUMENT,
        "global `u`",
    ),
    "global behind an argument": (
        "double f(double **a) { return **a * u[0]; }"
        " int main(void) { double *a = u, *d = du; REQUEST(f, &a, &d); }",
        "global `u`",
    ),
    "global pointer given to a custom rule": (
        SETTER + "double f(double *a, int n) { if (n > 9) kept = malloc(8); set(kept, *a * *a);"
        " return *kept * *a; }"
        " int main(int n, char **w) { double a = 2, d = 0; kept = malloc(8);"
        " REQUEST(f, &a, &d, n); }",
        "custom rule is given memory",
    ),
    "inactive swap of globals": (
        "static double *now, *next; INACTIVE void flip(void) { double *t = now; now = next;"
        " next = t; } double f(double *a, int n) { double c[2] = {a[0], a[0] * a[1]};"
        " now = c, next = c + 1; flip(); return *now; }" + ONE_ARGUMENT,
        "inactive",
    ),
}

REFUSED = {
    "custom rule fills a work array without a shadow": (
        SETTER + "double f(double *a, int n) { set(kept, *a * *a); return *kept * *a; }",
        "has no shadow, and a custom rule",
    ),
    "inactive rotation of rows": (
        "INACTIVE void turn(double **r, int n) { double *t = r[0]; r[0] = r[n - 1]; r[n - 1] = t; }"
        " double f(double *a, int n) { double **r = malloc(8 * n);"
        " for (int i = 0; i < n; i++) r[i] = a + i; turn(r, n); return *r[0]; }",
        "`turn` is said to be inactive, but may move pointers",
    ),
    "inactive reset of a struct": (
        "struct w { int n; double t[2]; }; INACTIVE void reset(struct w *w) { w->t[1] = 0; }"
        " double f(double *a, int n) { struct w w = {n, {*a, *a * *a}}; reset(&w);"
        " return w.t[0] + w.t[1]; }",
        "`reset` is said to be inactive, but may write over floats",
    ),
    "inactive write behind a member": (
        "struct w { double *u, *log; }; INACTIVE void clear(struct w *w) { w->u[0] = 0; }"
        " double f(double *a, int n) { double c[2] = {*a * *a, *a}, log[2]; struct w w = {c, log};"
        " clear(&w); return c[0] + c[1]; }",
        "`clear` is said to be inactive, but may write over floats",
    ),
    "inactive refill": (
        "INACTIVE void fill(double *c) { c[0] = rand(); }"
        " double f(double *a, int n) { double c[1] = {*a * *a}, y = *c; fill(c); return y + *c; }",
        "`fill` is said to be inactive, but may write over floats",
    ),
}


@pytest.mark.parametrize("request_", ["__enzyme_autodiff", "__enzyme_fwddiff"])
@pytest.mark.parametrize("name", STOPPED)
def test_stopped(gradalog, name, request_):
    text, cause = STOPPED[name]
    source = write("case.c", PRELUDE + text)
    gradalog("cc", "-O2", f"-DREQUEST={request_}", source, "-o", "case").succeeded()
    outcome = run("./case")
    assert outcome.status == -signal.SIGABRT
    assert outcome.err.startswith("gradalog: ") and cause in outcome.err


@pytest.mark.parametrize("name", REFUSED)
def test_refused(gradalog, name):
    text, cause = REFUSED[name]
    source = write("case.c", PRELUDE + text + ONE_ARGUMENT)
    gradalog("cc", "-O2", "-DREQUEST=__enzyme_autodiff", source, "-o", "case").refused(cause)


def test_refusals_name_functions_as_the_source_does(gradalog):
    source = write(
        "case.cpp",
        """
        namespace grid {
        __attribute__((annotate("enzyme_inactive"))) void reset(double *c) { c[0] = 0; }
        double absent(double);
        }
        double f(double x) {
          double c[2] = {x * x, x};
          grid::reset(c);
          return c[0] + c[1];
        }
        double g(double x) { return grid::absent(x); }
        """,
    )
    emit = "emit", source, "-o", "case.ll", "--function"
    gradalog(*emit, "f").refused(r"`grid::reset\(double\*\)` is said to be inactive")
    gradalog(*emit, "g").refused(r'partial\("grid::absent\(double\)"')
    rules = write("own.dl", 'partial("grid::absent(double)", 0, "1").')
    gradalog(*emit, "g", "--rules", rules).succeeded()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_write_to_an_element_that_only_a_global_reaches_stops(gradalog, level):
    text = """double *watched, __enzyme_autodiff(void *, ...);
        static void f(double *x) { watched[2] = 0.4, x[0] *= x[1]; }
        int main(int count, char **words) {
            double x[3] = {2, 3, 4}, dx[3] = {1, 0, 1}, other[3];
            watched = count > 1 ? x : other;
            __enzyme_autodiff((void *)f, x, dx);
            return dx[0] != 3 || dx[1] != 2 || dx[2] != 1; }"""
    gradalog("cc", level, write("case.c", text), "-o", "case").succeeded()
    run("./case").succeeded()
    assert "is also used at" in run("./case", "overlapping").err


def test_a_tally_that_no_result_uses_does_not_stop(gradalog):
    text = """double tally, __enzyme_autodiff(void *, ...);
        extern int enzyme_const;
        static double f(double *x, double *c, double *sum) {
            tally += *x, *sum += *x;
            return *x * *c; }
        __attribute__((noinline)) void ask(double *x, double *dx, double *c, double *sum) {
            __enzyme_autodiff((void *)f, x, dx, enzyme_const, c, enzyme_const, sum); }
        int main(void) {
            double x = 2, dx = 0, c = 3, sum = 1;
            ask(&x, &dx, &c, &sum);
            return dx != 3 || tally != 2 || sum != 3; }"""
    gradalog("cc", "-O2", write("case.c", text), "-o", "case").succeeded()
    run("./case").succeeded()
