"""Derivatives that would pass unseen: through libraries, text, files and caches."""

import shutil

import pytest
from running import plain_cc, printed_numbers, run, write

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
    "second_token": (
        'double f(double x) { char a[40]; sprintf(a, "a %g", x); strtok(a, " ");'
        ' return x * atof(strtok(0, " ")); }',
        "text or bytes",
    ),
    "after_a_number": (
        'double f(double x) { char a[40], *end; sprintf(a, "1 %g", x); strtol(a, &end, 10);'
        " return x * strtod(end, 0); }",
        "text or bytes",
    ),
    "duplicated_text": (
        'double f(double x) { char a[40]; sprintf(a, "%g", x); return x * atof(strndup(a, 40)); }',
        "text or bytes",
    ),
    "through_the_environment": (
        'double f(double x) { char a[40]; sprintf(a, "%g", x); setenv("X", a, 1);'
        ' return x * atof(getenv("X")); }',
        "text or bytes",
    ),
    **{
        f"lanes_of_{lane}": (
            f"typedef {lane} Lanes __attribute__((vector_size(16))); Lanes key;"
            " typedef double Pair __attribute__((vector_size(16)));"
            " double f(double x) { return x * ((Pair)((Lanes)(Pair){x, x} + key))[0]; }",
            "through an integer",
        )
        for lane in ("char", "short", "int")
    },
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
    "two_streams_of_the_caller.cpp": (
        "std::ostream *out; std::istream *in;"
        " double f(double x) { *out << x; double y; *in >> y; return x * y; }",
        "text or bytes",
    ),
    "on_a_command_line": (
        'double f(double x) { char a[40]; sprintf(a, "echo %g", x); double y;'
        ' fscanf(popen(a, "r"), "%lf", &y); return x * y; }',
        "text or bytes",
    ),
    "filed_by_unknown_code": (
        "void solve(double); double f(double x) { double y; solve(x);"
        ' fscanf(fopen("result", "r"), "%lf", &y); return x * y; }',
        "text or bytes",
    ),
    "counting_cache": (
        "int misses; double f(double x) { static double key, last;"
        " if (x != key) misses++, key = x, last = exp(x); return last; }",
        "cache",
    ),
    "result_that_decays": (
        "double key, last; int n = 3;"
        " __attribute__((noinline)) void set(double x) { if (x != key) key = x, last = x * x; }"
        " double f(double x) { double sum = 0;"
        " for (int i = 0; i < n; i++) set(x), sum += last, last /= 2; return sum; }",
        "cache",
    ),
    "result_that_is_used_up": (
        "double key, last;"
        " __attribute__((noinline)) void set(double x) { if (x != key) key = x, last = x * x; }"
        " double f(double x) { set(x); double y = last; last = 0; set(x); return y + last; }",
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
    "cache_by_hash": (
        "double f(double x) { static unsigned long key; static double last; unsigned long h;"
        " memcpy(&h, &x, 8); h = (h ^ h >> 29) * 0x9E3779B97F4A7C15;"
        " if (h != key) key = h, last = exp(x); return last; }",
        "cache",
    ),
    "cache_by_hash_of_bytes": (
        "double f(double x) { static unsigned key; static double last; unsigned h = 5381;"
        " for (int i = 0; i < 8; i++) h = 33 * h + ((unsigned char *)&x)[i];"
        " if (h != key) key = h, last = exp(x); return last; }",
        "cache",
    ),
    "slot_by_hash": (
        "double f(double x) { static char used[1021]; static double last[1021]; unsigned long h;"
        " memcpy(&h, &x, 8); h %= 1021; if (!used[h]) used[h] = 1, last[h] = exp(x);"
        " return last[h]; }",
        "cache",
    ),
    "cache_by_flag": (
        "static double key, last; static int stale;"
        " __attribute__((noinline)) static void set(double x) { stale = x != key; key = x; }"
        " double f(double x) { set(x); if (stale) last = exp(x); return last; }",
        "cache",
    ),
    "warm_start": (
        "double f(double x) { static double y = 1;"
        " while (fabs(y * y - x) > 1e-12) y = (y + x / y) / 2; return y; }",
        "iteration starts",
    ),
    "warm_start_unrolled": (
        "double f(double x) { static double y = 1; for (int i = 0; i < 6; i++) {"
        " double r = y * y - x; if (fabs(r) < 1e-12) break; y -= r / (2 * y); } return y; }",
        "iteration starts",
    ),
    "warm_start_of_an_array": (
        "double u[50]; int n = 50; double f(double x) { static int ready;"
        " if (!ready) { ready = 1; for (int i = 0; i < n; i++) u[i] = 1; } u[0] = x;"
        " for (double sum = 1; sqrt(sum) > 1e-12;) { sum = 0; for (int i = 1; i < n - 1; i++) {"
        " double d = (u[i - 1] + u[i + 1]) / 2 - u[i]; u[i] += d, sum += d * d; } } return u[9]; }",
        "iteration starts",
    ),
    "warm_start_in_two_triangles": (
        "double u[50]; int n = 50; double f(double x) { double worst; do {"
        " for (int i = 0; i < n; i++) { double r = x; for (int j = 0; j < i; j++) r -= u[j];"
        " for (int j = i + 1; j < n; j++) r -= u[j]; u[i] = r / 100; }"
        " worst = fabs(149 * u[0] - x); } while (worst > 1e-12); return u[9]; }",
        "iteration starts",
    ),
    "warm_start_from_a_copy": (
        "double saved[50]; int n = 50; double f(double x) { double u[50], worst;"
        " memcpy(u, saved, sizeof u); do { worst = 0; for (int i = 0; i < n; i++) {"
        " double d = cos(u[i]) * x / 4 - u[i]; u[i] += d, worst = fmax(worst, fabs(d)); }"
        " } while (worst > 1e-12); memcpy(saved, u, sizeof u); return u[9]; }",
        "iteration starts",
    ),
    "warm_start_with_blas": (
        "double u[50], a[2500], cblas_dnrm2(int, double *, int); void cblas_dgemv(int, int, int,"
        " int, double, double *, int, double *, int, double, double *, int); int n = 50;"
        " double f(double x) { for (double r[50];;) { for (int i = 0; i < n; i++) r[i] = x;"
        " cblas_dgemv(101, 111, n, n, -1, a, n, u, 1, 1, r, 1);"
        " if (cblas_dnrm2(n, r, 1) < 1e-12) return u[9];"
        " for (int i = 0; i < n; i++) u[i] += r[i]; } }",
        "iteration starts",
    ),
    "cache_by_a_norm": (
        "double key[50], last, cblas_dnrm2(int, double *, int); int n = 50; double f(double x) {"
        " double d[50]; for (int i = 0; i < n; i++) d[i] = x - key[i];"
        " if (cblas_dnrm2(n, d, 1) > 1e-12) {"
        " last = exp(x); for (int i = 0; i < n; i++) key[i] = x; } return last; }",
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
    "table_opened_after_logging": (
        "FILE *log_; __attribute__((constructor)) static void start(void) { log_ = tmpfile(); }"
        ' double f(double x) { fprintf(log_, "%g", x), fflush(log_); double a, b;'
        ' fscanf(fopen("in", "r"), "%lf %lf", &a, &b); return (a + b) * x; }'
    ),
    "logged.cpp": (
        'double f(double x) { std::ostringstream s; double k = std::stod("3"); s << x;'
        " return s.str().empty() ? 0 : k * x; }"
    ),
}


# Each has the slope 3 at 2, also after a plain call.
STATEFUL = {
    "plain_flag": (
        "double f(double x) { static int ready; static double first;"
        " if (!ready) ready = 1, first = exp(x); return first + 3 * x; }"
    ),
    "flag_beside_the_key": (
        "static double key, last; static int stale;"
        " __attribute__((noinline)) static void set(double x) { if (x != key) key = x, stale = 1; }"
        " double f(double x) { set(x); if (stale) last = key * key - key, stale = 0; return last; }"
    ),
    "hashed_slot_with_its_key": (
        "double f(double x) { static struct { double key, last; } all[61]; unsigned long h;"
        " memcpy(&h, &x, 8); h %= 61;"
        " if (all[h].key != x) all[h].key = x, all[h].last = x * x - x; return all[h].last; }"
    ),
    "cache_asked_twice": (
        "static double key, last; __attribute__((noinline))"
        " static double g(double x) { if (x != key) key = x, last = x * x; return last; }"
        " double f(double x) { return g(x) - g(x / 2); }"
    ),
    "missing_data": (
        "double missing = 2, fill = 1;"
        " double f(double x) { return 3 * x * (x == missing ? fill : x); }"
    ),
    "callee_without_arguments": (
        "static double kept; __attribute__((noinline)) static double g(void) { return 3 * kept; }"
        " double f(double x) { kept = x; return g(); }"
    ),
    "running_series": (
        "double f(double x) { static double sum; double term = 1.5 * x;"
        " do sum += term, term /= 2; while (fabs(term) > 1e-17 * fabs(sum)); return sum; }"
    ),
    "cold_start_on_a_running_sum": (
        "double f(double x) { static double sum; double y = 1; sum += x;"
        " while (fabs(y * y - sum) > 1e-14) y = (y + sum / y) / 2; return 12 * y; }"
    ),
    "cold_start_in_scratch": (
        "double u[50]; int n = 50; double f(double x) { for (int i = 0; i < n; i++) u[i] = 1;"
        " for (double worst = 1; worst > 1e-15;) { worst = 0; for (int i = 0; i < n; i++) {"
        " double d = (2 * x / u[i] - u[i]) / 2; u[i] += d, worst = fmax(worst, fabs(d)); } }"
        " return 6 * u[9]; }"
    ),
    "triangular_solve_in_scratch": (
        "double d[50]; int n = 50; double f(double x) { double u[50], worst;"
        " for (int i = 0; i < n; i++) u[i] = 1;"
        " do { worst = 0; for (int i = 0; i < n; i++) { double r = 2 * x - u[i] * u[i];"
        " for (int j = 0; j < i; j++) r -= d[j] / 1000; d[i] = r / (2 * u[i]); }"
        " for (int i = 0; i < n; i++) u[i] += d[i], worst = fmax(worst, fabs(2 * x - u[i] * u[i]));"
        " } while (worst > 1e-14); return 6 * u[9]; }"
    ),
    "level_below_a_threshold": (
        "double level = 9; double f(double x) { do level = hypot(level / 1e30, 3 * x);"
        " while (level > 7); return level; }"
    ),
    "steps_up_to_a_time": (
        "double f(double x) { static double u = 1;"
        " for (double t = 0; t < 1; t += 0.1 / (1 + fabs(u - 5))) u = 3 * x + u / 1e30; return u; }"
    ),
    "table_between_its_knots": (
        "double xs[] = {0, 1, 3}, ys[] = {0, 1, 7}; int n = 3; double f(double x) {"
        " for (int i = 0; i < n; i++) { if (x == xs[i]) return ys[i]; if (x < xs[i]) return i ?"
        " ys[i] + (x - xs[i]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1]) : ys[0]; } return 0; }"
    ),
}

# Only `fill` stores a result.
FILLED_OUTSIDE = {
    "returned": "double f(double x) { return x == key[0] ? last[0] : exp(x); }",
    "selected": "double f(double x) { double y = *last; if (x != *key) y = x * x; return 2 * y; }",
    "searched": (
        "double f(double x) { for (int i = 0; i < n; i++) if (key[i] == x) return last[i];"
        " return exp(x); }"
    ),
    "copied": (
        "__attribute__((noinline)) void g(double *x, double *y) {"
        " if (!memcmp(x, key, 8 * n)) memcpy(y, last, 8 * n); else *y = exp(*x); }"
        " double f(double x) { double y; g(&x, &y); return y; }"
    ),
}

ENTRIES = ["__enzyme_autodiff((void *)f, X)", "__enzyme_fwddiff((void *)f, X, 1.0)"]
DECLARED = "double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);\n"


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


@pytest.mark.parametrize("name", STATEFUL)
def test_state_that_loses_no_derivative(gradalog, name):
    text = C + STATEFUL[name] + MAIN.replace("{ printf", "{ f(2); printf")
    gradalog("cc", "-O2", write("case.c", text), "-o", "case").succeeded()
    assert printed_numbers("./case") == pytest.approx([3])


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("name", FILLED_OUTSIDE)
def test_a_hit_in_a_cache_that_other_code_fills_stops(gradalog, name, entry):
    text = f"""double key[4], last[4]; int n;
        void fill(double x) {{ key[n] = x, last[n++] = exp(x); }}
        {FILLED_OUTSIDE[name]}
        int main(int count, char **words) {{ double X = atof(words[1]); fill(2);
            return !({entry} > 1); }}"""
    gradalog("cc", "-O2", write("case.c", C + DECLARED + text), "-o", "case").succeeded()
    run("./case", 3).succeeded()
    hit = run("./case", 2)
    assert hit.status and "case.c:" in hit.err and "equals a stored key" in hit.err


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("log", ["fprintf(out,", "fprintf(stdout,", "printf("])
def test_two_streams_of_the_caller_stop_if_they_are_one_file(gradalog, log, entry):
    text = f"""FILE *out, *in;
        double f(double x) {{ double k = 0; {log} "%g\\n", x); fflush(stdout);
            fscanf(in, "%lf", &k); return k * x; }}
        int main(int count, char **words) {{ double X = 2;
            out = freopen("log", "w", stdout), in = fopen(words[1], "r");
            return {entry} != 3; }}"""
    write("constants", "3")
    gradalog("cc", "-O2", write("case.c", C + DECLARED + text), "-o", "case").succeeded()
    run("./case", "constants").succeeded()
    same = run("./case", "log")
    assert same.status and "case.c:" in same.err and "through another stream" in same.err


@pytest.mark.parametrize("entry", ENTRIES)
def test_text_that_another_process_hands_back_stops(gradalog, entry):
    text = f"""FILE *out, *in;
        double f(double x) {{ double k = 0; fprintf(out, "%g\\n", x); fflush(out);
            fscanf(in, "%lf", &k); return k * x; }}
        int main(void) {{ double X = 2; system("mkfifo there");
            in = popen("cat there", "r"), out = fopen("there", "w"); return {entry} != 4; }}"""
    gradalog("cc", "-O2", write("case.c", C + DECLARED + text), "-o", "case").succeeded()
    assert "through another stream" in run("./case").err


def test_a_file_that_another_process_fills_at_once_stops(gradalog):
    text = """#include <unistd.h>
        FILE *out, *in;
        double f(double x) { double k = 0; fprintf(out, "%g\\n", x); fflush(out);
            while (access("done", F_OK)); fscanf(in, "%lf", &k); return k * x; }
        int main(int count, char **words) { int ends[2]; char text[9]; pipe(ends), unlink("done");
            FILE *answer = fopen("answer", "w");
            fputs(count > 1 ? "" : "3", answer), fflush(answer);
            if (!fork()) { int size = read(ends[0], text, 9);
                if (count > 1) write(fileno(answer), text, size);
                return !fopen("done", "w"); }
            out = fdopen(ends[1], "w"), in = fopen("answer", "r");
            return __enzyme_autodiff((void *)f, 2.0) != 3; }"""
    gradalog("cc", "-O2", "-w", write("case.c", C + DECLARED + text), "-o", "case").succeeded()
    for _ in range(10):
        run("./case").succeeded()
        assert "through another stream" in run("./case", "answers").err


@pytest.mark.skipif(not shutil.which("flang-22"), reason="flang is not installed")
def test_two_units_stop_if_they_are_one_file(gradalog):
    text = """subroutine start(same) bind(c)
          integer, value :: same
          open (10, file='log')
          open (11, file=merge('./log', 'table', same /= 0))
        end subroutine
        function f(x) bind(c)
          real(8), value :: x
          real(8) :: f, y
          write (10, *) x
          flush (10)
          read (11, *) y
          f = x*y
        end function"""
    main = """void start(int); double f(double);
        int main(int count, char **words) { start(count > 1);
            printf("%g\\n", __enzyme_autodiff((void *)f, 2.0)); }"""
    write("table", "3\n")
    inputs = write("f.f90", text), write("main.c", C + DECLARED + main)
    gradalog("cc", *inputs, "-o", "case").succeeded()
    assert printed_numbers("./case") == [3]
    same = run("./case", "same")
    assert same.status and "f.f90:11" in same.err and "through another stream" in same.err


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
