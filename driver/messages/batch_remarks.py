"""Words the rules' reasons why a batch runs lane by lane."""

from gradalog.driver.messages.places import Places
from gradalog.driver.messages.refusals import Message, messages
from gradalog.engine import Database

_REASONS = {
    "nested": "another request batches or differentiates this batch",
    "recursion": "it is recursive",
    "sized_stack": "it makes an array inside a loop, whose size is known only at run time",
    "large_stack": "a copy of its local variables for each lane would take over 256 KiB",
    "jump": "its assembly code jumps",
    "other_target": "it is compiled for another processor than its caller",
    "never_returns": "it never returns",
    "dead_end": "the function may abort or throw here, after it has written or allocated memory",
    "plain_dead_end": "a function that is not batched may abort or throw here",
    "fixed_point": "each lane has its own fixed-point iteration",
    "catches": "it catches exceptions",
    "state": "`{0}` depends on all that the lane has done",
    "effects": "the calls of `{0}` must keep their order",
    "strict": "volatile and atomic accesses must keep their order",
    "shared_memory": "the lanes share `{0}`, which is written here",
    "unknown_memory": "this writes through a pointer that may be the same in another lane",
    "unknown_extent": "`{0}` is written here, and the memory that the lanes use cannot be shown "
    "apart; pass distinct variables, or index only by loop counters and arguments",
    "no_vector_form": "`{0}` has no vector form",
}
_WHOLE = {reason: f"the batch runs lane by lane: {text}" for reason, text in _REASONS.items()}
_PART = {reason: f"this runs lane by lane: {text}" for reason, text in _REASONS.items()} | {
    "checked": "`{0}` is written here, so the batch runs lane by lane unless a check at run time "
    "shows the lanes' memory apart"
}


def batch_remarks(places: Places, derived: Database) -> list[Message]:
    whole = messages(places, derived["obstacle"], _WHOLE)
    return whole or messages(places, derived["lane_remark"], _PART)
