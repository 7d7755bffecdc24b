"""What the passes know besides the module."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from gradalog.base.graphs import breadth_first
from gradalog.extract.rule_set import CATCHER, REGISTER_FORM, Rules
from gradalog.ir.module import Module
from gradalog.ir.teams import launcher_of
from gradalog.ir.values import symbol


@dataclass
class Context:
    program: Module
    """The whole, of which the module is a part."""
    rules: Rules
    mode: str
    root: str
    taken: list[str]
    """The functions whose address the program takes."""
    exported: Collection[str]
    """The functions that keep their names and signatures."""
    may_catch: bool = True
    """If not, a handler that would go on to a return stops the program."""
    catches: bool = False
    """Set by `lower_exceptions`."""
    lowered: list[str] = field(default_factory=list)
    """Set by `lower_functions`."""
    origins: dict[str, str] = field(default_factory=dict)
    """Set by `clone_callees`: the function from which each clone was made, the root's first."""

    def is_analysed(self, module: Module, name: str) -> bool:
        hidden = symbol(name) in self.rules.shielded or symbol(name).startswith(
            (REGISTER_FORM, CATCHER)
        )
        if not module.has_body(name) or hidden:
            return False
        return self.mode != "batch" or not launcher_of(module, name)

    def called_from(self, module: Module, roots: list[str]) -> list[str]:
        """The roots and all that they call, as far as they are analysed."""

        def callees(caller: str) -> Iterator[str]:
            names = (call.callee_name for call in module.function(caller).instructions())
            return (name for name in names if name and self.is_analysed(module, name))

        return breadth_first((name for name in roots if self.is_analysed(module, name)), callees)
