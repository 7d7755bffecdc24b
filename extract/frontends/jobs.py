"""The commands that clang's driver makes of a command line, as `-###` prints them.
They spell each option in one way. The quick path of `cc` uses this file, so it imports nothing."""

_ESCAPES = (("\\\\", "\0b", "\\"), ('\\"', "\0q", '"'), ("\\$", "\0d", "$"))
_SUFFIXES = {"-emit-llvm": ".ll", "-emit-llvm-bc": ".bc", "-emit-obj": ".o", "-S": ".s"}
C_LANGUAGES = {"c": "c", "cpp-output": "c", "c++": "c++", "c++-cpp-output": "c++"}
"""By clang's names for its inputs."""


class Job:
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.is_front_end = words[1:2] in (["-cc1"], ["-fc1"])

    def values(self, option: str) -> list[str]:
        """Whether they follow it or are joined to it by `=`."""
        words, joined = self.words, f"{option.rstrip('=')}="
        found = [word.removeprefix(joined) for word in words if word.startswith(joined)]
        return found + [words[at] for at in range(1, len(words)) if words[at - 1] == option]

    def value(self, option: str) -> str:
        """The last one, or nothing."""
        return "".join(self.values(option)[-1:])

    @property
    def _source_at(self) -> int:
        marks = [at for at, word in enumerate(self.words) if word == "-x" and self.is_front_end]
        return marks[-1] + 2 if marks else len(self.words) - 1

    @property
    def source(self) -> str:
        return self.words[self._source_at]

    @property
    def language(self) -> str:
        return self.value("-x") if self.is_front_end else ""

    @property
    def output(self) -> str:
        return self.value("-o")

    @property
    def suffix(self) -> str:
        """For the code that it writes, if it writes any."""
        if not self.is_front_end:
            return ".o"
        return next((suffix for flag, suffix in _SUFFIXES.items() if flag in self.words), "")

    def reading(self, source: str, language: str = "") -> "Job":
        words, at = list(self.words), self._source_at
        words[at - 1 : at + 1] = language or words[at - 1], source
        return Job(words)

    def adding(self, *words: str) -> "Job":
        """The later of two options wins, and so does one more action."""
        return Job([*self.words, *words])

    def dropping(self, *switches: str) -> "Job":
        return Job([word for word in self.words if word not in switches])

    def without(self, *options: str) -> "Job":
        """Less these and their values. One that ends in `=` has no value after it."""
        joined = tuple(f"{option.rstrip('=')}=" for option in options)
        kept, words = [], iter(self.words)
        for word in words:
            if word in options:
                next(words, None)
            elif not word.startswith(joined):
                kept.append(word)
        return Job(kept)

    def writing(self, output: str) -> "Job":
        """The file's name comes last."""
        return self.without("-o").adding("-o", output)


def read_jobs(text: str) -> list[Job]:
    """Each is a line of quoted words."""
    text = '"' + f"\n{text}".partition('\n "')[2]
    for escape, mark, _ in _ESCAPES:
        text = text.replace(escape, mark)
    pieces, lines = text.split('"'), list[list[str]]()
    for gap, word in zip(pieces[::2], pieces[1::2], strict=False):
        for _, mark, character in _ESCAPES if "\0" in word else ():
            word = word.replace(mark, character)
        if gap != " ":
            lines.append([])
        lines[-1].append(word)
    return [Job(words) for words in lines if len(words) > 1]
