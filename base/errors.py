"""The errors that users see, whichever stage finds the fault."""


class InputError(Exception):
    """Input that cannot be used. The text gives the place, the cause and the remedy."""


class Refusal(InputError):
    """The rules found no derivative that is sure to be right. The text lists every cause, and
    `file` and `line` say where the first is. The line is 0 if it is not known."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.file, self.line = file, line
