"""The code of a merged program, from the cache of builds if that has it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gradalog.base.timings import stage
from gradalog.driver.builds import cached_build
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.extract.frontends.inputs import Unit
from gradalog.extract.frontends.restoring import Sources
from gradalog.extract.rule_set import Rules


@stage("loading rules")
def rules_for(line: CommandLine, parts: Iterable[Unit | Sources]) -> Rules:
    """The line's, and those that the parts of the program were compiled with."""
    files = [*line.rules, *(Path(path) for part in parts for path in part.rules)]
    distinct = {os.path.realpath(path): path for path in reversed(files)}
    return Rules([*reversed(distinct.values())], line.engine)


def merged_parts(
    line: CommandLine,
    rules: Rules,
    units: Sequence[Unit],
    bindings: Bindings,
    suffix: str | None = None,
) -> list[bytes]:
    """Without a suffix, objects for the linker. The `bindings` have been applied."""

    def build() -> list[bytes]:
        # Imported here: plain files and finished builds need none of the pipeline.
        from gradalog.driver.cc.merging import merged_code, open_units

        return merged_code(open_units(units, line, rules), units, bindings, suffix, line.cpu)

    inputs = "cc", units, line.tuning, line.cpu, bindings.wrapped, suffix
    # A profile changes while its name stays.
    reads_profile = any("-use" in each and "=" in each for u in units for each in u.back_end)
    parts = cached_build(inputs, rules, line.use_cache and not reads_profile, build)
    return [*map(bindings.needing_real, parts)]
