"""The global variables of a library, from Python."""

import pickle
import subprocess
import sys

import pytest
from calling.test_libraries import has_flang

import gradalog as g

SOURCE = """
double stiffness = 2, table[2][3];
static unsigned char count = 1;
const double fixed = 3;
struct { double a; } pair;
void soften(void) { stiffness /= 2; }
double energy(double x) { return (stiffness + table[0][1] + pair.a) * count * x * x; }
"""


@pytest.fixture
def model():
    library = g.load(SOURCE)
    library.stiffness, library.count, library.table = 2, 1, [[0] * 3] * 2
    return library


def test_functions_and_derivatives_see_what_is_assigned(model):
    both = g.value_and_grad(model.energy)
    assert both(1) == (2, 4)
    model.stiffness, model.count = 10, 2
    model.table[0, 1] = 1
    assert both(1) == (model.energy(1), 44)
    model.soften()
    assert (model.stiffness, both(1)) == (5, (12, 24))
    assert dir(model) == ["count", "energy", "soften", "stiffness", "table"]


def test_a_pickle_carries_what_was_assigned(model):
    model.stiffness = 7
    worker = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(1))"
    task = pickle.dumps(g.grad(model.energy))
    assert subprocess.check_output([sys.executable, "-c", worker], input=task) == b"14.0\n"


@pytest.mark.parametrize(
    ("name", "value", "kind", "message"),
    [
        ("stifness", 1, AttributeError, "did you mean `stiffness`"),
        ("energy", 1, AttributeError, "no global variable"),
        ("fixed", 1, AttributeError, "is a constant"),
        ("pair", 1, AttributeError, "not a number"),
        ("count", 1.5, TypeError, "cannot hold 1.5"),
        ("count", 256, ValueError, "does not fit"),
        ("stiffness", "1", TypeError, "cannot hold"),
        ("table", [1, 2, 3], ValueError, r"shape \(2, 3\)"),
    ],
)
def test_an_assignment_that_cannot_hold_raises(model, name, value, kind, message):
    with pytest.raises(kind, match=message):
        setattr(model, name, value)


@pytest.mark.skipif(not has_flang(), reason="flang is not installed")
def test_a_module_of_fortran():
    source = """
    module physics
      real(8) :: k = 1, table(2, 3) = 0
    contains
      real(8) function f(x)
        real(8), intent(in) :: x
        f = (k + table(1, 2)) * x
      end function
    end module
    """
    library = g.load(source, language="fortran")
    library.k, library.table = 10, [[1, 2, 3], [4, 5, 6]]
    assert g.grad(library.f)(1) == 12
