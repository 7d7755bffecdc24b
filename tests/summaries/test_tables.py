"""A user's rows in the relations of the built-in tables, for a libc under other names."""

import pytest
from running import plain_cc, printed_gradient, write

DECLARED = """\
namespace my {
void *allocate(unsigned long), *zeros(unsigned long, unsigned long), release(void *);
void *copy(void *, const void *, unsigned long), *fill(void *, int, unsigned long);
void *grow(void *, unsigned long, unsigned long);
double exp(double), cube(double), floor(double);
int say(const char *, double), digits(char *, int);
}
"""
LIBRARY = """\
#include <math.h>
#include <stdlib.h>
#include <string.h>
void *my::allocate(unsigned long n) { return malloc(n); }
void *my::zeros(unsigned long n, unsigned long size) { return calloc(n, size); }
void my::release(void *block) { free(block); }
void *my::copy(void *to, const void *from, unsigned long n) { return memcpy(to, from, n); }
void *my::fill(void *to, int byte, unsigned long n) { return memset(to, byte, n); }
void *my::grow(void *old, unsigned long, unsigned long n) { return realloc(old, n); }
double my::exp(double x) { return ::exp(x); }
double my::cube(double x) { return x * x * x; }
double my::floor(double x) { return ::floor(x); }
int my::say(const char *, double) { return 0; }
int my::digits(char *text, int n) { return *text = '0' + n; }
"""
PROGRAM = """\
void stop_if(bool, const char *) __asm__("gradalog.stop_if");
void *grow_by_moving(void *old, unsigned long held, unsigned long wanted) {
  stop_if(wanted < held, "it cannot shrink\\n");
  void *block = my::copy(my::allocate(wanted), old, held);
  my::release(old);
  return block;
}
extern "C" double f(const double *x) {
  double *a = (double *)my::allocate(24), *b = (double *)my::zeros(2, 8);
  a = (double *)my::grow(my::copy(a, x, 24), 24, 32);
  a[3] = my::exp(a[0]) + my::cube(a[1]) + my::floor(a[2]);
  b[0] += a[3], b[1] += a[2];
  my::fill(b + 1, 0, 8);
  char text[2];
  my::say("sum", b[0]), my::digits(text, 3);
  double sum = b[0] + b[1] + (text[0] - '3');
  my::release(a), my::release(b);
  return sum;
}
"""
RULES = """\
library_allocator("my::allocate", 0). library_deallocator("my::release", 0).
library_allocator("my::zeros", 0). library_allocator("my::zeros", 1).
zeroing_allocator("my::zeros"). copies_bytes("my::copy", "apart"). fills_bytes("my::fill").
substitute("my::grow", "grow_by_moving").
also_named("exp", "my::exp"). also_named("floor", "my::floor").
also_named("cube", "my::cube"). library_partial("cube", 0, "3 * x0 * x0").
stem_pattern("<my output>", "_ZN2my3say*"). inactive_reader("<my output>").
inactive_writer("my::dig*", 0).

// These are the file's own.
.decl stateless(Name: symbol, Reason: symbol)
stateless("my::say", "it prints nothing").
.decl has_effects(Count: number)
has_effects(3).
"""
POINT = "--function", "f", "--at", "x=0,2,1.5"


def test_a_copy_of_the_tables(gradalog):
    plain_cc("-c", "-fPIC", write("my.cpp", DECLARED + LIBRARY), "-o", "my.o")
    write("f.cpp", DECLARED + PROGRAM)
    write("own.dl", RULES)
    found = printed_gradient(gradalog("grad", "f.cpp", "my.o", "--rules", "own.dl", *POINT))
    assert found == pytest.approx({"x[0]": 1, "x[1]": 12, "x[2]": 0})


def test_faulty_rows_are_refused(gradalog):
    write("f.c", "double *g(long); double f(double *x) { return *g(8) = *x; }")
    malformed = {
        'copies_bytes("h", "far").': "`far` is unknown",
        'library_partial("h", 0, "3 x0").': "stops making sense",
        'also_named("epx", "h").': "no row gives a derivative of `epx`",
    }
    for rows in malformed, {'library_allocator("g", 1).': "takes 1 argument"}:
        write("own.dl", "\n".join(rows))
        patterns = (rf"own\.dl:{n}: .*{text}" for n, text in enumerate(rows.values(), 1))
        gradalog("grad", "f.c", "--rules", "own.dl", *POINT).refused(*patterns)
