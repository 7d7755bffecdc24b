"""`gradalog rules check` on summaries, and the refusal of rows that are malformed or do not fit."""

import re
from pathlib import Path

from running import write

HERE = Path(__file__).parent
FAULTY = HERE / "faulty.dl", HERE / "faulty.c"


def failures(outcome):
    return re.findall(r"(?m)^\S*faulty\.dl:(\d+):\d+: (.*(?:[A-Z]{5}|fails).*)", outcome.out)


def test_each_false_row_is_reported_at_its_line(gradalog):
    outcome = gradalog("rules", "check", *FAULTY)
    expected = [
        (1, r"READS outside the extent of a: at n=3 .* element 3,"),
        (2, r"WRITES to b, "),
        (4, r"READS between the lines of gaps: .* element 1,"),
        (5, r"WRITES outside the extent of out: .* element 3,"),
        (6, r'READS added, whose use is "overwrites"'),
        (7, r"DOES NOT WRITE all of partly.* element 0;"),
        (8, r'READS work, whose use is "scratch"'),
        (9, r"READS OR WRITES outside the extent of x: .* after the array"),
        (10, r"GIVES OTHER RESULTS"),
        (10, r'PRINTS, .*"called called"'),
        (11, r"ended with SIGABRT"),
        (15, r'in y FAILS; the body reads x, .* derivative_reads\("dot", 1, "before", 2\)'),
        (15, r"in scale DIFFERS at 4 of 4"),
        (16, r"in x DIFFERS .* does not add to the adjoint of x"),
        (16, r"in y DIFFERS"),
        (18, r"the substitute of `roots` DIFFERS; .* x\[0\] is"),
    ]
    found = sorted(failures(outcome), key=lambda each: int(each[0]))
    assert [int(line) for line, _ in found] == [line for line, _ in expected], outcome.out
    for (_, text), (_, pattern) in zip(found, expected, strict=True):
        assert re.search(pattern, text)
    assert len(re.findall(r":28:1: .*`product`.* agrees .* at 4 point", outcome.out)) == 2
    assert "the substitute of `dot` computes the same" in outcome.out
    assert "gradalog." not in outcome.out, "the built-in rows are not the user's"
    assert (outcome.status, outcome.err) == (1, "")


def test_the_user_gives_some_of_the_arguments(gradalog):
    asked = "rules", "check", *FAULTY, "--function", "product", "--at"
    gradalog(*asked, "how=T", "m=2", "x=1,-1").succeeded()
    assert "its rows ask for 2 number(s)" in gradalog(*asked, "how=T", "m=2", "x=1").out


MALFORMED = {
    'array_argument("never", 0, "writes", "double", "1").': "`writes` is unknown",
    'array_argument("never", 1, "reads", "real", "1").': "`real` is unknown",
    'array_argument("never", 2, "reads", "double", "LENGTH").': "`LENGTH` is unknown",
    'array_argument("never", 3, "reads", "double", "sqrt(x0)").': "may call min",
    'array_lines("never", 4, "x0", "1").': "no `array_argument` row",
    'derivative_reads("never", 1, "during", -1).': "`during` is unknown",
    'keeps_argument("never", -1).': "count from 0",
}
MISFIT = {
    'array_argument("g", 0, "reads", "double", "1").': "no pointer",
    'array_argument("g", 1, "reads", "double", "x2").': "x2 must be an integer",
    'array_argument("g", 7, "reads", "double", "1").': "takes 3 argument",
    'adjoint_body("g", "f").': r".*\n  void f\(int x0, const double \*x1, double \*d_x1, float x2, "
    r"float \*d_x2, double result, double \*d_result\)",
}
SOURCE = "double g(int, const double *, float); double f(double *x) { return g(2, x, 1); }"


def test_malformed_and_misfit_rows_are_refused_with_their_lines(gradalog):
    write("f.c", SOURCE)
    for rows in MALFORMED, MISFIT:
        write("own.dl", "\n".join(rows))
        patterns = [rf"own\.dl:{n}: in .*{text}" for n, text in enumerate(rows.values(), 1)]
        gradalog("rules", "check", "own.dl", "f.c").refused(*patterns)
        emit = "emit", "f.c", "--function", "f", "--rules", "own.dl", "-o", "f.o"
        gradalog(*emit).refused(*patterns)
