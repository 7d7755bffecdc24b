"""Derivatives through threads that the function starts and joins, against finite differences."""

import signal
from pathlib import Path

import pytest
from running import run, write

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"
BUILDS = [("posix.c", "split"), ("lambdas.cpp", "reverse"), ("pair.c", "forward_over_reverse")]


@pytest.mark.parametrize(("name", "mode"), BUILDS)
def test_kernel(gradalog, name, mode):
    words = "-O2", "-pthread", HERE / name, DRIVER, f"-DMODE_{mode}", "-o", "case"
    assert not gradalog("cc", *words).succeeded().err
    run("./case").succeeded()


def test_a_thread_that_is_never_joined_is_refused(gradalog):
    text = """#include <pthread.h>
    static void *square(void *y) { *(double *)y *= *(double *)y; return 0; }
    void kernel(const double *x, double *y) {
        pthread_t thread;
        y[0] = x[0], pthread_create(&thread, 0, square, y), pthread_detach(thread);
    }"""
    words = "-O2", "-pthread", write("case.c", text), DRIVER, "-DMODE_forward"
    gradalog("cc", *words).refused(r"case\.c:5: in `kernel`: .* no join is seen to follow")


def test_threads_run_beside_their_creator_and_misuse_stops(gradalog):
    text = """#include <pthread.h>
    #include <stdio.h>
    double __enzyme_autodiff(void *, ...);
    static int fault, was_beside;
    static pthread_t creator;
    __attribute__((enzyme_inactive)) static void join(pthread_t t) { pthread_join(t, 0); }
    static void leave(void) { pthread_exit(0); }
    static void *scale(void *y) {
        if (fault == 'e') leave();
        was_beside = !pthread_equal(pthread_self(), creator), *(double *)y *= 1.001;
        return 0;
    }
    static double grow(double y) {
        for (int step = 0; step < 1100; step++) {  /* more threads than a team has room for */
            pthread_t thread;
            if (pthread_create(&thread, 0, scale, &y) || fault == 'l') return y;
            if (fault == 'j' && step == 9) join(thread);
            else pthread_join(thread, 0);
        }
        return y;
    }
    int main(int count, char **words) {
        fault = *words[1], creator = pthread_self();
        double slope = __enzyme_autodiff(grow, 1.0);
        printf("%.9f %d", slope, was_beside);
    }"""
    gradalog("cc", "-O2", "-pthread", write("case.c", text), "-o", "case").succeeded()
    assert run("./case", "-").succeeded().out == f"{1.001**1100:.9f} 1"
    stops = {"l": "a thread outlives", "j": "a thread outlives", "e": "below its start routine"}
    for fault, message in stops.items():
        outcome = run("./case", fault)
        assert outcome.status == -signal.SIGABRT
        assert message in outcome.err


def test_async_is_refused_by_name(gradalog):
    text = """namespace std { template <class F> double async(F task) { return task(); } }
    extern "C" void kernel(const double *x, double *y) { *y = std::async([&] { return *x; }); }"""
    words = "-O2", write("case.cpp", text), DRIVER, "-DMODE_forward"
    gradalog("cc", *words).refused(r"case\.cpp:2: `std::async` is not supported")
