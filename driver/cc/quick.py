"""The quick path of `cc`, for one C or C++ file that has nothing to do with derivatives.

clang runs once, with the user's own command line, and logs the job that it made of that. The object
then gets the job and the files that it read. bin/gradalog starts this in a bare interpreter, where
any import of the standard library would cost as much as a tenth of a small file's compilation.
Whatever is unusual is handed to the whole command."""

import _signal  # type: ignore[import-not-found]
import os
import sys

from gradalog.extract.frontends import carriers
from gradalog.extract.frontends.jobs import C_LANGUAGES, read_jobs

NOTE = "GRADALOG_NOTE"
SETTINGS = ("PATH", "GRADALOG_CLANG")
_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")
_UNUSUAL = (
    "@", "-MJ", "-###", "--engine", "--disable", "--tape-budget", "--timings", "--no-cache",
    "--driver-mode", "-fveclib", "-Rpass-missed=batch", "-fwhole-program-vtables",
)  # fmt: skip
_ENDING = (_signal.SIGTERM, _signal.SIGHUP, _signal.SIGINT)


def _compiler(cxx: bool, words: list[str]) -> list[str]:
    """None if it was chosen in another environment, or is ziglang's for another target."""
    with open(os.environ[NOTE], "rb", buffering=0) as file:
        settings, *commands = os.fsdecode(file.readall()).split("\n", 2)[-1].split("\0\0")
    if settings != ascii([os.environ.get(each) for each in SETTINGS]) or len(commands) != 2:
        return []
    has_target = any(word.startswith(("-target", "--target")) for word in words)
    command = commands[cxx].split("\0")
    return [] if has_target and "-nostdinc" in command else command


def _without_rules(arguments: list[str]) -> tuple[list[str], list[str]]:
    words, rules, rest = [], [], iter(arguments)
    for word in rest:
        if word == "--rules" or word.startswith("--rules="):
            rules.append(os.path.realpath(word[len("--rules=") :] or next(rest, "")))
        elif not word.startswith("-flto"):
            words.append(word)
    return words, rules


def _run(command: list[str], log: str, errors: int) -> int:
    """A signal ends the compiler, which removes its output, and then this process."""
    settings = {**os.environ, "CC_PRINT_OPTIONS": "1", "CC_PRINT_OPTIONS_FILE": log}
    arrived, children = list[int](), list[int]()

    def pass_on(number: int, _: object) -> None:
        arrived.append(number)
        for child in children:
            os.kill(child, number)

    for number in _ENDING:
        if _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, pass_on)
    actions = [(os.POSIX_SPAWN_DUP2, errors, 2)]
    children.append(os.posix_spawnp(command[0], command, settings, file_actions=actions))
    status = os.waitpid(children[0], 0)[1]
    children.clear()
    if arrived:
        _signal.signal(arrived[0], _signal.SIG_DFL)
        os.kill(os.getpid(), arrived[0])
    return status


def _contents(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def _compile(command: list[str], rules: list[str]) -> bool:
    """Tells whether it is done. If not, it has said nothing and left no object."""
    log, graph, headers, errors = (os.memfd_create("gradalog", 0) for _ in range(4))
    listing = carriers.listing(f"/dev/fd/{graph}", f"/dev/fd/{headers}")
    command += [word for each in listing for word in ("-Xclang", each)]
    if _run(command, f"/dev/fd/{log}", errors):
        return False
    jobs = read_jobs(os.fsdecode(_contents(log)))
    if len(jobs) != 1 or jobs[0].language not in C_LANGUAGES or jobs[0].suffix != ".o":
        return False
    job = jobs[0].without(*listing[::2])
    if os.path.isfile(job.output):
        is_done = False
        try:
            with open(job.output, "r+b") as file:
                files = carriers.listed(job, _contents(graph), _contents(headers))
                if code := carriers.with_sources(file.read(), job, files, rules):
                    file.seek(0)
                    file.write(code)
            is_done = bool(code)
        finally:
            if not is_done:
                os.unlink(job.output)
        if not is_done:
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
        os.execvp(command[0], command + words)
    with open(sources[0], "rb", buffering=0) as file:
        if "-c" not in flags or carriers.MENTION in file.readall():
            return False
    in_colour = os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb"
    return _compile(command + ["-fcolor-diagnostics"] * in_colour + words, rules)


def main(whole: str, arguments: list[str]) -> None:
    """`whole` is the program for all other cases, and reports what goes wrong."""
    try:
        if hasattr(os, "memfd_create") and _is_done(arguments):
            os._exit(0)
    except OSError:
        pass
    os.execv(whole, [whole, "cc", *arguments])
