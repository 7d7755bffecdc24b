"""What is wrong raises an exception that names the cause, and never ends the interpreter."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numba import njit

import gradalog as g

X = np.array([0.5, -1.0, 2.0])
READ_ONLY = np.broadcast_to(1.0, 3)
WHOLE = np.arange(4.0)

CALLS = {
    "`x` has the dtype float32": lambda lib: lib.energy(np.float32(X), 1, 3),
    "`x` has the dtype complex128": lambda lib: g.grad(lib.energy)(X + 0j, 1, 3),
    "`x` is a list that is no plain": lambda lib: lib.energy([[1], [1, 2]], 1, 3),
    "`x` is a MaskedArray": lambda lib: lib.energy(np.ma.masked_less(X, 0), 1, 3),
    "`x` must be a NumPy array or a list, and is a float": lambda lib: lib.energy(1.0, 1, 1),
    "`x` must be .* and is None": lambda lib: lib.energy(None, 1, 1),
    "`x` must be .* and is a str": lambda lib: lib.energy("123", 1, 1),
    "`a` must be a number": lambda lib: g.grad(lib.energy)(X, X, 3),
    "`n` is a float": lambda lib: lib.energy(X, 1, 3.0),
    "`index` has the dtype float64": lambda lib: lib.gather(X, X, 1, False),
    "`n` is missing": lambda lib: g.grad(lib.energy)(X, 1),
    "takes 3 arguments, not 4": lambda lib: lib.energy(X, 1, 3, 4),
    "`m` is no parameter": lambda lib: lib.energy(X, 1, m=3),
    "`x` is given twice": lambda lib: lib.energy(X, 1, 3, x=X),
    "`n` of energy holds no floats": lambda lib: g.grad(lib.energy, wrt="n"),
    "`index` of gather holds no floats": lambda lib: g.jacobian(lib.gather, wrt=1),
    "`n` of energy holds no": lambda lib: g.jvp(lib.energy, (X, 1, 3), (X, 1, 1)),
    "write to `x`, so it must be a NumPy": lambda lib: lib.square_in_place([1.0], 1),
    "write to `x`, so it must be a NumPy array of": lambda lib: lib.square_in_place(
        np.arange(2), 1
    ),
    "`a` must be an array with 2": lambda lib: lib.trace(1, np.ones((1, 1, 1))),
    "`s` is a struct": lambda lib: lib.spring_energy({"damping": 1}, 1),
    "its parameter `anything`": lambda lib: lib.greet,
    "gradient is of a single float": lambda lib: g.grad(lib.waves)(X, X, X + 0, 3),
    "gives no floats": lambda lib: g.jacobian(lib.is_small)(1),
    "`<lambda>` is not compiled": lambda lib: g.grad(lambda x: x),
    "tangent must be an array": lambda lib: g.jvp(lib.energy, (X, 1, 3), 1.0, wrt="x"),
    "one for each parameter": lambda lib: g.jvp(lib.energy, (X, 1, 3), (X,)),
    "must come in a tuple": lambda lib: g.jvp(lib.energy, X, X),
}
VALUES = {
    "did you mean `limit`": lambda lib: g.grad(lib.halvings, wrt="limits"),
    "no parameter at position 3": lambda lib: g.grad(lib.energy, wrt=3),
    "each once": lambda lib: g.grad(lib.energy, wrt=("x", 0)),
    "`x` is read-only": lambda lib: lib.square_in_place(READ_ONLY, 3),
    "`n` is 4294967299, which does not fit int32": lambda lib: lib.energy(X, 1, 2**32 + 3),
    "`n` is -1, which does not fit uint64": lambda lib: lib.dot(X, X, -1),
    "`index` has values that do not fit": lambda lib: lib.gather(X, [2**32], 1, False),
    "`from` and `to` overlap": lambda lib: lib.shift_apart(WHOLE[1:], WHOLE[:3], 3),
    "overlap, and the function may write to `to`": lambda lib: lib.shift(WHOLE[::2], WHOLE[:2], 2),
    "`x` and `work` overlap": lambda lib: g.grad(lib.staged)(3, X, X),
    "`a` has 2 element.* axis 0, and must have at least n = 3": lambda x: x.trace(
        3, np.ones((2, 3))
    ),
    r"`a` has 8 element.*n \* n = 9": lambda lib: lib.trace(3, np.ones(8)),
    "`points` has 2 element.* axis 1, and must have 3": lambda lib: lib.corner(np.ones((3, 2)), 1),
    "`s.rest` has 1 element": lambda lib: lib.spring_energy((1, [1], (0, [1])), 1),
    "has 2 element.*the 3 that `x` has": lambda lib: g.jvp(lib.energy, (X, 1, 3), X[:2], wrt="x"),
    "`limit` has 2 element.*the 3 that `x`": lambda lib: g.vmap(lib.halvings)(X, X[:2]),
    "no array to map over": lambda lib: g.vmap(lib.halvings)(1, 2),
    "`limit` is a float, so it has no axis": lambda x: g.vmap(x.halvings, (0, 0))(X, 1.0),
    "an entry for each parameter": lambda lib: g.vmap(lib.halvings, (0,)),
    "`t` is no output of `waves`": lambda x: g.jacobian(x.waves, outputs="t")(X, X, X + 0, 3),
    "tape_budget": lambda lib: g.grad(lib.energy, tape_budget="much"),
    "mode is 'both'": lambda lib: g.jacobian(lib.energy, mode="both"),
}


@pytest.mark.parametrize("message", CALLS)
def test_type_errors(message, lib):
    with pytest.raises(TypeError, match=message):
        CALLS[message](lib)


@pytest.mark.parametrize("message", VALUES)
def test_value_errors(message, lib):
    with pytest.raises(ValueError, match=message):
        VALUES[message](lib)


def test_declared_shapes_are_checked_under_every_transformation():
    shapes = {"x": "n", "waves": {"p": 2, "t": "points", "y": "points"}, "dot": {"y": "2 * n - n"}}
    lib = g.load(Path(__file__).with_name("model.c"), shapes=shapes)
    assert lib.dot(X, X, 3) == X @ X
    with pytest.raises(ValueError, match=r"`y` has 2 element.*2 \* n - n = 3"):
        lib.dot(X, X[:2], 3)
    with pytest.raises(ValueError, match=r"`y` has 2 element.*points = 3"):
        g.jacobian(lib.waves)(X[:2], X, np.zeros(2), 3)
    with pytest.raises(TypeError, match="`x` must be an array with 1 dimension"):
        lib.energy(np.ones((3, 1)), 1, 3)
    counts = np.full(16, 3)
    counts[5] = 4
    with pytest.raises(ValueError, match=r"`x` has 3 element.*n = 4"):
        g.vmap(g.grad(lib.energy))(np.ones((16, 3)), 1, counts)


@pytest.mark.parametrize(
    "shapes", [{"z": 1}, {"g": {"x": 1}}, {"x": "a"}, {"x": "m + 1"}, {"x": "exit()"}, {"x": ()}]
)
def test_a_wrong_declaration(shapes):
    with pytest.raises(ValueError, match="shapes: "):
        g.load("double f(const double *x, double a) { return *x; }", shapes=shapes)


def test_what_would_end_a_c_program_ends_only_the_call(lib):
    for function in (lib.checked_log, g.grad(lib.checked_log)):
        with pytest.raises(RuntimeError, match=r"model\.c:\d+: an assertion failed: x > 0"):
            function(-1)
    assert g.grad(lib.checked_log)(2) == 0.5
    with pytest.raises(RuntimeError, match="status 3"):
        lib.quits(-1)
    with pytest.raises(RuntimeError, match="aborted"):
        lib.quits(10)


def test_a_derivative_that_stops_raises():
    lib = g.load("""
    #include <stdlib.h>
    double f(double x, int own) {
        static double **kept;
        double square = x * x, *local[1];
        if (!kept) kept = calloc(2, sizeof *kept);
        double **volatile place = own ? local : kept;
        *place = &square;
        return **place;
    }""")
    assert [g.grad(lib.f)(3, 1), lib.f(3, 0)] == [6, 9]
    with pytest.raises(RuntimeError, match="has no shadow"):
        g.grad(lib.f)(3, 0)


def test_a_refusal_has_its_line(tmp_path):
    (path := tmp_path / "f.c").write_text(
        "double h(double);\n\ndouble f(double x) { return h(x); }"
    )
    with pytest.raises(g.Refusal, match="`h`, which has no body") as caught:
        g.grad(g.load(path).f)(1)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (Path(copy.file).name, copy.line) == ("f.c", 3)
    with pytest.raises(g.InputError, match="undefined symbol: h"):
        g.load(path).f(1)


def test_bad_sources(tmp_path):
    with pytest.raises(g.InputError, match="No such file"):
        g.load(tmp_path / "absent.c")
    with pytest.raises(g.InputError, match="does not compile"):
        g.load("double f(double x) { return y; }")
    with pytest.raises(g.InputError, match="partail"):
        g.load("int f(void) { return 0; }", rules='partail("f", 0, "1").')
    with pytest.raises(AttributeError, match="did you mean `energy`"):
        _ = g.load("int energy(void) { return 0; }").enrgy


@njit
def repeated(x, n):
    for _ in range(n):
        x = x * x
    return x


def test_numbas_integers_have_no_derivative():
    assert g.grad(repeated)(2, 2) == 32
    with pytest.raises(TypeError, match="`n`"):
        g.grad(repeated, wrt="n")(2.0, 2)


def test_numbas_declared_types_hold():
    @njit("float64(float64[::1, :], int32)")
    def corner(a, n):
        return a[n, 0] ** 2

    assert g.grad(corner)([[1, 2], [3, 4]], 1).tolist() == [[0, 0], [6, 0]]
    with pytest.raises(TypeError, match="`a` does not fit"):
        g.grad(corner)(X, 1)
    with pytest.raises(TypeError, match="`n` of corner holds no floats"):
        g.grad(corner, wrt="n")(np.eye(2), 1)


def test_no_option_is_passed_over(lib):
    model = Path(__file__).with_name("model.c")
    for message, call in {
        "`nn` is no parameter": lambda: g.load(model, shapes={"x": "nn"}),
        "did you mean `count`": lambda: g.load(model, shapes={"gather": {"index": "cout"}}),
        "for source text": lambda: g.load(model, language="c++"),
        "-o is for": lambda: g.load(model, flags="-o model.so"),
        "each once": lambda: g.jacobian(lib.waves, outputs=("y", "y")),
        "at most once": lambda: g.vmap(lib.halvings, {"x": 0, 0: None}),
        "eps must be": lambda: g.check_grads(lib.halvings, (1.0, 2.0), eps=0),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_trap_ends_only_the_call():
    root = g.load("double root(double x) { if (x < 0) __builtin_trap(); return 2 * x; }").root
    with pytest.raises(RuntimeError, match="reached a trap"):
        g.grad(root)(-1)
