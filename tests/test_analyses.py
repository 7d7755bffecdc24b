"""Each analysis on a few lines of IR, by the rows that it must and must not derive."""

import pytest
from analysing import analyse

from gradalog.extract.rule_set import Rules

LIBRARY = """
declare ptr @malloc(i64)
declare void @free(ptr)
declare double @sin(double)
declare double @exp(double)
declare double @floor(double)
declare double @unknown(double)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""


def function(parameters, body, rest="", **options):
    return analyse(
        f"{LIBRARY}{rest}\ndefine double @f({parameters}) {{\nentry:\n{body}}}", **options
    )


def loop(body, after="", parameters="ptr %x", rest="", **options):
    """It sums the `%term` that `body` computes from `%a`, which is `x[i]`."""
    text = f"""
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %sum = phi double [ 0.0, %entry ], [ %added, %loop ]
          %p = getelementptr double, ptr %x, i64 %i
          %a = load double, ptr %p
          {body}
          %added = fadd double %sum, %term
          %next = add nuw nsw i64 %i, 1
          %done = icmp eq i64 %next, %n
          br i1 %done, label %exit, label %loop
        exit:
          %y = phi double [ %added, %loop ]
          {after}
          ret double %y
    """
    return function(f"{parameters}, i64 %n", text, rest, **options)


SQUARE = "%term = fmul double %a, %a"


class TestPointsTo:
    def test_offsets_and_strides(self):
        found = function(
            "i64 %i",
            """%pairs = alloca [100000 x { double, double }]
            %fixed = getelementptr i8, ptr %pairs, i64 24
            %second = getelementptr { double, double }, ptr %pairs, i64 %i, i32 1
            ret double 0.0""",
        )
        assert found.rows("points_to", "%fixed") == {(0, "%pairs", 24, 0)}
        assert found.rows("points_to", "%second") == {(0, "%pairs", 8, 16)}

    @pytest.mark.parametrize(
        ("flags", "offset", "places"),
        [
            ("inbounds nuw", 16, {(16, 0), (24, 0)}),
            ("inbounds", 16, {(0, 8)}),
            ("inbounds nuw", 8, {(0, 8)}),
        ],
    )
    def test_an_ascending_index_into_the_last_member_stays_there(self, flags, offset, places):
        found = function(
            "i64 %i",
            f"""%table = alloca {{ double, i64, ptr }}
            %buckets = getelementptr inbounds i8, ptr %table, i64 {offset}
            %bucket = getelementptr {flags} ptr, ptr %buckets, i64 %i
            ret double 0.0""",
        )
        assert found.rows("points_to", "%bucket", 0, "%table") == places

    def test_a_select_points_to_both_and_no_more(self):
        found = function(
            "i1 %c",
            """%one = alloca double
            %two = call ptr @malloc(i64 8)
            %three = alloca double
            %p = select i1 %c, ptr %one, ptr %two
            ret double 0.0""",
        )
        assert found.firsts("target", "%p") == {"%one", "%two"}

    def test_fields_keep_their_pointers_apart_through_a_copy(self):
        found = function(
            "",
            """%one = alloca double
            %two = alloca double
            %pair = alloca [2 x ptr]
            %copy = alloca [2 x ptr]
            %second = getelementptr i8, ptr %pair, i64 8
            store ptr %one, ptr %pair
            store ptr %two, ptr %second
            call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %pair, i64 16, i1 false)
            %at = getelementptr i8, ptr %copy, i64 8
            %p = load ptr, ptr %copy
            %q = load ptr, ptr %at
            ret double 0.0""",
        )
        assert found.firsts("target", "%p") == {"%one"}
        assert found.firsts("target", "%q") == {"%two"}

    def test_a_walking_pointer_folds_into_a_stride(self):
        found = function(
            "ptr %x, ptr %end",
            """br label %loop
            loop:
            %p = phi ptr [ %x, %entry ], [ %next, %loop ]
            %next = getelementptr i8, ptr %p, i64 8
            %done = icmp eq ptr %next, %end
            br i1 %done, label %exit, label %loop
            exit:
            ret double 0.0""",
        )
        assert (0, "%x", 0, 8) in found.rows("points_to", "%p")
        assert found.firsts("target", "%p") == {"%x"}

    def test_through_integers_and_calls(self):
        found = function(
            "",
            """%one = alloca double
            %other = alloca double
            %bits = ptrtoint ptr %one to i64
            %back = inttoptr i64 %bits to ptr
            %p = call ptr @same(ptr %back)
            ret double 0.0""",
            "define ptr @same(ptr %q) {\nentry:\nret ptr %q\n}",
        )
        assert found.firsts("target", "%p") == found.firsts("target", "same:%q") == {"%one"}

    def test_a_table_of_functions(self):
        found = function(
            "double %x, i64 %i",
            """%at = getelementptr ptr, ptr @table, i64 %i
            %callee = load ptr, ptr %at
            %y = call double %callee(double %x)
            ret double %y""",
            "@table = constant [2 x ptr] [ptr @sin, ptr @exp]",
        )
        assert found.firsts("call_target", "%y") == {"sin", "exp"}
        assert not found.rows("open_call")

    def test_a_result_in_memory_is_no_ordinary_argument(self):
        found = function(
            "double %x",
            """%result = alloca double
            %callee = load ptr, ptr @hook
            call void %callee(ptr sret(double) %result)
            %y = load double, ptr %result
            ret double %y""",
            "@hook = global ptr @make\n@other = global ptr @drop\n"
            "define void @make(ptr sret(double) %r) {\nentry:\nret void\n}\n"
            "define void @drop(ptr %p) {\nentry:\nret void\n}",
        )
        assert {callee for _, callee in found.rows("call_target")} == {"make"}


class TestTypes:
    def test_a_pointer_that_is_copied_as_two_floats(self):
        found = function(
            "ptr %x",
            """%from = alloca ptr
            %to = alloca ptr
            store ptr %x, ptr %from
            %from.high = getelementptr i8, ptr %from, i64 4
            %to.high = getelementptr i8, ptr %to, i64 4
            %low.copyload = load float, ptr %from
            %high.copyload = load float, ptr %from.high
            store float %low.copyload, ptr %to
            store float %high.copyload, ptr %to.high
            %p = load ptr, ptr %to
            %y = load double, ptr %p
            ret double %y""",
        )
        assert ("split_word", "pointer") in found.rows("refusal", "%low.copyload")

    def test_evidence_flows_both_ways_through_integers(self):
        found = function(
            "ptr %x",
            """%slot = alloca i64
            %bits = load i64, ptr %x
            store i64 %bits, ptr %slot
            %y = load double, ptr %slot
            ret double %y""",
        )
        assert found.rows("typed", "%bits") == {(0, "double")}
        assert found.firsts("object_holds", "%x") == {"double"}
        assert found.rows("active", "%bits") == {(0, "double")}

    def test_two_floats_in_one_integer(self):
        found = function(
            "ptr %x",
            """%bits = load i64, ptr %x
            %pair = bitcast i64 %bits to <2 x float>
            %high = extractelement <2 x float> %pair, i32 1
            %y = fpext float %high to double
            ret double %y""",
        )
        assert found.rows("typed", "%bits") == {(0, "float"), (4, "float")}
        assert found.rows("active", "%bits") == {(4, "float")}

    def test_a_copy_carries_each_offset_its_own_type(self):
        found = function(
            "ptr %x",
            """%local = alloca { double, i64 }
            call void @llvm.memcpy.p0.p0.i64(ptr %local, ptr %x, i64 16, i1 false)
            %at = getelementptr i8, ptr %local, i64 8
            %count = load i64, ptr %at
            %scale = sitofp i64 %count to double
            %a = load double, ptr %local
            %y = fmul double %a, %scale
            ret double %y""",
        )
        kinds = {(offset, kind) for offset, _, kind, _ in found.rows("cell_holds", "%x")}
        assert kinds == {(0, "double"), (8, "integer")}
        assert not found.rows("typed", "%count")
        assert not found.rows("conflict")
        assert not found.rows("refusal")


class TestActivity:
    def test_active_is_varied_and_useful(self):
        found = function(
            "double %x, double %c",
            """%unused = fmul double %x, %x
            %fixed = fmul double %c, %c
            %y = fmul double %x, %fixed
            ret double %y""",
            wrt=["x"],
        )
        assert "%unused" in found.firsts("varied") - found.firsts("useful")
        assert "%fixed" in found.firsts("useful") - found.firsts("varied")
        assert found.firsts("active") == {"%x", "%y", "(result)"}

    def test_rounding_and_integers_stop_a_derivative(self):
        found = function(
            "double %x",
            """%low = call double @floor(double %x)
            %whole = fptosi double %x to i32
            %back = sitofp i32 %whole to double
            %y = fadd double %low, %back
            ret double %y""",
        )
        assert found.firsts("varied") == {"%x"}
        assert not found.rows("active")

    def test_only_memory_with_derivatives_gets_a_shadow(self):
        found = function(
            "double %x",
            """%scratch = call ptr @malloc(i64 8)
            %plain = alloca double
            store double %x, ptr %scratch
            store double 2.0, ptr %plain
            store double %x, ptr @never_read
            %a = load double, ptr %scratch
            store double %a, ptr @kept
            %b = load double, ptr @kept
            %c = load double, ptr %plain
            %y = fmul double %b, %c
            ret double %y""",
            "@kept = internal global double 0.0\n@never_read = internal global double 0.0",
        )
        assert found.firsts("shadowed") == {"%scratch", "@kept"}
        assert "%c" not in found.firsts("active")

    def test_a_workspace_argument_gets_a_shadow_unasked(self):
        found = function(
            "double %x, ptr noalias %work, ptr noalias %data",
            """store double %x, ptr %work
            %a = load double, ptr %work
            %b = load double, ptr %data
            %y = fmul double %a, %b
            ret double %y""",
            wrt=["x"],
        )
        assert found.firsts("shadow_argument") == {"%work"}

    def test_a_run_time_check_only_where_the_shadow_is_in_doubt(self):
        found = function(
            "ptr %x, ptr %data, i1 %c",
            """%p = select i1 %c, ptr %x, ptr %data
            %a = load double, ptr %p
            %b = load double, ptr %x
            %y = fmul double %a, %b
            ret double %y""",
            wrt=["x"],
        )
        assert found.firsts("checked") == {"%p"}


class TestSummaries:
    def test_effects_reach_callers_and_keep_to_their_objects(self):
        found = function(
            "ptr noalias %x, ptr noalias %out",
            """call void @outer(ptr %x, ptr %out)
            %y = call double @peek(ptr %out)
            ret double %y""",
            """define void @outer(ptr %from, ptr %to) {
            entry:
              call void @inner(ptr %from, ptr %to)
              ret void
            }
            define void @inner(ptr %from, ptr %to) {
            entry:
              %a = load double, ptr %from
              store double %a, ptr %to
              ret void
            }
            define double @peek(ptr %at) {
            entry:
              %a = load double, ptr %at
              ret double %a
            }""",
        )
        moves = {("reads", "%x", 0), ("modifies", "%out", 0)}
        assert found.rows("summary", "inner") == found.rows("summary", "outer") == moves
        assert found.rows("summary", "peek") == {("reads", "%out", 0)}


class TestTape:
    def test_a_linear_loop_needs_no_floats(self):
        found = loop("%term = fmul double %a, 3.0", "store double 0.0, ptr %x")
        assert not {"%a", "%term", "%sum"} & found.firsts("needed")
        assert not found.rows("uses_tape")

    def test_cheap_values_are_recomputed_and_costly_ones_taped(self):
        found = loop(
            """%shifted = fadd double %a, 1.0
            %grown = call double @exp(double %a)
            %term = fmul double %shifted, %grown""",
            disabled=("iterations",),
        )
        assert found.rows("taped") == {("%grown", "costly")}
        assert found.firsts("reread") == {"%a"}
        assert {"%shifted", "%p", "%i"} <= found.firsts("recomputed")
        assert not found.rows("taped_trips")

    def test_a_value_carried_round_a_loop_is_taped(self):
        found = loop("%term = fmul double %a, %sum")
        assert found.rows("taped") == {("%sum", "merged")}

    @pytest.mark.parametrize(("attribute", "source"), [("", "taped"), ("noalias", "reread")])
    def test_arguments_may_alias_unless_they_say_otherwise(self, attribute, source):
        found = loop(SQUARE, "store double %y, ptr %out", f"ptr %x, ptr {attribute} %out")
        assert {name for name in ("taped", "reread") if "%a" in found.firsts(name)} == {source}

    def test_the_caller_may_overwrite_between_the_halves_of_split_mode(self):
        found = loop(SQUARE, mode="split")
        assert found.rows("taped") == {("%a", "overwritten")}
        assert not found.rows("reread")

    def test_forward_mode_keeps_nothing(self):
        found = loop(SQUARE, "store double 0.0, ptr %x", mode="forward")
        assert "%term" in found.firsts("active")
        assert not found.rows("needed")
        assert not found.rows("uses_tape")

    @pytest.mark.parametrize(
        ("after", "source"), [("", "reread"), ("store double 0.0, ptr %x", "taped")]
    )
    def test_a_callee_sees_its_callers_continuation(self, after, source):
        found = function(
            "ptr %x",
            f"%y = call double @square(ptr %x)\n{after}\nret double %y",
            """define double @square(ptr %at) {
            entry:
              %a = load double, ptr %at
              %y = fmul double %a, %a
              ret double %y
            }""",
        )
        assert {n for n in ("taped", "reread") if "square:%a" in found.firsts(n)} == {source}

    def test_a_free_waits_for_the_reverse_sweep_that_reads_the_block(self):
        found = loop(SQUARE, "call void @free(ptr %x)")
        assert found.firsts("reread") == {"%a"}
        assert found.firsts("deferred") == {"exit#1"}


class TestRefusals:
    CALL = "%y = call double @unknown(double %x)\nret double %y"

    def test_an_active_call_without_a_rule(self):
        assert function("double %x", self.CALL).rows("refusal") == {("%y", "no_rule", "unknown")}

    def test_the_same_call_is_fine_when_it_is_not_active(self):
        found = function(
            "double %x, double %c",
            """%gain = call double @unknown(double %c)
            %y = fmul double %gain, %x
            ret double %y""",
            wrt=["x"],
        )
        assert "%y" in found.firsts("active")
        assert not found.rows("refusal")

    @pytest.mark.parametrize(
        ("rule", "active"),
        [('partial("unknown", 0, "2 * x0").', True), ('inactive_function("unknown").', False)],
    )
    def test_a_rule_lifts_the_refusal(self, tmp_path, rule, active):
        (tmp_path / "own.dl").write_text(rule)
        found = function("double %x", self.CALL, rules=Rules([tmp_path / "own.dl"]))
        assert not found.rows("refusal")
        assert ("%y" in found.firsts("active")) == active

    def test_arithmetic_on_the_bits_of_a_float(self):
        found = function(
            "double %x",
            """%bits = bitcast double %x to i64
            %mixed = mul i64 %bits, 3
            %y = bitcast i64 %mixed to double
            ret double %y""",
        )
        assert found.rows("refusal") == {("%mixed", "scrambled_bits", "mul")}

    def test_flipping_the_sign_bit_is_understood(self):
        found = function(
            "double %x",
            """%bits = bitcast double %x to i64
            %flipped = xor i64 %bits, -9223372036854775808
            %y = bitcast i64 %flipped to double
            ret double %y""",
        )
        assert found.firsts("passes_signed") == {"%flipped"}
        assert not found.rows("refusal")

    def test_active_data_behind_a_global_pointer(self):
        found = function(
            "double %x",
            """%p = load ptr, ptr @buffer
            store double %x, ptr %p
            %y = load double, ptr %p
            ret double %y""",
            "@buffer = global ptr null",
        )
        assert found.rows("refusal") == set()
        assert found.rows("sparse_address") == {("%p",)}

    def test_a_copy_of_bytes_without_a_type(self):
        found = function(
            "ptr %to, ptr %from, i64 %n",
            """call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %n, i1 false)
            ret double 0.0""",
        )
        assert found.rows("refusal") == {("entry#0", "untyped_bytes", "-")}

    def test_a_function_that_never_returns(self):
        assert function("double %x", "unreachable").firsts("refusal", "(result)") == {
            "never_returns"
        }


def test_a_broken_invariant_is_noticed(tmp_path):
    (tmp_path / "own.dl").write_text('taped(Load, "costly") :- reread(Load).')
    with pytest.raises(AssertionError, match="violation_two_sources"):
        loop(SQUARE, rules=Rules([tmp_path / "own.dl"]))


@pytest.mark.parametrize(("use", "is_typed"), [("", True), ("%more = add i64 %n, 1", False)])
def test_a_parameter_that_is_counted_with_takes_no_type_from_where_it_is_stored(use, is_typed):
    found = function(
        "i64 %n, double %x",
        f"""%shared = alloca double
        %own = alloca i64
        {use}
        store i64 %n, ptr %shared
        store double %x, ptr %shared
        store i64 %n, ptr %own
        %y = load double, ptr %shared
        ret double %y""",
    )
    assert ("double" in found.firsts("object_holds", "%own")) == is_typed
