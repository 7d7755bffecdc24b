"""Derivatives that would pass unseen: through libraries, text, files and caches."""

import shutil

import pytest
from running import plain_cc, printed_numbers, write

C = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
CXX = "".join(
    f"#include <{name}>\n"
    for name in ("cmath", "cstdio", "fstream", "map", "sstream", "string", "unordered_map")
)
MAIN = """
double __enzyme_autodiff(void *, ...);
int main(void) { printf("%.17g\\n", __enzyme_autodiff((void *)f, 2.0)); }
"""

REFUSED = {
    "parsed": (
        'double f(double x) { char a[40], b[40]; sprintf(a, "%g", x); strcpy(b, a); double y;'
        ' sscanf(b, "%lf", &y); return x * y; }',
        "text or bytes",
    ),
    "parsed_by_hand": (
        'double f(double x) { char a[40]; sprintf(a, "%.9f", x); double y = 0;'
        " for (char *c = a; *c; c++) if (*c != '.') y = 10 * y + (*c - '0'); return x * y; }",
        "text or bytes",
    ),
    "binary_file": (
        "double f(double x) { FILE *s = tmpfile(); double y = x * x, z; fwrite(&y, 8, 1, s);"
        " rewind(s); fread(&z, 8, 1, s); return x * z; }",
        "text or bytes",
    ),
    "named_file": (
        'double f(double x) { FILE *s = fopen("a", "w"); fprintf(s, "%g", x); fclose(s);'
        ' s = fopen("a", "r"); char line[40]; fgets(line, 40, s); return x * atof(line); }',
        "text or bytes",
    ),
    "string.cpp": ("double f(double x) { return x * std::stod(std::to_string(x)); }", "text or"),
    "stream.cpp": (
        "double f(double x) { std::stringstream s; s << x; double y; s >> y; return x * y; }",
        "text or bytes",
    ),
    "file_stream.cpp": (
        'double f(double x) { std::ofstream("a") << x; double y; std::ifstream("a") >> y;'
        " return x * y; }",
        "text or bytes",
    ),
    "counting_cache": (
        "int misses; double f(double x) { static double key, last;"
        " if (x != key) misses++, key = x, last = exp(x); return last; }",
        "cache",
    ),
    "near_cache": (
        "double f(double x) { static double key, last;"
        " if (fabs(x - key) > 1e-14) key = x, last = exp(x); return last; }",
        "cache",
    ),
    "cache_by_distance": (
        "double f(double x) { static double key, last; double d = x / key - 1;"
        " if (d * d > 0) key = x, last = exp(x); return last; }",
        "cache",
    ),
    "cache_with_computed_key": (
        "double f(double x) { static double key, last;"
        " if (log(x) != key) last = exp(x), key = log(x); return last; }",
        "cache",
    ),
    "converted_by_unknown_code": (
        "double f(double x) { char a[40]; gcvt(x, 17, a); return x * atof(a); }",
        "text or bytes",
    ),
    "allocated_text": (
        "int asprintf(char **, const char *, ...);"
        ' double f(double x) { char *a; asprintf(&a, "%g", x); return x * atof(a); }',
        "text or bytes",
    ),
    "file_under_another_name": (
        'double f(double x) { FILE *s = fopen("a", "w"); fwrite(&x, 8, 1, s); fclose(s);'
        ' double y; fread(&y, 8, 1, fopen("./a", "r")); return x * y; }',
        "text or bytes",
    ),
    "input_over_a_work_array": (
        "double *work; double f(double x) { *work = x; double y = *work * x;"
        " fread(work, 8, 1, stdin); return y * *work; }",
        "write over floats",
    ),
    "table_cache": (
        "double f(double x) { static double keys[64], last[64]; static int n;"
        " for (int i = 0; i < n; i++) if (keys[i] == x) return last[i];"
        " keys[n] = x; return last[n++] = exp(x); }",
        "cache",
    ),
    "map.cpp": (
        "double f(double x) { static std::map<double, double> seen; auto at = seen.find(x);"
        " if (at != seen.end()) return at->second; return seen[x] = std::exp(x); }",
        "cache",
    ),
    "hash_map.cpp": (
        "double f(double x) { static std::unordered_map<double, double> seen;"
        " if (!seen.count(x)) seen[x] = std::exp(x); return seen[x]; }",
        "cache",
    ),
    "library_buffer": (
        "void solve(double); double *results(void);"
        " double f(double x) { solve(x); return x + results()[0]; }",
        "`solve`",
    ),
    "buffer_from_before": (
        "void solve(double); double *kept; double f(double x) { solve(x); return x + *kept; }",
        "`solve`",
    ),
    "pointer_into_argument": (
        "__attribute__((pure)) double *largest(double *);"
        " double f(double x) { double a[2] = {x, x * x}; return x + *largest(a); }",
        "`largest`",
    ),
    "written_through_result": (
        "__attribute__((pure)) double *first(double *);"
        " double f(double x) { double a[2] = {0}; *first(a) = x; return x + a[0]; }",
        "`first`",
    ),
    "constant_address": (
        "double f(double x) { return x + ((double (*)(double))0x7f0000001000)(x); }",
        "pointer to a function",
    ),
}

RIGHT = {
    "printed_after_parsing": (
        'double f(double x) { char a[40] = "3"; double y = x * atof(a); sprintf(a, "%g", y);'
        " fputs(a, stderr); return y; }"
    ),
    "two_files": (
        'double f(double x) { FILE *log = fopen("log", "w"), *in = fopen("in", "r"); double y = 0;'
        ' for (double k; fscanf(in, "%lf", &k) == 1;) y += k * x, fprintf(log, "%g", y);'
        " return y; }"
    ),
    "global_log": (
        "FILE *log_; __attribute__((constructor)) static void start(void) { log_ = tmpfile(); }"
        ' double f(double x) { FILE *in = fopen("in", "r"); double y = 0;'
        ' for (double k; fscanf(in, "%lf", &k) == 1;) y += k * x, fprintf(log_, "%g", y),'
        " fflush(log_); return y; }"
    ),
    "logged.cpp": (
        'double f(double x) { std::ostringstream s; double k = std::stod("3"); s << x;'
        " return s.str().empty() ? 0 : k * x; }"
    ),
}


def source(name, text):
    is_cxx = name.endswith(".cpp")
    return write(name if is_cxx else f"{name}.c", (CXX if is_cxx else C) + text + MAIN)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_its_place(gradalog, name):
    text, cause = REFUSED[name]
    gradalog("cc", "-O2", source(name, text), "-o", "case").refused(rf"{name}[.c]*:\d+", cause)


@pytest.mark.parametrize("name", RIGHT)
def test_text_that_does_not_come_back(gradalog, name):
    write("in", "1 2")
    gradalog("cc", "-O2", source(name, RIGHT[name]), "-o", "case").succeeded()
    assert printed_numbers("./case") == [3]


def test_a_library_that_was_given_the_argument_before(gradalog):
    write(
        "library.c", "static double *p; void use(double *x) { p = x; } double get() { return *p; }"
    )
    plain_cc("-c", "library.c")
    text = """void use(double *); double get(void), __enzyme_autodiff(void *, ...);
        static double f(double *x) { return *x * get(); }
        static void slope(double *x, double *dx) { __enzyme_autodiff((void *)f, x, dx); }
        int main(void) { double x = 2, dx = 0, other = 3; use(&USED);
            slope(&x, &dx); return dx != 3; }"""
    command = ["cc", write("main.c", text), "library.o", "-o", "case"]
    gradalog(*command, "-DUSED=x").refused("`get`")
    kept = """void use(double *); double get(void), __enzyme_autodiff(void *, ...);
        static double cell; static double f(double x) { cell = x; return x * get(); }
        int main(void) { use(&cell); return __enzyme_autodiff((void *)f, 2.0) != 4; }"""
    gradalog("cc", write("kept.c", kept), "library.o", "-o", "case").refused("`get`")
    member = """void use(double *); double get(void), __enzyme_autodiff(void *, ...);
        struct s { int n; double *x; }; static double f(struct s *s) { return *s->x * get(); }
        int main(void) { double x = 2, dx = 0; struct s s = {1, &x}, ds = {1, &dx}; use(&x);
            __enzyme_autodiff((void *)f, &s, &ds); }"""
    gradalog("cc", write("member.c", member), "library.o", "-o", "case").refused("`get`")
    gradalog(*command, "-DUSED=other").succeeded()
    assert printed_numbers("./case") == []


@pytest.mark.skipif(not shutil.which("flang-22"), reason="flang is not installed")
def test_fortran_internal_file(gradalog):
    text = """function f(x) bind(c)
          real(8), value :: x
          real(8) :: f, y
          character(len=40) :: line
          write (line, *) x
          read (line, *) y
          f = x*y
        end function"""
    inputs = write("f.f90", text), write("main.c", C + "double f(double);" + MAIN)
    gradalog("cc", *inputs, "-o", "case").refused(r"f\.f90:6", "text or bytes")
