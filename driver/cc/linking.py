"""Links a command's inputs. If they hold a request, a merged program takes the place of the
objects that it reaches."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path

from gradalog.base.scratch import write_file
from gradalog.driver.cc.compiling import Compiler
from gradalog.driver.cc.resolving import merged_parts, rules_for
from gradalog.driver.flags import Chain, expanded
from gradalog.driver.native.linker import run_linker
from gradalog.driver.native.linker_words import options
from gradalog.driver.native.selection import Input, Object, Selection, Unbuilt
from gradalog.extract.frontends.carriers import MENTION
from gradalog.extract.frontends.inputs import Unit


def _substituted(words: Sequence[str], files: Mapping[str, list[str]]) -> Iterator[str]:
    """A driver's words, with these files in place of what the linker would get as those words.
    An input that is named again is left out, if it has changed."""
    used = set[str]()

    def given(word: str) -> list[str]:
        is_again = word in used
        used.add(word)
        return [each for each in files[word] if each == word or not is_again]

    rest = iter(words)
    for word in rest:
        if word in ("-l", "-Xlinker"):
            value = next(rest)
            whole = "-l" * (word == "-l") + value
            yield from given(whole) if whole in files else (word, value)
        elif word.startswith("-Wl,"):
            joined = re.sub(r",(-l|--library[=,]),?", ",-l", word)
            listed = expanded(joined.split(",")[1:])
            pieces = [re.split(r"^(-T|--script)=?(?=.)", each) for each in listed]
            if not any(each[-1] in files for each in pieces):
                yield word
                continue
            for piece in filter(None, (part for each in pieces for part in each)):
                yield from given(piece) if piece in files else ("-Xlinker", piece)
        elif word.startswith("-T") and word[2:] in files:
            yield from ("-T", *given(word[2:]))
        else:
            yield from given(word) if word in files else [word]


class Link:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler, self._line, self._folder = compiler, compiler.line, compiler.folder
        self._sources: dict[Object, Chain] = {}

    def compile_sources(self) -> None:
        """Beside a request they are made into IR, since their code may never be needed."""
        compiler, line = self._compiler, self._line
        named = (path for path in line.linker_inputs if path.suffix == ".o" and path.is_file())
        is_near = any(map(compiler.mentions_convention, line.chains)) or (
            bool(line.sources) and any(MENTION in path.read_bytes() for path in named)
        )
        for chain in line.chains:
            if not chain.language:
                found = Object(str(chain.source), compiler.by_clang(chain, warn=True))
            elif not is_near and (code := compiler.with_sources(chain)):
                found = Object(str(chain.source), code)
            else:
                found = Unbuilt(compiler.unit(chain))
            self._sources[found] = chain

    def _written(self, name: str, data: bytes, suffix: str = ".o") -> str:
        """Under its name, for the linker's messages."""
        name = f"{len(os.listdir(self._folder))}-{Path(name).stem[:100]}{suffix}"
        return str(write_file(self._folder / name, data))

    def _without(self, file: Input, merged: Collection[Object]) -> list[str] | None:
        """The files that take its place. An archive that is only searched can stay: its merged
        members are no longer wanted."""
        if any(each in merged for each in file.forced):
            return [self._written(x.name, x.data) for x in file.forced if x not in merged]
        others = [self._without(each, merged) for each in file.named]
        if file.script is None or all(each is None for each in others):
            return None
        nothing = self._written("merged", b"!<arch>\n", ".a")
        names = {
            each.word: [os.path.abspath(each.path)] if files is None else files or [nothing]
            for each, files in zip(file.named, others, strict=True)
        }
        return [self._written(file.word, os.fsencode(file.script.naming(names)), ".ld")]

    def _is_settled(self, unit: Unit) -> bool:
        """Its requests were resolved with all the rules and options that hold now."""
        more_rules = set(map(os.path.realpath, self._line.rules)) - set(unit.rules)
        return unit.resolved and not more_rules and unit.tuning | self._line.tuning == unit.tuning

    def _program(self, selection: Selection) -> tuple[list[Object], Collection[Object]]:
        """The merged code, and the objects that it replaces."""
        parts = [each.carried for each in selection.objects if each.carried]
        at_hand = [each for each in parts if isinstance(each, Unit)]
        if not any(unit.uses_convention for unit in at_hand):
            return [], []
        # Imported here: a link without requests needs none of the pipeline.
        from gradalog.driver.cc.reach import units_to_merge

        rules = rules_for(self._line, parts)
        merged = units_to_merge(selection, rules)
        bindings, units = selection.bindings(merged), [*merged.values()]
        tuning = reduce(or_, (unit.tuning for unit in at_hand))
        bound = [replace(unit, ir=bindings.applied(unit.ir), tuning=tuning) for unit in units]
        # Even a resolved request is resolved anew where more can be known, such as an override.
        is_alone = len(parts) == 1 and bound == units and not bindings.wrapped
        if is_alone and self._is_settled(units[0]):
            return [], []
        codes = merged_parts(self._line, rules, bound, bindings)
        return [Object("program", code) for code in codes], merged

    def _own_code(self, merged: Collection[Object]) -> dict[Object, Object]:
        """Of the sources that are not merged."""
        own: dict[Object, Object] = {}
        for source, chain in self._sources.items():
            if isinstance(source, Unbuilt) and source in merged:
                self._compiler.write_side_outputs(chain)
            elif isinstance(source, Unbuilt):
                own[source] = Object(source.name, self._compiler.plain(chain, source.unit))
            elif source not in merged:
                own[source] = source
        return own

    def write(self, draft: Path, output: Path) -> None:
        line = self._line
        given = {chain.output: source for source, chain in self._sources.items()}
        selection = Selection(line.linker_words, given)
        program, merged = self._program(selection)
        own = self._own_code(merged)
        files = {
            word: [self._written(source.name, own[source].data)] if source in own else []
            for word, source in given.items()
        }
        for file in (each for each in selection.inputs if each.word not in given):
            if (others := self._without(file, merged)) is not None:
                files.setdefault(file.word, others)
        start = [self._written(each.name, each.data) for each in program]
        first = next((x for x in selection.inputs if any(c in merged for c in x.contents())), None)
        words = line.for_linker({chain.position: chain.output for chain in line.chains})
        if first and first.word in words and not first.script:
            files[first.word], start = [*start, *files.get(first.word, [first.word])], []
        unmet = selection.unmet([*merged, *own], [*program, *own.values()])
        run_linker([*start, *_substituted(words, files)], draft, unmet, line.is_cxx, line.is_flang)
        if listing := dict(options(line.linker_words)).get("dependency-file"):
            self._mend_dependencies(Path(listing), output, selection.inputs)

    def _mend_dependencies(self, listing: Path, output: Path, inputs: list[Input]) -> None:
        """The linker has named our own files, and not those that they stood for."""
        if not listing.is_file():
            return
        names = re.findall(r"(?m)^(.+):$", os.fsdecode(listing.read_bytes()).partition("\n\n")[2])
        names = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
        names += (str(path) for file in inputs for path in file.paths())
        lasting = (n for n in names if os.path.exists(n) and not n.startswith(str(self._folder)))
        target, *files = (
            re.sub(r"[ #]", r"\\\g<0>", name).replace("$", "$$")
            for name in (str(output), *dict.fromkeys(lasting))
        )
        rule = " \\\n  ".join([f"{target}:", *files])
        write_file(listing, os.fsencode("\n\n".join([rule, *(f"{x}:" for x in files)]) + "\n"))
