"""Makes the IR of an object from the sources and the job that it carries."""

import os
import re
import zlib
from ast import literal_eval
from functools import cached_property
from pathlib import Path

from gradalog.base.cache import cached, code_digest
from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder
from gradalog.extract.frontends import carriers, clang
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.jobs import Job
from gradalog.extract.frontends.toolchain import installed_clangs, toolchain

_ASKS_NEARBY = re.compile(rb'__has_include\s*\(\s*"')


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


class Sources:
    def __init__(self, payload: bytes) -> None:
        rules, _, self._rest = payload.partition(b"\n")
        self.rules: tuple[str, ...] = tuple(literal_eval(rules.decode()))

    @cached_property
    def _parts(self) -> tuple[str, list[str], dict[str, bytes | int]]:
        """Where the job ran, its words, and each file that it read or else that one's checksum."""
        folder, words, files = literal_eval(self._rest.decode())
        return folder, words, files

    @property
    def folder(self) -> str:
        return self._parts[0]

    @property
    def job(self) -> Job:
        return Job(self._parts[1])

    def _trusted_job(self) -> Job:
        """An object does not choose which programs and plugins a link runs."""
        compiler, _, *options = clang.bare(self.job).without("-load", "-fpass-plugin").words
        chosen = compiler if compiler in installed_clangs() else toolchain().front_end()
        return Job([chosen, "-cc1", *options])

    def _made(self, code: Elf, scratch: Path) -> bytes:
        folder, _, files = self._parts
        if not os.path.isdir(folder):
            os.makedirs(folder := f"{scratch}/gone{os.path.abspath(folder)}")
        now = {name: _contents(Path(folder, name)) for name in files}
        kept = {name: text for name, text in files.items() if isinstance(text, bytes)}
        lost = {name: text for name, text in kept.items() if now[name] != text}
        changed = [
            name
            for name, checksum in files.items()
            if name not in kept and zlib.crc32(now[name] or b"") != checksum
        ]
        job = self._trusted_job().adding(*clang.overlay(lost, scratch, folder))
        ir = clang.plain_ir(clang.listing_files(job, scratch), scratch, folder)
        changed += clang.listed_files(job, scratch, folder).keys() - {"", *files}
        # A file that was only asked about is not listed, and may have come or gone. An installed
        # header is taken to ask for installed ones, unless it puts the name in quotes.
        asking = kept | {job.source: kept.get(job.source, b"") + carriers.macros(job)}
        changed += [name for name, text in asking.items() if b"__has_include" in text]
        changed += [name for name, text in now.items() if _ASKS_NEARBY.search(text or b"")]
        if changed:
            compiling = job.adding("-w", "-emit-obj")
            again = clang.run_job(compiling, Path(job.source), scratch / "out.o", folder=folder)
            if Elf(again).loaded() != code.loaded():
                raise InputError(f"{changed[0]} no longer gives the same code")
        return ir

    def ir(self, code: Elf) -> bytes:
        """It is that of `code`, whatever has become of the files since."""

        def make() -> bytes:
            with scratch_folder() as scratch:
                return zlib.compress(self._made(code, scratch), 1)

        key = code_digest("extract.frontends") + self._rest
        return zlib.decompress(cached("units", key, make))
