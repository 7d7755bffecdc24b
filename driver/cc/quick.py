"""The quick path of `cc`, for one C or C++ file that has nothing to do with derivatives.

clang runs once, with the user's own command line, and logs the job that it made of that. The object
then gets the job and the files that it read. bin/gradalog starts this in a bare interpreter, where
even importing `os` would add a fortieth to a small file's time.
Whatever is unusual is handed to the whole command."""

import _signal  # type: ignore[import-not-found]
import posix
import sys

from gradalog.extract.frontends import carriers
from gradalog.extract.frontends.jobs import C_LANGUAGES, read_jobs

NOTE = "GRADALOG_NOTE"
_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")
_UNUSUAL = (
    "@", "-MJ", "-###", "--engine", "--disable", "--tape-budget", "--timings", "--no-cache",
    "--driver-mode", "-fveclib", "-Rpass-missed=batch", "-fwhole-program-vtables",
)  # fmt: skip
_ENDING = (_signal.SIGTERM, _signal.SIGHUP, _signal.SIGINT)


def settings(environment: dict[bytes, bytes]) -> str:
    """What the choice of the compiler depends on."""
    return ascii([environment.get(name) for name in (b"PATH", b"GRADALOG_CLANG")])


def _compiler(cxx: bool, words: list[str]) -> list[str]:
    """None if it was chosen in another environment, or is ziglang's for another target."""
    note = carriers.contents(carriers.decoded(posix.environ[NOTE.encode()])) or b""
    chosen_in, *commands = carriers.decoded(note).split("\n", 2)[-1].split("\0\0")
    if chosen_in != settings(posix.environ) or len(commands) != 2:
        return []
    has_target = any(word.startswith(("-target", "--target")) for word in words)
    command = commands[cxx].split("\0")
    return [] if has_target and "-nostdinc" in command else command


def _without_rules(arguments: list[str]) -> tuple[list[str], list[str]]:
    words, rules, rest = [], [], iter(arguments)
    for word in rest:
        if word == "--rules" or word.startswith("--rules="):
            from os.path import realpath

            rules.append(realpath(word.removeprefix("--rules")[1:] or next(rest, "")))
        elif not word.startswith("-flto"):
            words.append(word)
    return words, rules


def _run(command: list[str], log: str, errors: int) -> int:
    """A signal ends the compiler, which removes its output, and then this process."""
    logging = {b"CC_PRINT_OPTIONS": b"1", b"CC_PRINT_OPTIONS_FILE": log.encode()}
    arrived, children = list[int](), list[int]()

    def pass_on(number: int, _: object) -> None:
        arrived.append(number)
        for child in children:
            posix.kill(child, number)

    for number in _ENDING:
        if _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, pass_on)
    actions = [(posix.POSIX_SPAWN_DUP2, errors, 2)]
    children.append(
        posix.posix_spawn(command[0], command, posix.environ | logging, file_actions=actions)
    )
    status = posix.waitpid(children[0], 0)[1]
    children.clear()
    if arrived:
        _signal.signal(arrived[0], _signal.SIG_DFL)
        posix.kill(posix.getpid(), arrived[0])
    return status


def _contents(descriptor: int) -> bytes:
    return posix.pread(descriptor, posix.fstat(descriptor).st_size, 0)


def _compile(command: list[str], rules: list[str]) -> bool:
    """Tells whether it is done. If not, it has said nothing and left no object."""
    log, graph, headers, errors = (posix.memfd_create("gradalog", 0) for _ in range(4))
    listing = carriers.listing(f"/dev/fd/{graph}", f"/dev/fd/{headers}")
    command += [word for each in listing for word in ("-Xclang", each)]
    if _run(command, f"/dev/fd/{log}", errors):
        return False
    jobs = read_jobs(carriers.decoded(_contents(log)))
    if len(jobs) != 1 or jobs[0].language not in C_LANGUAGES or jobs[0].suffix != ".o":
        return False
    job = jobs[0].without(*listing[::2])
    if posix.stat(job.output).st_size:  # A device has none.
        code = None
        try:
            files = carriers.listed(job, _contents(graph), _contents(headers))
            with open(job.output, "r+b") as file:
                if carrying := carriers.with_sources(file.read(), job, files, rules):
                    file.seek(0)
                    file.write(carrying)
            code = carrying
        finally:
            if not code:
                posix.unlink(job.output)
        if not code:
            return False
    sys.stderr.buffer.write(_contents(errors))
    sys.stderr.flush()
    return True


def _is_done(arguments: list[str]) -> bool:
    cxx = arguments[:1] == ["--driver-mode=g++"]
    words, rules = _without_rules(arguments[cxx:])
    sources = [word for word in words if word.endswith(_SUFFIXES) and not word.startswith("-")]
    if len(sources) != 1 or "-" in words or any(word.startswith(_UNUSUAL) for word in words):
        return False
    if not (command := _compiler(cxx, words)):
        return False
    flags = {word for before, word in zip(["", *words], words, strict=False) if before[:2] != "-X"}
    if flags & {"-E", "-M", "-MM"}:
        posix.execv(command[0], command + words)
    if "-c" not in flags or carriers.MENTION in (carriers.contents(sources[0]) or b""):
        return False
    in_colour = posix.isatty(2) and posix.environ.get(b"TERM", b"dumb") != b"dumb"
    return _compile(command + ["-fcolor-diagnostics"] * in_colour + words, rules)


def main(whole: str, arguments: list[str]) -> None:
    """`whole` is the program for all other cases, and reports what goes wrong."""
    try:
        if hasattr(posix, "memfd_create") and _is_done(arguments):
            posix._exit(0)
    except OSError:
        pass
    posix.execv(whole, [whole, "cc", *arguments])
