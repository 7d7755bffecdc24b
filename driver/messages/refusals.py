"""Words the rules' refusals and warnings."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradalog.driver.messages.places import Places
from gradalog.engine import Row, unescape_symbol
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.metadata import Place

_TEXTS = {
    "no_rule": "a derivative flows through `{0}`, which has no body and no rule; add the file that "
    'defines it, or give --rules a file with partial("{0}", ...) or inactive_function("{0}"), '
    "or an `allocator` row if it only allocates",
    "through_text": "a float with a derivative is written as text or bytes, to a buffer, a string "
    "or a file, and may be read back here without it; keep the value in a float, or move the "
    "printing or the reading into a function with an `inactive_function` rule",
    "remembered_result": "a value with a derivative is looked up in a cache that outlives the "
    "call, and a result that an earlier call left there has no derivative; compute it anew when "
    "differentiating, or keep the cache in a local variable",
    "lazy_fill": "an integrand keeps this value for its later calls, and the library's own calls "
    "would leave it there without its derivative; compute it before the integral, or in each call",
    "warm_start": "an iteration starts from what an earlier call left, which has no derivative, "
    "and ends here as soon as it has converged; set its start inside the function (clear "
    "scratch arrays first), take a fixed number of steps, or mark it with `fixed_point_loop`",
    "fixed_point_effect": "the derivative runs further iterations of the fixed-point loop at {0}, "
    "and this may have an effect or cannot be taken back; move it out of the loop, or give the "
    "solver a `root_finder` rule",
    "fixed_point_counter": "an address follows from the count of iterations, so they are not all "
    "alike in the fixed-point loop at {0}; keep only the latest iterate, and no history",
    "fixed_point_allocates": "this memory is allocated for the next iteration of the fixed-point "
    "loop at {0}, whose state must stay in one place; update it in place, as in `x[:] = g(x)`",
    "fixed_point_untyped": "this writes state of the fixed-point loop at {0}, that is not known to "
    "be float, double or long double; assign the elements one by one, as one of those",
    "fixed_point_unowned": "this writes state of the fixed-point loop at {0}, to memory without a "
    "shadow, which split mode cannot follow; give it a shadow, or iterate on a local copy",
    "fixed_point_skipped": "this skips a fixed-point loop if its start has converged already, "
    "and would give the derivative of that start; leave the test to the loop itself",
    "fixed_point_flat": "only comparisons lead from the inputs to the state of the fixed-point "
    "loop at {0}, as in bisection; give the solver a `root_finder` rule",
    "solver_by_product": "a root finder gives a float besides its root, which has no derivative, "
    "and a result depends on it; compute it from the root after the call, or from the parameters "
    "before it; if it is the root, name its array in a `root_array` row",
    "solver_by_pointer": "the root finder `{0}` is called through a pointer; call it by name, in a "
    "function of its own if a pointer is needed",
    "formatter_writes": "this formats a value with a derivative, and `{0}` may store a float as it "
    "runs, where no derivative follows; compute that float outside the formatter",
    "inline_assembly": "a derivative flows through inline assembly; write it in C, or give the "
    "function around it a `partial` rule",
    "unknown_callee": "a derivative flows through a pointer to a function that is not among the "
    "inputs; add the file that defines it, or call it by name",
    "unsupported": "{0} is not supported in differentiated code; move it out of the function",
    "offloading": "OpenMP's offloading (`target`, `teams`) has no derivative; use `parallel` on "
    "the host, or give the function around it a custom rule",
    "fortran_feature": "a derivative flows through {0}, which has none; do that outside the "
    "function, or in a procedure with an `inactive_function` rule",
    "missing_partial": "an argument of `{0}` has a derivative but no `partial` row; add one for "
    'each float argument, with "0" if the result does not depend on it',
    "unknown_partial": "`{0}` has no built-in derivative in an order or a parameter that has one "
    "here; keep that argument constant, or give --rules a `partial` row for each argument",
    "partial_with_memory": "`{0}` is described by `partial` rows, which cannot follow the "
    "derivatives behind its pointer argument; pass the values, or supply its body and no rule",
    "partial_does_not_fit": "the partials of `{0}` do not fit this call; they need one float "
    "result, and each x0, x1... and each index must be a numeric argument",
    "input_over_active": "`{0}` may write over floats that have derivatives; read into a separate "
    "variable and assign from that",
    "type_conflict": "the same bytes may be a float with a derivative and also a {0}; keep the two "
    "in separate variables, or copy them as the type that they are",
    "split_word": "this copy of an enum or a union may move one variant's {0} as two shorter "
    "members of another; put those members in a `Box`, or copy the variants one by one",
    "copy_conflict": "some bytes of this copy may be a {0} or something else; copy the members one "
    "by one, as the types that they are",
    "untyped_bytes": "nothing shows which of these bytes of the caller's memory are floats; use "
    "typed pointers, and compile IR with -g or with alias tags (-O1 and up)",
    "scrambled_bits": "the bits of a float with a derivative go through an integer `{0}` and come "
    "back as a float; use float arithmetic or memcpy, or give the function a `partial` rule",
    "unowned_memory": "values with derivatives are kept in memory that was set up outside the "
    "request and has no shadow, and a custom rule or a copy of unknown or mixed types is "
    "given that memory; pass it as an argument with a shadow, or allocate it inside",
    "inactive_moves_pointer": "`{0}` is said to be inactive, but may move pointers that lead to "
    "values with derivatives; move the pointers outside it, or drop its rule",
    "inactive_overwrites": "`{0}` is said to be inactive, but may write over floats that have "
    "derivatives; have it write to a separate array and assign from that, or drop its rule",
    "pointer_in_constant_memory": "a pointer to values with derivatives is kept in memory without "
    "a shadow ({0}) and read back; give that memory a shadow, or keep the pointer in a local",
    "argument_is_global": "the argument with a shadow is the global `{0}`, which is also used by "
    "name; use it only through the argument",
    "unknown_address": "a float is read through an address that was made from an integer of "
    "unknown origin; keep the address in a pointer",
    "two_addresses": "two addresses are combined as integers; add an offset to one pointer instead",
    "parallel": "`{0}` hands values with derivatives to other threads or processes, which is not "
    "supported; differentiate the work of one thread, and call that in parallel",
    "unjoined": "values with derivatives reach a thread that no join is seen to follow; join each "
    "thread in the differentiated function, or differentiate the work of one thread",
    "custom_pointer": "`{0}` has a rule or a summary and returns a pointer to floats, whose shadow "
    "is not known; have it fill memory that it is given",
    "mpi_feature": "`{0}` is not among the calls of MPI that derivatives follow, which "
    "docs/guide/mpi.md lists; use one of those, or call it outside the function",
    "mpi_f08": "`{0}` is of the module `mpi_f08`, which derivatives do not follow; use `mpif.h`",
    "mpi_header": "the derivative of `{0}` needs the program's `mpi.h`, which was not found; "
    "compile through MPI's wrapper, name the function in the call, and make any IR with -g",
    "untyped_message": "floats that may have derivatives are sent or received as bytes or pairs, "
    "which carry none; give them a datatype of `float` or `double`",
    "message_in_solver": "a root finder sends floats to other ranks, and its derivative would see "
    "only one rank's equations; drop the `root_finder` rule, or gather the problem on each rank",
    "summary_misses_pointer": "derivatives may lie behind a pointer argument of `{0}` that its "
    "summary does not describe as floats; add an `array_argument` row for it, or an "
    "`inactive_argument` row if none flows that way",
    "unknown_callback": "the callback of `{0}` is not one function that is known when compiling; "
    "name it in the call, or choose between calls that each name one",
    "callback_misses_global": "a callback uses the global `{0}`, and the derivatives there cannot "
    "reach the rule of the function that calls it; pass those values in the callback's data",
    "summary_packs_floats": "`{0}` takes or returns a float with a derivative inside a struct or a "
    "vector, which a summary cannot describe; wrap it in a function that passes the floats one by "
    "one, or by pointer",
    "summary_reads_overwritten": "the derivative of `{0}` reads a global, or memory whose extent "
    "no row gives, and that may change before the reverse sweep; give it an `array_argument` row, "
    "say in `only_reads_argument` rows which calls leave it alone, or list what the derivative "
    "does read in `derivative_reads` rows. Destroy a handle outside the differentiated function",
    "summary_reads_state": "the derivative of `{0}` may read the library's state, which may change "
    "before the reverse sweep; if `{0}` depends on no such state, say so in an "
    "`only_touches_arguments` row. Otherwise describe a wrapper that takes the state as arguments",
    "summary_misses_state": "`{0}` may use derivatives in a global, or in memory that the library "
    "has kept; if it does not, say so in an `only_touches_arguments` row. Otherwise describe a "
    "wrapper that takes those numbers as arguments",
    "two_rules": "`{0}` has two custom rules for this mode; keep one of them",
    "allocator_does_not_fit": "`{0}` does not fit its `allocator` rule; it must return a pointer, "
    "and the rule must give the index of the integer argument that is the size",
    "rule_misses_global": "a function with a rule uses the global `{0}` by name, and its rule "
    "cannot follow the derivatives there; pass those values as arguments",
    "rule_needs_shadow": "the custom rule of `{0}` uses the shadow of a pointer that has none; "
    "have it test for null, or pass that memory with a shadow",
    "rule_in_place": "`{0}` overwrites its input, which its reverse function reads, and nothing "
    "tells whether that wants the old or the new values; keep them on the rule's tape",
    "rule_reads_overwritten": "the reverse function of `{0}` reads memory of unknown extent that a "
    "later call, or the caller between the halves of split mode, may overwrite; keep what it needs "
    "on the rule's tape, or name what a call leaves alone in `only_reads_argument` rules",
    "rule_loses_pointers": "this overwrites pointers that the reverse function of `{0}` follows; "
    "assign the members one by one, or keep the pointers on the rule's tape",
    "rule_memory_nested": "a custom rule's reverse function reads the caller's memory, which may "
    "be overwritten, in a derivative that is differentiated again; keep what it needs on its tape",
    "pool_outlives": "this block of a memory resource is left to the caller, whose shadow has no "
    "such resource; give the caller's containers their size before the call",
    "two_erasers": "this call may free blocks whose shadows are erased in different ways; free "
    "each allocator's blocks in a call of its own",
    "custom_width": "`{0}` has a custom rule and takes a pointer, so its rule cannot be called "
    "once for each lane; use a width of 1",
    "not_checkpointed": "the loop around this is taped whole, since it cannot be redone ({0}); "
    "docs/guide/speed.md says what a loop with checkpoints may do",
    "budget_unused": "a derivative that is differentiated again has no checkpoints, so the tape "
    "budget does not hold for it",
    "never_returns": "the function never returns, so it has no derivative",
}

_TEMPLATE_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)(?<=.)<.*>$")
_OUTLINED = re.compile(r"\.omp[_.]|^__omp_offloading|^_workshare_")
"""Of the functions that compilers make of OpenMP's regions."""
_WHOLE_CALL = ("no_rule", "unknown_callee", "inline_assembly")
"""All else that is wrong with such a call follows from that."""
_MOST_PLACES = 8


class Message(NamedTuple):
    place: Place
    cause: str
    text: str
    row: Row


def _function(place: Place) -> str:
    return f"`{_TEMPLATE_ARGUMENTS.sub('', place.function)}`"


def _as_written(trail: list[Place]) -> list[Place]:
    """A region's lines stand in the function around it."""
    places: list[Place] = []
    for place in trail:
        if places and _OUTLINED.search(places[-1].function):
            place = replace(places.pop(), function=place.function)
        places.append(place)
    return places


def _message(places: Places, row: Row, texts: dict[str, str]) -> Message:
    """It starts at the user's own line, and leaves out the calls inside libraries."""
    where, reason, detail = map(str, row)
    if (spot := places.spot(detail)) and spot.kind == "parameter":
        detail = spot.name
    else:
        detail = readable(unescape_symbol(detail).removeprefix("@"))
    cause = texts[reason].format(detail) if reason in texts else f"{reason}: {detail}"
    trail = _as_written(places.trail(where))
    place, *calls = [each for each in trail if places.is_own(each.file)] or trail
    parts = [f"{place}: in {_function(place)}: {cause}"]
    if depth := trail.index(place):
        parts.append(f"this happens inside {_function(trail[depth - 1])}")
    parts += [f"called from {_function(call)} at {call}" for call in calls]
    return Message(place, cause, "; ".join(parts), row)


def messages(places: Places, rows: Iterable[Row], texts: dict[str, str] = _TEXTS) -> list[Message]:
    """One for each line and cause."""
    found: dict[tuple[str, int, str], Message] = {}
    for each in (_message(places, row, texts) for row in rows):
        found.setdefault((each.place.file, each.place.line, each.cause), each)
    return [found[key] for key in sorted(found)]


def one_for_each_cause(found: Sequence[Message]) -> list[Message]:
    """The first names the other lines."""
    unknown = {each.row[0] for each in found if each.row[1] in _WHOLE_CALL}
    causes: dict[str, list[Message]] = {}
    for each in found:
        if each.row[1] in _WHOLE_CALL or each.row[0] not in unknown:
            causes.setdefault(each.cause, []).append(each)
    merged = []
    for first, *others in causes.values():
        lines = ", ".join(str(each.place) for each in others[:_MOST_PLACES])
        rest = f" and {len(others) - _MOST_PLACES} more lines" * (len(others) > _MOST_PLACES)
        merged.append(first._replace(text=first.text + f"; also at {lines}{rest}" * bool(others)))
    return merged
