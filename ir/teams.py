"""The mark of a team function: each call of it starts a team of threads, and they all run it.

It stays an ordinary function until no request is left, so each derivative sees a plain call."""

import re

from gradalog.ir.module import Module

TEAM = '"gradalog.team"'
"""Its attribute. The value names the launcher, which starts threads on the user's runtime."""
ADDS = ' syncscope("gradalog.adds")'
"""The mark of an atomic addition whose result is unused, and of the store that stands for one."""
_LAUNCHER = re.compile(f'{TEAM}="([^"]*)"')


def team_attributes(launcher: str) -> list[str]:
    return ["noinline", "nounwind", f'{TEAM}="{launcher}"']


def launcher_of(module: Module, function: str) -> str | None:
    written = module.functions[function]
    header = written.partition("\n")[0] if isinstance(written, str) else written.suffix
    found = _LAUNCHER.search(" ".join([header, *module.attributes(header)]))
    return found[1] if found else None


def team_functions(module: Module) -> list[str]:
    return [name for name in module.bodies() if launcher_of(module, name)]


def unmark(module: Module, function: str) -> None:
    """The attribute may be in a group, or spelled out."""
    module.change_attributes(function, drop=[TEAM])
    module.edit([function], _LAUNCHER, "")
