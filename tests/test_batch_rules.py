"""What the rules derive for a batch, on IR as it is written."""

import pytest
from analysing import built_in_rules, extract

from gradalog.driver.pipeline import Analysis
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.request import named_request
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module


class Derived:
    def __init__(self, text, varying=None):
        text, rules = str(Native(text)), built_in_rules()
        module = Module(text)
        origins = {name: name for name in module.functions if module.has_body(name)}
        prepared = Prepared(text, "f", origins, frozenset(), frozenset())
        request = named_request(module, "f", "batch", varying, "module.ll", width=4)
        self.all = Analysis.extract(prepared, request, "module.ll", rules).derive(rules).derived

    def rows(self, relation):
        return {tuple(str(cell).removeprefix("f:") for cell in row) for row in self.all[relation]}

    def firsts(self, relation):
        return {row[0] for row in self.rows(relation)}

    def reasons(self):
        return {row[1] for row in self.rows("obstacle")}


DIAMONDS = """
define double @f(double %x, i1 %outer, i1 %inner, ptr %table) {
entry:
  br i1 %outer, label %fork, label %end
fork:
  %scale = load double, ptr %table
  br i1 %inner, label %left, label %join
left:
  br label %join
join:
  %chosen = phi double [ 1.0, %left ], [ %scale, %fork ]
  %product = fmul double %chosen, %x
  br label %end
end:
  %result = phi double [ 0.0, %entry ], [ %product, %join ]
  ret double %result
}"""


def test_a_uniform_branch_under_a_mask_stays_a_branch():
    derived = Derived(DIAMONDS, ["x", "outer"])
    assert derived.firsts("divergent") == {"entry"}
    assert derived.firsts("masked_block") == {"fork", "left", "join"}
    assert derived.firsts("lanes_meet") == {"end"}
    assert {"%product", "%result"} <= derived.firsts("varying")
    assert not {"%scale", "%chosen"} & derived.firsts("varying")


def test_lanes_meet_again_after_a_divergent_branch():
    derived = Derived(DIAMONDS, ["inner"])
    assert derived.firsts("divergent") == {"fork"}
    assert derived.firsts("masked_block") == {"left"}
    assert "%chosen" in derived.firsts("varying")


LOOP = """
define i64 @f(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %end
end:
  %trips = phi i64 [ %next, %loop ]
  ret i64 %trips
}"""


def test_a_counter_is_uniform_in_a_divergent_loop_and_varies_after_it():
    derived = Derived(LOOP)
    assert derived.rows("divergent_loop") == {("loop", "end")}
    assert "%trips" in derived.firsts("varying")
    assert not {"%i", "%next"} & derived.firsts("varying")


def test_a_shared_bound_leaves_a_loop_uniform():
    derived = Derived(LOOP, [])
    assert not derived.rows("varying") and not derived.rows("masked_block")


SCALING = """
define void @f(ptr noalias %out, ptr noalias %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i64, ptr %in, i64 %i
  %value = load i64, ptr %from
  %to = getelementptr i64, ptr %out, i64 INDEX
  store i64 %value, ptr %to
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}"""


def test_restrict_does_not_spare_the_check():
    derived = Derived(SCALING.replace("INDEX", "%i"))
    assert derived.rows("checked_apart") == {("%out", "%out"), ("%out", "%in")}
    assert derived.firsts("batched") == {"f"}


@pytest.mark.parametrize(
    ("index", "varying", "reason"),
    [("%value", None, "unknown_extent"), ("%i", ["in"], "shared_memory")],
)
def test_lanes_that_may_depend_on_each_other_are_not_batched(index, varying, reason):
    derived = Derived(SCALING.replace("INDEX", index), varying)
    assert derived.reasons() == {reason}
    assert not derived.rows("batched")


def test_a_load_that_lanes_modify_is_not_uniform():
    derived = Derived("""
        @total = global double 0.0
        @scale = global double 0.0
        define double @f(double %x) {
        entry:
          %scale = load double, ptr @scale
          %scaled = fmul double %x, %scale
          %old = load double, ptr @total
          %new = fadd double %old, %scaled
          store double %new, ptr @total
          %square = fmul double %new, %new
          ret double %square
        }""")
    methods = dict(derived.rows("lane_method"))
    assert "%scale" not in methods
    names = ("%scaled", "%old", "%new", "%square")
    assert [methods[name] for name in names] == ["vector", "stretch", "stretch", "vector"]


@pytest.mark.parametrize(("early", "reasons"), [("", set()), ("store i8 0, ptr %p", {"dead_end"})])
def test_a_batch_can_start_again_only_before_it_writes(early, reasons):
    derived = Derived(f"""
        declare void @abort()
        define void @f(ptr %p, i1 %bad) {{
        entry:
          {early}
          br i1 %bad, label %dead, label %end
        dead:
          call void @abort()
          unreachable
        end:
          store i8 1, ptr %p
          ret void
        }}""")
    assert derived.reasons() == reasons


@pytest.mark.parametrize(
    ("use", "interleaved"),
    [
        ("", {"%array", "%at"}),
        ("store ptr %at, ptr %out", set()),
        ("store i32 0, ptr %array", set()),
        ("%same = icmp eq ptr %at, %out", set()),
    ],
)
def test_a_local_array_is_interleaved_unless_its_layout_shows(use, interleaved):
    derived = Derived(
        f"""define double @f(double %x, i64 %i, ptr %out) {{
        entry:
          %array = alloca [8 x double]
          %at = getelementptr double, ptr %array, i64 %i
          store double %x, ptr %at
          {use}
          %first = load double, ptr %array
          ret double %first
        }}""",
        ["x", "out"],
    )
    assert derived.firsts("interleaved") == interleaved
    assert "%first" in derived.firsts("varying")
    assert ("%at" in derived.firsts("varying")) == (not interleaved)


@pytest.mark.parametrize(
    ("length", "use", "interleaved", "varying"),
    [
        ("%n", "", {"%block", "%record", "%field", "%found"}, set()),
        ("%i", "", {"%block", "%record", "%field", "%found"}, {"%count"}),
        ("%n", "store i16 0, ptr %field", {"%block", "%found"}, {"%count", "%found"}),
        ("%n", "store ptr %record, ptr %out", set(), {"%count", "%found"}),
    ],
)
def test_a_block_is_interleaved_though_a_record_holds_it(length, use, interleaved, varying):
    derived = Derived(
        f"""declare ptr @malloc(i64)
        declare void @free(ptr)
        define double @f(double %x, i32 %i, i32 %n, ptr %out) {{
        entry:
          %record = alloca {{ ptr, i32 }}
          %block = call ptr @malloc(i64 64)
          %field = getelementptr i8, ptr %record, i64 8
          store ptr %block, ptr %record
          store i32 {length}, ptr %field
          {use}
          %found = load ptr, ptr %record
          %count = load i32, ptr %field
          store double %x, ptr %found
          %first = load double, ptr %block
          call void @free(ptr %found)
          ret double %first
        }}""",
        ["x", "i", "out"],
    )
    assert derived.firsts("interleaved") == interleaved
    assert derived.firsts("varying") & {"%count", "%found"} == varying


def test_batches_and_derivatives_do_not_pay_for_each_other():
    rules = built_in_rules()

    def evaluated(names):
        found = list(names)
        for name in found:
            found += [n for n in rules.program.dependencies.get(name, ()) if n not in found]
        return set(found)

    derivative = evaluated(rules.outputs(extract(DIAMONDS).facts))
    batch = evaluated(Derived(LOOP).all)
    own = {"lane_access", "varying", "range_wanted"}
    others = {"varied", "useful", "typed", "shadowed", "chain_link", "taped"}
    assert own <= batch - derivative
    assert others <= derivative - batch
