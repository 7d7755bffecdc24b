"""Loops that `fixed_point_loop` rows mark. A comment on a loop's line stands for its row."""

import re
import signal
from pathlib import Path

import pytest
from running import plain_cc, run, write

from gradalog import grad
from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import flang

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"
RELATIONS = {"fixed point": "fixed_point_loop", "checkpoints": "checkpoint_loop"}


def rules_for(source):
    comment = re.compile(r"(?://|!) (fixed point|checkpoints) of (\S+)$")
    found = enumerate(map(comment.search, source.read_text().splitlines()), 1)
    rows = (f'{RELATIONS[each[1]]}("{each[2]}", {line}).\n' for line, each in found if each)
    return write("marks.dl", "".join(rows))


@pytest.fixture
def build(gradalog):
    def build(name, *more):
        rules = rules_for(HERE / name)
        return gradalog("cc", "-O2", HERE / name, *more, "--rules", rules, "-lm", "-o", "case")

    return build


def test_closed_forms_from_a_tape_that_does_not_grow(build):
    plain_cc("-c", "-fPIC", HERE / "counter.c", "-o", "counter.o")
    assert not build("closed_forms.c", "counter.o").succeeded().err
    run("./case").succeeded()
    sizes = run("./case", 40, 400).succeeded().out.split()
    few, few_unmarked, many, many_unmarked = map(int, sizes)
    assert many == few > 0
    assert many_unmarked > 8 * few_unmarked > 0


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("arrays.c", "vector_forward"),
        ("arrays.c", "forward_over_reverse"),
        ("vectors.cpp", "split"),
        ("relaxation.f90", "reverse"),
    ],
)
def test_warm_starts_in_memory(build, name, mode):
    try:
        name.endswith(".f90") and flang()
    except InputError as error:
        pytest.skip(str(error))
    build(name, DRIVER, f"-DMODE_{mode}").succeeded()
    run("./case").succeeded()


def test_what_is_no_contraction_stops(build):
    build("stops.c").succeeded()
    for case, line, cause in [
        ("reverse", 13, "conjugate gradients.*`root_finder`"),
        ("forward", 13, "conjugate gradients.*`root_finder`"),
        ("lazy", 36, "the start would count"),
        ("moving", 42, "must stay in one place"),
        ("hasty", 53, "ends before it has converged"),
    ]:
        ended = run("./case", case)
        assert (ended.status, ended.out) == (-signal.SIGABRT, "")
        assert re.search(rf"loop at \S*stops.c:{line}, marked at marks.dl:\d: .*{cause}", ended.err)


def test_refusals_name_the_loop_and_its_row(build):
    build("refused.c").refused(
        r"refused.c:11: .*refused.c:9, marked at marks.dl:1, and this may have an effect",
        r"count of iterations.*refused.c:13, marked at marks.dl:2",
        r"refused.c:16, marked at marks.dl:3, as in bisection",
        r"refused.c:21: .*skips a fixed-point loop",
        r"refused.c:38: .*skips a fixed-point loop.*also at \S*refused.c:41",
    )


def test_a_row_must_name_a_loop(gradalog):
    rules = write("marks.dl", 'fixed_point_loop("absent", 1).\nfixed_point_loop("faulty", 10).\n')
    gradalog("cc", HERE / "refused.c", "--rules", rules).refused(
        "warning: marks.dl:1: the inputs have no function `absent`",
        "marks.dl:2: no loop of `faulty` has its test on line 10; write 9 or 13 or 16 or 22",
    )


def test_jitted_code_that_makes_a_new_array_in_each_iteration():
    np, numba = pytest.importorskip("numpy"), pytest.importorskip("numba")

    @numba.njit
    def squares(b, x):
        while abs(b[0] + 0.5 * x[0] - x[0]) > 1e-14:
            x = b + 0.5 * x
        return x[0] * x[1]

    line = squares.py_func.__code__.co_firstlineno + 2
    gradient, b = grad(squares, rules=f'fixed_point_loop("squares", {line}).'), np.array([3.0, 1.0])
    for start in (np.zeros(2), 2 * b):
        np.testing.assert_allclose(gradient(b, start), [4, 12], rtol=1e-12)
