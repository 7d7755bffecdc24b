"""Derivatives through MPI, on Open MPI and MPICH. All traffic stays in shared memory."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from running import run, write

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
CC = f"{sys.executable} -m gradalog.cli cc"
LAUNCH = {
    "openmpi": "--oversubscribe --allow-run-as-root --bind-to none --mca pml ob1 "
    "--mca btl self,vader --mca mpi_yield_when_idle 1 --mca oob_tcp_if_include lo",
    "mpich": "-launcher fork -hosts 127.0.0.1",
}


def needs(library):
    is_absent = not (shutil.which(f"mpicc.{library}") and shutil.which(f"mpirun.{library}"))
    packages = {"openmpi": "libopenmpi-dev and openmpi-bin", "mpich": "libmpich-dev and mpich"}
    return pytest.mark.skipif(is_absent, reason=f"needs {packages[library]}")


OPEN_MPI, MPICH = (pytest.param(each, marks=needs(each)) for each in LAUNCH)


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for prefix in ("OMPI", "MPICH"):
        monkeypatch.setenv(f"{prefix}_FC", f"{CC} --driver-mode=flang")
    monkeypatch.setenv("UCX_TLS", "self,sm")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


def flags_of(library):
    words = run(f"mpicc.{library}", "-show").succeeded().out.split()
    return [word for word in words if word.startswith(("-I", "-L", "-l"))] + ["-lm"]


def launch(library, ranks):
    command = f"mpirun.{library}", *LAUNCH[library].split(), "-n", ranks, "./program"
    return run("timeout", 120, *command).succeeded().out


@pytest.mark.parametrize(
    ("library", "name", "modes", "values"),
    [
        pytest.param("openmpi", "transfers.c", "-DFORWARD -DREVERSE", 18, marks=needs("openmpi")),
        pytest.param("mpich", "collectives.c", "-DFORWARD -DREVERSE", 21, marks=needs("mpich")),
        pytest.param("openmpi", "steps.c", "-DSECOND", 2, marks=needs("openmpi")),
    ],
)
def test_against_finite_differences(gradalog, library, name, modes, values):
    gradalog("cc", *modes.split(), HERE / name, *flags_of(library), "-o", "program").succeeded()
    assert launch(library, 3) == f"{values} values, 0 wrong\n"


@needs("openmpi")
def test_checkpoints_in_vector_mode(gradalog):
    """A loop that could not have them would be warned of."""
    flags = "-DVECTOR", "--tape-budget", "2K", *flags_of("openmpi")
    assert gradalog("cc", HERE / "steps.c", *flags, "-o", "program").succeeded().err == ""
    assert launch("openmpi", 4) == "4 values, 0 wrong\n"


@needs("openmpi")
def test_checkpoints_inside_a_parallel_region(gradalog):
    flags = "-DREVERSE", "-fopenmp", "--tape-budget", "20K", *flags_of("openmpi")
    assert gradalog("cc", HERE / "steps.c", *flags, "-o", "program").succeeded().err == ""
    assert launch("openmpi", 2) == "2 values, 0 wrong\n"


@needs("openmpi")
def test_a_gradient_sends_twice_as_much_also_with_checkpoints(gradalog):
    flags = "-DSTEPS=6", "--tape-budget", "100K", *flags_of("openmpi")
    built = gradalog("cc", ROOT / "benchmarks" / "ranks.c", *flags, "-o", "program")
    assert built.succeeded().err == ""
    messages, size, *gradient, _ = map(int, launch("openmpi", 2).split())
    assert (messages, gradient) == (20, [40, 2 * size])


@pytest.mark.skipif(not shutil.which("flang-22"), reason="needs flang-22")
@pytest.mark.parametrize("library", [OPEN_MPI, MPICH])
def test_fortran_through_the_wrapper(library):
    run(f"mpifort.{library}", "-O0", HERE / "rod.f90", "-o", "program").succeeded()
    slope, difference = map(float, launch(library, 2).split())
    assert slope == pytest.approx(difference, rel=1e-6)
    assert abs(slope) > 0.1


@needs("openmpi")
def test_the_example_finds_a_conductivity(gradalog):
    source = ROOT / "examples" / "parallel" / "conductivity.c"
    gradalog("cc", source, "-fopenmp", *flags_of("openmpi"), "-o", "program").succeeded()
    alone, shared = (re.findall(r"misfit (\S+)", launch("openmpi", ranks)) for ranks in (1, 3))
    assert alone == shared
    assert float(shared[-1]) < float(shared[0]) / 20


@needs("mpich")
def test_what_only_the_run_can_tell_stops(gradalog):
    gradalog("cc", HERE / "stops.c", *flags_of("mpich"), "-o", "program").succeeded()
    run("./program", 0).succeeded()
    messages = [
        "sent or received as bytes", "floats of another size", "a struct or hindexed datatype",
        "a user's operation", "started outside it", "use a lower tag", "request of MPI's pending",
        "has taken a derivative",
    ]  # fmt: skip
    for which, message in enumerate(messages, 1):
        assert message in run("timeout", 60, "./program", which).err


@needs("mpich")
def test_what_is_not_covered_is_refused_by_name(gradalog):
    text = """#include <mpi.h>
        double __enzyme_autodiff(void *, ...);
        static MPI_Win window; static MPI_File file; static MPI_Request request;
        static double f(double x) {
          static const double one = 1;
          struct { double value; int rank; } best = {x, 0};
          MPI_Put(&one, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
          MPI_Send_init(&one, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
          MPI_Ibarrier(MPI_COMM_WORLD, &request);
          MPI_Bcast(&x, sizeof x, MPI_BYTE, 0, MPI_COMM_WORLD);
          MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
          MPI_File_write(file, &x, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
          return x * best.value;
        }
        int main(void) { return __enzyme_autodiff(f, 2.0); }"""
    gradalog("cc", write("f.c", text), *flags_of("mpich"), "-o", "program").refused(
        r"f\.c:7: .*`MPI_Put` is not among the calls",
        r"f\.c:8: .*`MPI_Send_init` is not",
        r"f\.c:9: .*`MPI_Ibarrier` is not",
        r"f\.c:10: .*sent or received as bytes or pairs.*also at f\.c:11",
        r"f\.c:12: .*`MPI_File_write` hands values with derivatives",
    )


def test_a_call_without_the_header_is_refused(gradalog):
    text = """double __enzyme_autodiff(void *, ...);
        int MPI_Bcast(void *, int, int, int, int);
        static double f(double x) { return MPI_Bcast(&x, 1, 2, 0, 3), x; }
        int main(void) { return __enzyme_autodiff(f, 2.0); }"""
    gradalog("cc", write("f.c", text), "-o", "program").refused(r"needs the program's `mpi\.h`")


@needs("mpich")
def test_a_residual_that_communicates_is_refused(gradalog):
    text = """#include <mpi.h>
        double __enzyme_autodiff(void *, ...), solve(double);
        double residual(double y, double p) {
          return MPI_Bcast(&y, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD), y - p;
        }
        int main(void) { return __enzyme_autodiff(solve, 2.0); }"""
    rules = "--rules", write("f.dl", 'root_finder("solve", "residual").')
    built = gradalog("cc", write("f.c", text), *rules, *flags_of("mpich"), "-o", "program")
    built.refused("the residual communicates")
