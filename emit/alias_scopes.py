"""Tells LLVM that the program's memory, its shadows and the tape are apart."""

from collections.abc import Sequence

from gradalog.emit.plan import Plan
from gradalog.ir.builder import Attachments
from gradalog.ir.metadata import Metadata


class AliasScopes:
    """The scopes hold within one call of a derivative, so one that uses them is not inlined."""

    def __init__(self, metadata: Metadata, plan: Plan) -> None:
        self._metadata, self._plan = metadata, plan
        self.in_use = plan.uses_alias_scopes
        self._shadow, self._tape = self.new_domain(2)
        classes = plan.shadow_class
        self._classes = dict(zip(classes, self.new_domain(len(classes)), strict=True))

    def new_domain(self, count: int) -> list[str]:
        domain = self._metadata.add_distinct()
        return [self._metadata.add_distinct(domain) for _ in range(count)]

    def _attachments(self, inside: Sequence[str], apart: Sequence[str]) -> Attachments:
        lists = (("alias.scope", inside), ("noalias", apart)) if self.in_use else ()
        return tuple((kind, self._metadata.add(*scopes)) for kind, scopes in lists if scopes)

    def primal(self) -> Attachments:
        return self._attachments([], [self._shadow, self._tape])

    def shadow(self, address: str) -> Attachments:
        classes = self._plan.in_shadow_class[address]
        own = [self._classes[name] for name in classes]
        others = [scope for scope in self._classes.values() if own and scope not in own]
        return self._attachments([self._shadow, *own], [self._tape, *others])

    def tape(self, column: str | None = None, columns: Sequence[str] = ()) -> Attachments:
        own = [column] if column else []
        return self._attachments([self._tape, *own], [each for each in columns if each != column])
