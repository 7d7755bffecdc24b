"""What an object from `gradalog cc -c` carries for the link: its IR, or the files and the job from
which that can be made. The quick path of `cc` uses this file, so it imports next to nothing."""

import posix
import sys
import zlib

from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.jobs import Job

SECTION = ".gradalog"
FORMAT = 2
MENTION = b"enzyme"
"""All of the convention's names and attributes contain it."""

_INSTALLED = ("-internal-isystem", "-internal-externc-isystem", "-cxx-isystem", "-idirafter")
_UNLISTED = ("-fmodule-file", "-fprebuilt-module-path", "-load", "-fpass-plugin", "-ivfsoverlay")
"""Options that bring in more than the files that clang lists."""


def fingerprint(elf: Elf) -> int:
    return zlib.crc32(repr((sorted(elf.symbols.defined), sorted(elf.symbols.needed))).encode())


def carrying(elf: Elf, payload: bytes, members: str) -> bytes:
    """`members` are those of the header, in JSON. Code that is not 64-bit ELF stays as it is."""
    header = f'{{"format": {FORMAT}, "symbols": {fingerprint(elf)}, {members}}}\n'
    # For a small file, clearing zlib's usual tables would take longer than compressing it.
    packer = zlib.compressobj(1, memLevel=8 if len(payload) > 1 << 16 else 4)
    return elf.with_section(SECTION, packer.compress(header.encode() + payload) + packer.flush())


def listing(graph: str, headers: str) -> list[str]:
    """Options with which a job writes what it reads to these two files. The list alone leaves out
    the system's headers, unless the user's -MMD is made to name them too, and the graph alone
    leaves out those of -include."""
    return ["-dependency-dot", graph, "-header-include-file", headers]


def decoded(text: bytes) -> str:
    return text.decode(sys.getfilesystemencoding(), "surrogateescape")


def contents(path: str) -> bytes | None:
    try:
        descriptor = posix.open(path, posix.O_RDONLY | posix.O_NONBLOCK)
    except OSError:
        return None
    try:
        return posix.pread(descriptor, posix.fstat(descriptor).st_size, 0)
    except OSError:
        return None
    finally:
        posix.close(descriptor)


def listed(job: Job, graph: bytes, headers: bytes, folder: str = "") -> dict[str, bytes]:
    """The contents of each file that the job read in `folder`, by the name that clang used.
    One that is not found has none, and the empty name."""
    text = decoded(graph + headers).replace("\\\\", "\0").replace("\\", "").replace("\0", "\\")
    drawn, _, named = text.partition("\n}\n")
    labels = [rest.partition('"];\n')[0] for rest in f"{drawn}\n".split(' label="')[1:]]
    root, files = job.value("-isysroot") or "/", dict[str, bytes]()
    # The graph leaves out the root, which is `/` unless it is given.
    tops = {name.partition("/")[0] for name in labels}
    absent = {top for top in tops if not posix.access(f"{folder or '.'}/{top}", posix.F_OK)}
    choices = [(name, root + name)[name.partition("/")[0] in absent :] for name in labels]
    others = job.source, *job.values("-include-pch"), *named.split("\n")[:-1]
    for paths in [*((name,) for name in others), *choices]:
        for path in (each for each in paths if each not in files):
            whole = path if path[:1] == "/" else f"{folder or '.'}/{path}"
            if (found := contents(whole)) is not None:
                files[path] = found
        if files.keys().isdisjoint(paths):
            files[""] = b""
    return files


def macros(job: Job) -> bytes:
    """The definitions among its options."""
    joined = (word for word in job.words if word.startswith("-D"))
    return " ".join([*job.values("-D"), *joined]).encode(errors="replace")


def may_have_convention(job: Job, files: dict[str, bytes]) -> bool:
    return any(MENTION in text for text in (macros(job), *files.values()))


def with_sources(code: bytes, job: Job, files: dict[str, bytes], rules: list[str]) -> bytes | None:
    """The object, for a link to make its IR if a request comes near it. None if that must be made
    now. Of installed and precompiled headers, which are large, just the checksums are kept."""
    is_listed = "" not in files and "-fmodules" not in job.words
    is_listed = is_listed and not any(word.startswith(_UNLISTED) for word in job.words)
    if not is_listed or may_have_convention(job, files) or MENTION + b"_" in code:
        return None
    folders = [f"{folder}/" for option in _INSTALLED for folder in job.values(option)]
    large = ("/usr/include/", "/usr/lib/", *(each for each in folders if each[0] == "/"))
    large += tuple(job.values("-include-pch"))
    kept = {
        name: zlib.crc32(text) if name.startswith(large) and name != job.source else text
        for name, text in files.items()
    }
    payload = f"{rules!a}\n{(posix.getcwd(), job.words, kept)!a}"
    return carrying(Elf(code), payload.encode(), '"sources": true')
