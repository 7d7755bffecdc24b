"""The relations that emit/ carries out, with their types. The comment on a relation's declaration
says what its rows mean, and tables.py how they are read."""

from collections.abc import Set
from typing import NamedTuple

from gradalog.emit.tables import Relations, Table

Name = str
"""Of a function, a block, an instruction, a value or an object, as `Names` gives it."""
Word = str
Index = int
Offset = int
Size = int
Part = tuple[Name, Offset]
"""A scalar inside a register."""
Usage = tuple[Word, Word, Word]
"""The way to some memory, its storage and its use."""


class Location(NamedTuple):
    block: Name
    position: int


class LoopEdges(NamedTuple):
    preheader: Name
    latch: Name


class ArrayRow(NamedTuple):
    operand: Index
    use: Word
    kind: Word
    size: Size
    lines: str
    stride: str
    length: str


class LoopPlan(Relations):
    located: dict[Name, Location]
    loop: dict[Name, LoopEdges]
    block_in_loop: Set[tuple[Name, Name]]
    counted: dict[Name, tuple[Name, int, Word, Name, int]]
    induction: dict[Name, tuple[Name, Name, Name]]
    hoisted_check: Table[Name, Name]
    checks_before: Table[Name, Name]
    hoisted_condition: Table[Name, tuple[Name, int]]
    hoisted_over: Table[Name, Name]
    operand_extent: Table[Name, ArrayRow]


class Plan(LoopPlan):
    """Of a derivative."""

    # The request and the program
    root: Name
    mode: Word
    width: int
    nested: bool
    tape_budget: str
    argument_activity: dict[Name, Word]
    result_activity: Word
    basic_block: dict[Name, tuple[Name, int]]
    immediate_dominator: dict[Name, Name]
    direct_call: dict[Name, Name]
    differentiated: Set[Name]
    may_outgrow_stack: Set[Name]
    finds_derivative: Set[tuple[Name, Name]]
    forced_miss: Set[tuple[Name, int]]

    # Derivatives in registers
    active: Table[Name, tuple[Offset, Word]]
    term: Table[Name, tuple[Index, Index, Index, str, Word]]
    guard: dict[tuple[Name, Index], Word]
    sibling: Table[Name, Name]
    passes: Table[Part, Part]
    passes_signed: Table[Part, Name]
    passes_scaled: Table[Part, Part]
    passes_masked: Table[Part, tuple[Name, Name]]
    formula_callee: dict[tuple[Name, Word], Name]
    formula_macro: dict[Name, str]
    integer_argument: Table[Name, Index]
    keeps_errno: dict[Name, Name]
    keeps_flags: Set[Name]

    # The function's own arithmetic
    default_feature: Set[Word]
    relaxed: dict[Name, Word]
    reassociated: Set[Name]
    relaxed_call: dict[Name, Name]
    vector_form: Table[tuple[Name, str], tuple[Word, Name, str, int]]

    # Shadow pointers
    has_shadow: Table[Name, Offset]
    shadow_argument: Set[Name]
    shadow_is_null: Set[Part]
    shadow_passes: dict[Part, Part]
    shadow_repeats: Set[Name]
    shadow_shifts: dict[Name, Name]
    kept_shadow: dict[Name, Word]
    finds_shadow: Table[Name, Name]
    checked: Set[Name]
    null_means_none: Set[Name]
    interleaved_pointer: Set[Part]
    sparse_address: Set[Name]
    uses_sparse_shadows: bool
    uses_alias_scopes: bool
    shadow_class: Set[Name]
    in_shadow_class: Table[Name, Name]

    # Loads and stores
    clearing_store: Table[Name, tuple[Offset, Size]]
    mirrored_store: Table[Name, Offset]
    pointer_store: Table[Name, Offset]
    retyping_address: Set[Name]
    sorted_load: Set[Part]
    sorted_store: Set[Part]

    # Copies and fills
    shadow_block: dict[Name, Name]
    run: Table[Name, tuple[Offset, Size, Word, int]]
    typed_run: Table[Name, tuple[Offset, Size, Word]]
    sorted_run: Set[tuple[Name, Offset, Size, Word]]
    blind_block: dict[Name, Word]
    uniform_block: dict[Name, Word]
    interleaved_block: dict[Name, Word]
    sparse_block: dict[Name, Word]
    partly_typed: Set[Name]
    covers_pointers: Set[Name]
    may_overlap: Set[Name]
    wipes: Set[Name]
    tagged_copy: Set[Name]
    tagged_address: Set[Name]
    tagged_takes: dict[Name, Word]
    tagged_size: Set[Size]
    untagged_kind: Table[Name, Word]
    moves_word: Table[Name, tuple[Offset, Size]]

    # The lives of memory and its shadows
    size_argument: Table[Name, Index]
    aligned_by: Table[Name, tuple[Index, int]]
    gives_zeros: Set[Name]
    frees: dict[Name, tuple[Index, Name]]
    deferred: Set[Name]
    lives_on_heap: Set[Name]
    lives_on_tape: Set[Name]
    handles_tracked: Set[Name]
    shadow_home: dict[Name, Word]
    shadow_freed: Set[Name]
    shadow_measured: Set[Name]
    shadow_maker: dict[Name, Name]
    shadow_eraser: dict[Name, Name]
    shadow_global: Set[Name]
    shadow_initial_pointer: Table[Name, tuple[Offset, Name]]
    bound_to_thread: bool
    saved_stack: Set[tuple[Name, Name]]
    rewinds_on_return: Set[Name]
    rewinds_to: dict[Name, Name]
    skips_rewind: Set[Name]
    tape_on_stack: Set[Name]
    needs_no_zeros: Set[Name]

    # Checks at run time
    stops: Table[Name, Word]
    checks_alignment: Table[Name, Size]
    checks_store: Table[Name, tuple[Offset, Size]]
    checks_file: Table[Name, tuple[Word, Index, Word]]
    cannot_add_word: Table[Name, tuple[Offset, Size]]
    expects_high_address: Table[Name, tuple[Offset, Size]]
    expects_no_pointer: Table[Name, tuple[Offset, Size]]
    expects_no_derivative: Table[Name, Part]
    meets_no_pointer: Table[Name, Offset]
    must_not_reach: Table[Name, tuple[Name, Offset, Size, Size]]
    pinned_pointer: Table[Name, tuple[Name, Offset]]
    notes_hit: Table[Name, int]
    takes_kept: Table[Name, tuple[Name, int]]

    # Ways to memory that may overlap
    notes: Table[Name, tuple[Index, Word, Word, Word]]
    notes_pointer: Table[Name, Word]
    notes_start: Set[Name]
    noted_stretch: dict[tuple[Name, Name], tuple[Name, Offset, Size]]
    block_base: dict[Name, Name]
    clashes: Table[Usage, Usage]
    may_meet_global: Set[Name]
    named_floats: Set[tuple[Name, Size]]

    # Custom rules
    custom_call: Table[Name, tuple[Word, Name]]
    misfit: Set[tuple[Name, Word, Name, Word, str]]
    must_take: Table[tuple[Name, Word], tuple[Index, str]]
    paired: Set[tuple[Name, Index]]
    result_start: dict[Name, Index]
    rule_tape: Table[Name, tuple[Index, str]]
    checks_shadow: Table[tuple[Name, Index], Word]
    checks_range: Table[Name, Index]
    must_differ: Set[tuple[Name, Name, int, Name, int]]
    way_size: dict[tuple[Name, int], Size]
    keeps_object: Table[Name, Name]
    keeps_old_bytes: Set[Name]
    keeps_old_shadow: Table[Name, Offset]
    keeps_range: Table[Name, Index]
    keeps_span: Table[Name, tuple[Index, Offset, Size]]
    keeps_visible: Set[Name]
    notes_range: Table[tuple[Name, Word, Name], tuple[Index, Index]]
    notes_ranges: Set[tuple[Name, Word, Name]]

    # Summaries
    summarised: Set[Name]
    calls_body: dict[Name, tuple[str, Word]]
    active_input: Set[tuple[Name, Index]]
    passes_callback: Table[Name, tuple[Index, str]]
    passes_derivative: Table[Name, tuple[Index, Word]]
    clears_array: Table[Name, Index]
    body_reads: Table[Name, tuple[Index, Word]]
    overwrites_input: Table[Name, Index]
    may_overwrite_input: Table[tuple[Name, Index], Index]
    must_be_apart: Table[Name, tuple[Index, Index]]
    copied_array: Table[Name, tuple[Index, Name, Word]]
    copied_if_overlapping: Table[Name, tuple[Index, Name]]
    tapes_extents: Set[Name]

    # Messages between ranks
    communicates: bool
    transport_function: dict[Word, Name]
    blocks_unseen: Set[Name]
    shadow_slots: dict[Name, int]
    deposits_shadow: Set[Name]
    most_untyped: dict[Name, Size]
    keeps_log: Set[Name]
    logged: Set[Name]

    # Fixed-point loops
    solves: dict[Name, str]
    starts_pass: Set[Name]
    notes_operand: Table[Name, Index]
    notes_floats: Table[tuple[Name, Index], tuple[Offset, Size, Word]]
    notes_birth: Table[Name, Word]
    notes_death: Table[Name, Index]
    notes_role: dict[Name, Word]
    tells_end: Set[Name]
    must_renew: Table[Name, Name]
    renews: Table[Name, Name]

    # Forward mode
    added_last: Table[Name, Index]
    last_freedom: Table[Name, Word]
    fenced_choice: Set[Name]
    speculates: bool
    journalled: dict[Name, Name]
    journals_run: dict[Name, Name]
    notes_run: Table[Name, Name]
    unguarded: Set[Name]
    tests_operand: Table[Name, Name]
    copies_tangents: dict[Name, Word]
    grouped: dict[Name, int]
    groups_if_apart: Table[Name, tuple[Name, Name, Size]]
    in_step: Set[Name]
    leads_group: Set[Name]
    plain_counter: Set[Name]

    # The reverse sweep
    both_sweeps: Set[Name]
    reversed: Set[Name]
    retraced: Set[Name]
    reverse_work: Set[Name]
    adjoint_travels: Set[Name]
    update: dict[Name, Name]
    sunk: dict[Name, Name]
    entered_if: dict[Name, tuple[Name, Name]]
    skips_to: dict[Name, Name]
    unrolls: Set[Name]
    ascends: Set[Name]
    relays_adjoint: Table[Name, tuple[Name, Name]]
    may_be_idle: Set[Name]
    awaited_term: Set[tuple[Name, Index]]
    vectorised_first: Set[Name]

    # The tape
    uses_tape: bool
    framed: Set[Name]
    in_registers: Set[Name]
    tape_in_columns: Set[Name]
    taped: Table[Name, Word]
    taped_shadow: Table[Name, Offset]
    taped_edge: Set[Name]
    taped_trips: Set[Name]
    shared_slot: dict[Name, Name]
    at_hand: Set[Name]
    shadow_at_hand: Table[Name, Offset]
    recomputed: Set[Name]
    reread: Set[Name]
    restores: Set[Name]
    keeps_whole: dict[Name, Name]

    # Checkpointing
    redone: Set[Name]
    checkpointed: dict[Name, int]
    skips_first_run: Set[Name]
    loop_gives: Table[Name, Name]
    redo_counter: Table[Name, Name]
    redo_input: Table[Name, Name]
    redo_runs: Set[tuple[Name, Name]]
    redo_variable: Table[Name, Name]
    copies_outer_state: Set[Name]
    known_to_tape: Set[Name]
    rewinds: Set[Name]
    keeps_modes: Set[Name]
    keeps_setting: dict[Name, tuple[Name, Name]]
    must_repeat: Set[Name]
    keeps_state: Set[Name]
    restores_last_state: Set[Name]
    may_hold_constants: Set[Name]
    measured: Set[Name]
    saves_object: Table[Name, tuple[Name, Word]]
    saves_value: Table[Name, Name]
    watches: Set[Name]
    watches_operand: Table[Name, tuple[Index, Word]]
    watches_range: Table[Name, tuple[Name, int]]
    finds_state: Set[Name]
    followed: Set[Name]
    calls_follower: Set[Name]
    moves_pointers: Set[Name]
    spares_shadow: Set[Name]
    unread_store: Set[Name]
    pooled: Set[Name]
    frees_to_pool: Set[Name]
    notes_shadow: Table[Name, tuple[Index, Word]]
    on_scratch: Table[Name, Word]
    silenced: Set[Name]
    silenced_branch: dict[Name, Name]

    # Iterations in lockstep
    lockstep: dict[Name, int]
    last_alone: Set[Name]
    lanes_resume: Set[Name]
    may_meet: Table[Name, tuple[Name, Name]]
    lane_step: dict[tuple[Name, Name], int]
    tested_guess: Table[Name, Name]
    may_jump: Set[tuple[Name, Name]]
    gathered: dict[tuple[Name, Name], tuple[Name, int]]
    lane_value: Set[Name]
    lane_search: Set[Name]
    lane_memory: dict[tuple[Name, Name], tuple[Name, Word, Size]]
    lane_scratch: Table[Name, Name]
    lane_block: dict[Name, Word]
    frees_nothing: Set[Name]
    lanewise: dict[Name, Word]

    # Teams of threads
    team_function: Set[Name]
    accumulates: Set[Name]
    holds_lock: Table[Name, Word]
    takes_turn: Table[Name, Word]
    adjoint_update: dict[Name, Word]
    shared_copy: dict[Name, Word]
    collective: Set[Name]
    claims: Set[Name]
    claims_by_halves: Set[Name]
    claimed_range: Table[Name, tuple[Name, Word, Name]]
    reused_range: Set[tuple[Name, Name]]
    paged_update: dict[Name, Name]

    def function_of(self, instruction: Name) -> Name:
        return self.basic_block[self.located[instruction].block][0]


class BatchPlan(Relations):
    root: Name
    width: int
    defined: dict[Name, tuple[Name, Name]]
    argument_activity: dict[Name, Word]
    obstacle: Set[tuple[Name, Word, str]]

    # Control flow
    varying: Set[Name]
    divergent: Set[Name]
    masked_function: Set[Name]
    masked_block: dict[Name, Name]
    gate: Set[Name]
    lanes_meet: Set[Name]
    defers: Set[tuple[Name, Name]]
    resumes: dict[Name, Name]
    clears_block: Table[Name, Name]
    crosses_blocks: Set[Name]
    dead_end: dict[Name, Name]
    gives_up: Set[Name]
    may_give_up: Set[Name]

    # Instructions
    lane_method: dict[Name, Word]
    interleaved: dict[Name, Size]
    common_block: dict[Name, Word]
    common_factor: Table[Name, Index]
    common_zeros: Set[Name]
    has_own_tape: Set[Name]
    interleaved_operand: dict[tuple[Name, Index], Size]
    vector_intrinsic: dict[Name, tuple[Name, Word]]
    vector_variant: dict[Name, tuple[Name, str, int]]
    stays_scalar: Table[Name, Index]
    redone_if_nan: Set[Name]

    # The check that lanes are independent
    checked_apart: Set[tuple[Name, Name]]
    checked_access: Table[Name, tuple[Word, Name, Name, Size, Name]]
    range_form: dict[Name, Word]
    range_input: Table[Name, tuple[Index, Name]]
    range_limits: dict[Name, tuple[int, int]]
    range_counter: dict[Name, tuple[int, int, int, Word]]
    range_pace: dict[Name, tuple[int, Name]]


class BoundsPlan(LoopPlan):
    may_be_lent: Table[Name, Name]
    lent_exposed: Set[Name]
    lent_written: Set[Name]
    written_parameter: Set[Index]
    takes_bounds: Set[Name]
    keeps_bounds: dict[Name, Index]
    checked_scalar: Table[Name, tuple[Index, Word]]
    checked_block: Table[Name, tuple[Index, Word]]
    checked_descriptor: Table[Name, tuple[Index, int, Name]]
    checked_handover: Table[Name, Index]
    checked_call: Table[Name, Name]
