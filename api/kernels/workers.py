"""Shares out the rows of a map, or the passes of a Jacobian, among a team of threads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gradalog.emit.statics import shared_statics
from gradalog.ir.teams import team_attributes, team_functions
from gradalog.ir.types import I64, VOID
from gradalog.ir.values import Value, integer
from gradalog.kernels.interface import MEMBER_COUNT, MEMBER_INDEX, Settings
from gradalog.kernels.kernel import Kernel, Named, Writer
from gradalog.kernels.requests import HAS_THREADS, shared_state

_LAUNCH, _CHOOSE_SIZE = "gradalog.workers.launch", "gradalog.workers.choose_size"


def starts_teams(kernel: Kernel) -> bool:
    module = kernel.program.module
    return bool(teams := set(team_functions(module))) and not teams.isdisjoint(
        module.reachable([kernel.name])
    )


def _obstacle(inner: Kernel, callees: Sequence[str]) -> str:
    """Why two runs cannot go on at once, if they cannot."""
    if starts_teams(plain := inner.users or inner):
        return HAS_THREADS
    if state := shared_state(plain):
        return state
    is_shadowed = shared_statics(inner.program.module.reachable(callees))
    return "needs the shadow of a global variable" if is_shadowed else ""


class Worker(Writer):
    """Writes the kernel that each worker runs."""

    def __init__(
        self, outline: Kernel, inner: Kernel, callees: Sequence[str], count: int, settings: Settings
    ) -> None:
        """It will call the `callees`, which are made from `inner`."""
        if count != 1 and (obstacle := _obstacle(inner, callees)):
            settings.warn(f"`{inner.label}` {obstacle}, so it gets one worker")
            count = 1
        super().__init__(outline, "worker")
        self._count = count
        if count != 1:  # An exception of C++ must reach the guard, from derivatives too.
            marks = (each for each in team_attributes(_LAUNCH) if each != "nounwind")
            self.builder.function.suffix = " ".join([*marks, "uwtable"])

    @contextmanager
    def share(self, tasks: Value) -> Iterator[tuple[Value, Value]]:
        """A loop over this worker's part. Gives the task's number, and whether it is its first."""
        builder, end = self.builder, tasks
        first: Value = integer(0)
        if self._count != 1:
            index, size = (builder.call(name, I64) for name in (MEMBER_INDEX, MEMBER_COUNT))
            ends = (
                builder.binary("mul", tasks, x) for x in (index, builder.binary("add", index, 1))
            )
            first, end = (builder.binary("udiv", each, size) for each in ends)
        with builder.repeat(builder.binary("sub", end, first)) as number:
            yield builder.binary("add", first, number), builder.compare("eq", number, 0)

    def run_from(self, caller: Writer, tasks: Value, inputs: Named, outputs: list[Value]) -> None:
        """Finishes the kernel. No more workers start than there are `tasks`."""
        operands = caller.operands(self.finish(), inputs, outputs)
        if self._count != 1:
            caller.builder.call(_CHOOSE_SIZE, VOID, integer(self._count), tasks)
        caller.builder.call(self.kernel.name, VOID, *operands)
