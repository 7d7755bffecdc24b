"""Each optimisation on a loop for which it is just legal, and on twins for which it is not.

The derivatives' values are checked by tests/programs/loops and by the fuzzer.
"""

import platform

import pytest
from running import run, write


def samples(step):
    return f"""double total = 0, *t = calloc(m, sizeof *t);
        for (int s = 0; s < n; s++) {{ {step} }}
        free(t);
        return total;"""


WRITE = "for (int i = 0; i < m; i++) t[i] = sin(x[i] * s);"
READ = "for (int i = 0; i < m; i++) total += t[i] * t[m - 1 - i];"


def time_loop(extra="", start="double *u = malloc(m * 8); memcpy(u, x, m * 8);"):
    return f"""{start}
        for (int step = 0; step < n; step++) {{
            for (int i = 0; i < m; i++)
                for (int j = 0; j < m; j++) u[i] += 0.01 * sin(u[j]) * u[i];
            {extra}
        }}
        return u[0];"""


class TestOneIterationAtATime:
    def test_scratch_that_is_written_first_is_no_state(self, decide):
        found = decide(samples(WRITE + READ))
        assert len(found["redone"]) == 1
        assert not found["keeps_state"]
        assert not found["skips_first_run"]

    def test_no_first_run_where_nobody_sees_the_sum(self, decide):
        found = decide(samples(WRITE + READ), result_used=False)
        assert found["skips_first_run"] == found["redone"] != []

    def test_a_first_run_where_the_sum_is_in_a_partial(self, decide):
        body = samples(WRITE + READ).replace("return total", "return log(total)")
        found = decide(body, result_used=False)
        assert found["redone"] and not found["skips_first_run"]

    @pytest.mark.parametrize(
        "step",
        [
            READ + WRITE,
            WRITE.replace("t[i] =", "if (x[i] > s) t[i] =") + READ,
            WRITE.replace("i = 0", "i = s % 2") + READ,
            WRITE.replace("t[i] =", "t[(i * s) % m] =") + READ,
        ],
        ids=["read first", "written at times", "range varies", "address varies"],
    )
    def test_other_scratch_is_state(self, decide, step):
        found = decide(samples(step))
        assert not found["fresh"]
        assert "each" in {when for _, _, _, when in found["state"]}
        assert found["keeps_state"] == found["redone"]

    @pytest.mark.parametrize(
        ("step", "reason"),
        [
            (WRITE + READ + "total += rand();", "side effect"),
            (WRITE + READ + 'total += printf("%d", s);', "side effect"),
            (WRITE + READ + 'if (puts("") < 0) total = 0;', "side effect"),
            (WRITE + READ + 't[puts("")] = 0;', "side effect"),
            (
                WRITE + READ + "long now; long time(long *); time(&now); total += now;",
                "side effect",
            ),
        ],
    )
    def test_what_cannot_happen_twice(self, decide, step, reason):
        found = decide("int printf(const char *, ...), puts(const char *);" + samples(step))
        outer = {loop for loop, why, _ in found["cannot_redo"] if why == reason}
        assert outer and not outer & {loop for (loop,) in found["redone"]}

    def test_memory_that_changes_afterwards_is_saved_once(self, decide):
        body = """double total = 0, *w = malloc(m * 8); memcpy(w, x, m * 8);
            for (int s = 0; s < n; s++) for (int i = 0; i < m; i++) total += sin(w[i] * s) * w[i];
            for (int i = 0; i < m; i++) w[i] = cos(w[i]);
            return total + w[m / 2];"""
        found = decide(body, disable=["restore"])
        assert [when for _, _, when in found["saves_object"]] == ["once"]
        assert not found["checkpointed"]


class TestCheckpoints:
    def test_a_small_state_is_saved_in_place_of_a_large_tape(self, decide):
        found = decide(time_loop())
        assert [share for _, share in found["checkpointed"]] == [0]
        assert [when for _, _, when in found["saves_object"]] == ["each"]

    @pytest.mark.parametrize(
        ("old", "new", "is_saved"),
        [("step", "step + 1", False), ("step % 2", "1 - step % 2", True)],
    )
    def test_a_table_is_not_saved_for_each_of_its_rows(self, decide, old, new, is_saved):
        found = decide(
            f"""double *u = calloc((n + 1) * m, 8); memcpy(u, x, m * 8);
            for (int step = 0; step < n; step++) {{
                double *old = u + ({old}) * m, *new = u + ({new}) * m;
                for (int i = 0; i < m; i++)
                    for (int j = 0; j < m; j++) new[i] += sin(old[j]) * old[i];
            }}
            return u[n];""",
            disable=["restore"],
        )
        assert bool(found["checkpointed"]) == is_saved

    def test_the_callers_memory_is_watched_only_on_request(self, decide):
        body = time_loop(start="double *u = x;")
        assert not decide(body)["checkpointed"]
        for found in (decide(body, budget=4096), decide(body, rules='checkpoint_loop("f", 0).')):
            assert found["checkpointed"] and found["watches_operand"]
            assert found["restores_last_state"] == found["redone"]

    @pytest.mark.parametrize(("target", "inner"), [("v", 1), ("u", 0)])
    def test_a_large_loop_without_state_is_redone_inside_a_step(self, decide, target, inner):
        body = f"""double *u = malloc(m * 8), *v = calloc(m, 8); memcpy(u, x, m * 8);
            for (int step = 0; step < n; step++) {{
                for (int i = 0; i < m; i++) {{
                    double sum = 0;
                    for (int j = 0; j < m; j++) sum += sin(u[j] * sum + u[i]);
                    {target}[i] += sum;
                }}
                for (int i = 0; i < m; i++) u[i] *= v[i];
            }}
            return u[0];"""
        found = decide(body, budget=4096)
        assert len(found["inner_redone"]) == len(found["copies_outer_state"]) == inner

    def test_only_a_loop_that_runs_once_has_a_pool(self, decide):
        loop = time_loop("double *v = malloc(m * 8); memcpy(v, u, m * 8); free(u); u = v;")
        assert decide(loop, budget=4096)["followed"]
        twice = loop.replace("for (int step", "while (rand()) for (int step")
        found = decide(twice, budget=4096)
        assert "allocation outlives iteration" in {why for _, why, _ in found["cannot_redo"]}
        assert not found["followed"]

    def test_a_sweep_over_an_array_takes_no_share_of_the_budget(self, decide):
        start = "double *u = x; for (int i = 0; i < m; i++) u[i] = sin(u[i]);"
        found = decide(time_loop(start=start), budget=4096)
        assert [share for _, share in found["checkpointed"]] == [1]

    def test_a_budget_that_cannot_be_kept_draws_a_warning(self, decide):
        found = decide(time_loop("u[0] += 1e-9 * rand();"), budget=4096)
        assert {row[1:] for row in found["warning"]} == {("not_checkpointed", "side effect")}

    def test_a_derivative_that_is_differentiated_again_has_none(self, decide):
        assert not decide(time_loop(), nested=True)["redone"]


PRODUCTS = """double total = 0, *v = malloc(m * 8); memcpy(v, x, m * 8);
    for (int i = 0; i < n; i++) {{
        double row = 0;
        for (int j = 0; j < {end}; j++) row += v[j] * x[i * m + j];
        total = sin(total + row); {extra}
    }}
    memset(v, 0, m * 4);
    return total + v[m - 1];"""


@pytest.mark.parametrize(
    ("end", "extra", "shares"), [("m", "", True), ("m - i", "", False), ("m", "v[i] = 1;", False)]
)
def test_a_column_is_shared_while_nothing_changes_it(decide, end, extra, shares):
    found = decide(PRODUCTS.format(end=end, extra=extra), disable=["checkpoints", "restore"])
    assert bool(found["shared_slot"]) == shares


STENCIL = """double *u = malloc(m * 8), *v = malloc(m * 8);
    memcpy(u, x, m * 8); memcpy(v, x, m * 8);
    for (int step = 0; step < n; step++) {{
        for (int i = 1; i < m - 1; i++) {target}[i] = u[i - 1] * u[i + 1];
        {after}
    }}
    return u[m / 2] + v[m / 2];"""
COPY_BACK = STENCIL.format(target="v", after="memcpy(u, v, m * 8);")


class TestVectors:
    def test_a_stencil_s_loads_are_one_row(self, decide):
        found = decide(COPY_BACK)
        assert len({row for _, _, row, _ in found["gathered"]}) == 1 and not found["may_meet"]
        assert sorted(index for *_, index in found["gathered"]) in ([0, 2], [-2, 0])

    def test_swapped_buffers_are_compared_at_run_time(self, decide):
        found = decide(STENCIL.format(target="v", after="double *t = u; u = v; v = t;"))
        assert len(found["gathered"]) == len(found["may_meet"]) == 2

    def test_parts_of_one_block_are_gathered_too(self, decide):
        body = COPY_BACK.replace("*v = malloc(m * 8)", "*v = u + n").replace("* u[i + 1]", "- u[i]")
        assert len(decide(body)["gathered"]) == 2

    def test_not_in_place(self, decide):
        assert not decide(STENCIL.format(target="u", after=""))["lockstep"]

    def test_a_periodic_index_is_a_guess(self, decide):
        found = decide(COPY_BACK.replace("u[i + 1]", "u[(i + 1) % n]"))
        assert len(found["gathered"]) == 2 and found["tested_guess"]


ELIMINATION = """double *a = {}; memcpy(a, x, n * n * 8);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {{
            double s = a[i * n + j];
            for (int k = 0; k < i; k++) s -= a[i * n + k] * a[k * n + j];
            a[i * n + j] = s;
        }}
    return a[m];"""


@pytest.mark.parametrize(
    ("place", "mode", "restores"),
    [
        ("malloc(n * n * 8)", "reverse", 1),
        ("malloc(n * n * 8)", "split", 0),
        ("x + m", "reverse", 0),
    ],
)
def test_a_store_keeps_what_many_loads_would_tape(decide, place, mode, restores):
    found = decide(ELIMINATION.format(place), mode=mode)
    assert len(found["restores"]) == restores
    assert bool(found["taped"]) != bool(restores)


@pytest.mark.parametrize(("index", "restores"), [("next[i]", 1), ("m - 1 - i", 0)])
def test_an_array_that_is_read_through_indices_is_restored(decide, index, restores):
    found = decide(
        f"""extern int next[];
        double *u = malloc(m * 8), *v = malloc(m * 8);
        for (int i = 0; i < m; i++) u[i] = x[i];
        for (int step = 0; step < n; step++) {{
            for (int i = 0; i < m; i++) v[i] = x[i] * u[{index}];
            for (int i = 0; i < m; i++) u[i] = v[i] + 1;
        }}
        return u[0];"""
    )
    assert len(found["restores"]) == restores


@pytest.mark.parametrize(
    ("step", "slots"), [("s += exp(x[i]) / d", 2), ("s = exp(x[i]) * s / d", 4)]
)
def test_a_quotient_is_computed_again_where_iterations_are_independent(decide, step, slots):
    loop = f"for (int i = 0; i < m; i++) {{ double d = sqrt(x[i]); {step}; }}"
    found = decide(f"double s = 1; {loop} return s;", disable=["iterations"])
    assert len(found["taped"]) == slots


HORNER = "double y = 0; for (int i = 0; i < m; i++) y = y * x[0] + x[i];"


@pytest.mark.parametrize(
    ("ending", "guarded"),
    [("return y;", False), ("return 1 / y;", True), ("x[1] = y; return y;", True)],
)
def test_no_guard_where_an_infinity_would_reach_the_only_result(decide, ending, guarded):
    found = decide(HORNER + ending)
    products = {call for call, name in found["math_call"] if name == "fma"}
    assert any(where in products for where, _, _ in found["guard"]) == guarded


def test_one_slot_serves_the_values_that_follow_from_it(decide):
    body = """double s = x[1];
        for (int i = 0; i < m; i++) {
            double e = exp2(floor(s));
            s = (e + 1) * s + (e - 3) * s * s;
        }
        return s * x[0];"""
    assert len(decide(body)["shares_source"]) == 2


def test_a_rule_has_a_line_computed_again(decide):
    body = "double s = 0; for (int i = 0; i < m; i++) s += exp(x[i]); return s;"
    assert decide(body, disable=["iterations"])["taped"]
    assert not decide(body, disable=["iterations"], rules='recompute("f", 5).')["taped"]


@pytest.mark.parametrize(
    ("name", "body", "relation"),
    [
        ("alias-scopes", COPY_BACK, "uses_alias_scopes"),
        ("checkpoints", time_loop(), "checkpointed"),
        ("first-run", samples(WRITE + READ), "skips_first_run"),
        ("guards", HORNER + "return y;", "spoils"),
        ("iterations", samples(WRITE + READ), "redone"),
        ("reread", HORNER + "return y;", "can_reread"),
        ("restore", ELIMINATION.format("malloc(n * n * 8)"), "restores"),
        ("scatters", COPY_BACK, "gathered"),
        ("shared-slots", PRODUCTS.format(end="m", extra=""), "steady_across"),
        ("trip-counts", COPY_BACK, "counted"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_each_has_a_switch(decide, name, body, relation):
    assert decide(body, result_used=False)[relation]
    assert not decide(body, disable=[name], result_used=False)[relation]


@pytest.mark.parametrize(("ending", "kept"), [("", True), ("if (n > 9) u = x;", False)])
def test_lanes_are_interleaved_unless_a_pointer_may_be_the_callers(decide, ending, kept):
    body = time_loop().replace("return u[0];", f"{ending} return u[m / 2] * u[n];")
    assert bool(decide(body, width=4)["interleaved_pointer"]) == kept


@pytest.mark.parametrize(("ending", "guarded"), [("x[1] = y;", False), ("x[1] = exp(y);", True)])
def test_a_tangent_is_guarded_if_an_infinity_may_become_finite(decide, ending, guarded):
    found = decide(f"{HORNER} {ending} return 0;", mode="forward")
    products = {call for call, name in found["math_call"] if name == "fma"}
    assert products
    assert any(where in products for where, _, _ in found["guard"]) == guarded


BELL = "double y = 0; for (int j = 0; j < m; j++) y += exp(x[j] * x[j]);"
BELLS = f"for (int i = 0; i < n; i++) {{{{ {BELL} {{}} }}}} return 0;"


class TestSpeculation:
    @pytest.mark.parametrize("body", [BELL + "return y;", BELLS.format("x[m + i] = y;")])
    def test_hot_guards_are_left_to_a_second_run(self, decide, body):
        assert decide(body, mode="forward")["speculates"]
        assert not decide(body, mode="forward", disable=["speculation"])["speculates"]

    @pytest.mark.parametrize(
        ("body", "reason"),
        [
            (BELL + "return y * rand();", "side effect"),
            (BELL + "free(x); return y;", "frees older memory"),
            (BELLS.format("x[m + i] = y; if (y > 9) abort();"), "may fail"),
            (BELLS.format("x[i % 7] = y;").replace("x[j] *", "x[j + i] *"), "long journal"),
            ("for (int i = 0; i < n; i++) x[i] = exp(x[i]); return 0;", "long journal"),
        ],
    )
    def test_obstacles(self, decide, body, reason):
        found = decide(body, mode="forward")
        assert reason in {why for why, _ in found["cannot_speculate"]}
        assert not found["speculates"]

    def test_not_if_differentiated_again(self, decide):
        assert not decide(BELL + "return y;", mode="forward", nested=True)["speculates"]


ROWS = """double *t = calloc(n + m, 8);
    for (int i = 0; i < n; i++) {{
        double row = 0;
        for (int j = 0; j < {end}; j++) row += x[i * m + j] * {vector}[j];
        t[i] = row;
    }}
    return t[n / 2];"""


class TestAscending:
    @pytest.mark.parametrize(
        ("step", "ascends"),
        [
            ("y += sin(x[i]) * x[i + m];", True),
            ("x[i] = sin(x[i]);", True),
            ("y = sin(y) * x[i];", False),
            ("y = sin(x[i]) * rand();", False),
            ("x[i] = sin(x[i + m]);", False),
        ],
    )
    def test_only_if_the_order_is_free(self, decide, step, ascends):
        found = decide(
            f"double y = 0; for (int i = 0; i < n; i++) {{ {step} }} return y;",
            disable=["lockstep", "scatters"],
        )
        assert bool(found["ascends"]) == ascends


class TestGroups:
    def test_independent_sums_go_side_by_side(self, decide):
        body = ROWS.format(end="m", vector="x")
        assert decide(body, mode="forward")["grouped"]
        assert not decide(body, mode="forward", disable=["groups"])["grouped"]

    @pytest.mark.parametrize(
        ("end", "vector", "reason"),
        [("m - i", "x", "paths differ"), ("m", "t", "reads what it writes")],
    )
    def test_obstacles(self, decide, end, vector, reason):
        found = decide(ROWS.format(end=end, vector=vector), mode="forward")
        assert reason in {why for _, why in found["cannot_group"]}
        assert not found["grouped"]

    @pytest.mark.parametrize(("argument", "packed"), [("x[i]", True), ("x[i] * y", False)])
    def test_calls_that_feed_a_recurrence_go_first(self, decide, argument, packed):
        body = f"double y = 1; for (int i = 0; i < n; i++) y *= exp({argument}); return y;"
        found = decide(body, mode="forward", result_used=False)
        assert bool(found["leads_group"]) == (packed and bool(found["vector_form"]))
        assert found["serial_loop"] and found["added_last"]

    def test_rows_of_one_array_are_compared_at_run_time(self, decide):
        body = """double *t = malloc(n * 8); memcpy(t, x, n * 8);
            for (long j = 0; j < m; j++) (t + m)[j] -= x[0] * t[j];
            return t[n / 2];"""
        assert decide(body, mode="forward", width=4)["groups_if_apart"]

    @pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 code")
    @pytest.mark.parametrize("cpu", ["znver4", "icelake-server"])
    @pytest.mark.parametrize("width", [4, 8])
    def test_strided_loads_make_no_gather(self, gradalog, cpu, width):
        write(
            "f.c",
            """#include <math.h>
            #include <stdlib.h>
            void f(long n, const double *weights, const double *x, double *y) {
                double *t = malloc(n * 8), *sums = malloc(n * 8);
                for (long i = 0; i < n; i++) t[i] = x[i] * x[i];
                for (long i = 0; i < n; i++) {
                    double row = 0;
                    for (long j = 0; j < n; j++) row += weights[i * n + j] * t[j];
                    sums[i] = row;
                }
                for (long i = 0; i < n; i++) y[i] = sums[i] * t[i];
                free(t), free(sums);
            }""",
        )
        request = ["f.c", "--function", "f", "--wrt", "x,y", "--mode", "forward", "--width", width]
        gradalog("emit", *request, "-O3", f"-march={cpu}", "-o", "f.o").succeeded()
        code = run("objdump", "-d", "f.o").succeeded().out
        assert "vfmadd" in code
        assert "vgather" not in code


class TestSiblings:
    ROTATE = "for (int i = 0; i < n; i++) x[i] = sin(x[i]) * cos({}); return x[0];"

    def test_a_sine_and_a_cosine_are_each_other_s_slopes(self, decide):
        found = decide(self.ROTATE.format("x[i]"))
        assert len(found["sibling"]) == 2
        assert {value for value, _ in found["taped"]} == {call for call, _ in found["sibling"]}

    def test_not_those_of_two_arguments(self, decide):
        assert not decide(self.ROTATE.format("x[i + 1]"))["sibling"]
