"""Which sums over samples are reversed in lockstep, and which floats may round otherwise.

The derivatives' values are checked by tests/programs/loops and by the fuzzer.
"""

import pytest

J = "for (int j = 0; j < m; j++)"
HORNER = f"double v = 0; {J} v = v * s + x[j];"


def samples(step, after=""):
    return f"""double total = 0, *t = calloc(n + m, sizeof *t);
        for (int s = 0; s < n; s++) {{ {HORNER} {step} total += v * v; }}
        {after}
        free(t);
        return total;"""


def outer(found):
    (loop,) = {loop for (loop,) in found["outermost"]} & {f for (f,) in found["has_inner_loop"]}
    return loop


READ_LATER = "for (int i = 0; i < n; i++) total += t[i] * t[i];"


class TestLockstep:
    @pytest.mark.parametrize(
        ("step", "relation"),
        [
            (f"{J} t[j] = v * x[j]; {J} v += t[j] * t[m - j];", "lane_scratch"),
            (f"double l[9] = {{0}}; {J} l[(j + s) % 9] += v; v = l[2] * l[m];", "lane_block"),
            ("double *h = calloc(m, 8); h[s % m] = v; v *= h[n]; free(h);", "frees_nothing"),
            ("int k = 0; while (x[k] < v) k++; v *= x[k + 1];", "lane_search"),
            ("t[s % 3] += v * v;", "update"),
            ("t[s] = v * v;", "lockstep"),
        ],
        ids=["scratch", "local array", "heap", "search", "shared sums", "own output"],
    )
    def test_iterations_that_share_only_sums(self, decide, step, relation):
        found = decide(samples(step, "" if "t[j]" in step else READ_LATER))
        assert found[relation]
        assert outer(found) in dict(found["lockstep"])

    @pytest.mark.parametrize(
        ("step", "reason"),
        [
            ("t[s / 2] = v * v;", "shared write"),
            ("t[s] = v * v; t[s + 1] = v;", "shared write"),
            ("for (int j = 0; j < s; j++) v = sin(v);", "trip count"),
        ],
    )
    def test_obstacles(self, decide, step, reason):
        found = decide(samples(step, READ_LATER))
        assert (outer(found), reason) in {row[:2] for row in found["cannot_lockstep"]}
        assert outer(found) not in dict(found["lockstep"])

    def test_a_decaying_sum_ties_the_iterations(self, decide):
        assert not decide(samples("total *= 0.5;"))["lockstep"]

    def test_a_sum_that_goes_through_memory_needs_no_first_run(self, decide):
        body = f"""double *t = malloc(m * 8), total = 0;
            for (int b = 0; b < m; b++) {{
                double sum = 0;
                for (int s = b; s < n; s += m) {{ {HORNER} sum += v * v; }}
                t[b] = sum;
            }}
            {J} total += t[j];
            return total;"""
        found = decide(body, result_used=False)
        assert found["skips_first_run"] == found["redone_in_lanes"] != []


BELLS = f"double y = 0; {J} y += exp(x[j] * x[j]);"


@pytest.mark.parametrize(
    ("ending", "used", "when"),
    [
        ("return log(y);", False, {"always"}),
        ("return log(y);", True, {"redone"}),
        ("return y > 1 ? y : 0;", False, set()),
        ("return fabs(y - 1);", False, set()),
        ("x[0] = y; return 0;", False, set()),
        ("double *t = calloc(n, 8); t[m] = y; return x[(int)t[1]];", False, set()),
    ],
)
def test_rounding_is_relaxed_only_where_nobody_can_tell(decide, ending, used, when):
    assert {row[1] for row in decide(BELLS + ending, result_used=used)["relaxed"]} == when


def test_a_compensated_sum_keeps_its_order(decide):
    body = f"""double sum = 0, lost = 0;
        {J} {{ double y = x[j] - lost, next = sum + y; lost = (next - sum) - y; sum = next; }}
        return sum * sum;"""
    assert not decide(body, result_used=False)["reassociated"]


def test_only_pairs_within_the_cutoff_are_reversed(decide):
    near = "if (r2 < 1) total += exp(r2) / r2;"
    body = f"double total = 0; {J} {{ double d = x[j] - x[0], r2 = d * d; {near} @ }} return total;"
    assert decide(body.replace("@", ""))["sunk"]
    assert not decide(body.replace("@", "total += r2;"))["sunk"]


NEAREST = f"""double best = 1e9;
    for (int c = 0; c < n; c++) {{
        double d = 0;
        {J} d += x[c * m + j] * x[j];
        @
    }}
    return best;"""


@pytest.mark.parametrize(("use", "idles"), [("best = fmin(best, d);", 1), ("best += d * d;", 0)])
def test_a_sum_that_a_choice_may_drop_is_looked_at_first(decide, use, idles):
    found = decide(NEAREST.replace("@", use), disable=["iterations"])
    assert len(found["may_be_idle"]) == idles


def test_an_array_that_is_cleared_and_added_to_is_kept_once(decide):
    found = decide(
        f"""double total = 0, *t = malloc(m * 8);
        for (int s = 0; s < n; s++) {{
            memset(t, 0, m * 8);
            for (int k = 0; k < s; k++) {J} t[j] += x[k] * x[j];
            for (int k = 0; k < m; k++) {J} total += t[j] * t[k];
        }}
        return total;""",
        disable=["iterations", "checkpoints"],
    )
    assert found["kept_before"]
    assert found["restores"] == [row[:1] for row in found["keeps_whole"]]
