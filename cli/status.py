"""Turns whatever ends a command into a message and an exit status."""

import os
import signal
import sys
from collections.abc import Callable

from gradalog.base.errors import InputError
from gradalog.base.scratch import NO_ROOM
from gradalog.engine import DatalogError
from gradalog.ir.code import IRError


def drop_output() -> None:
    """Python would try to write it again when it ends."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _system_message(error: OSError) -> str:
    if error.errno not in NO_ROOM:
        return f"{error.filename or 'a file'}: {error.strerror}"
    if error.filename is None:  # Every other write names its file.
        drop_output()
    name = error.filename or "standard output"
    return f"cannot write {name}: {error.strerror}; make room there, or choose another place"


def exit_status(command: Callable[[], int]) -> int:
    """GRADALOG_TRACEBACK=1 lets a fault of our own show its traceback."""
    try:
        try:
            return command()
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except (InputError, DatalogError, IRError) as error:
        message = str(error).rstrip()
    except BrokenPipeError:
        drop_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        message = _system_message(error)
    except UnicodeEncodeError as error:
        message = f"{error.object[:200]!a} cannot be written in {error.encoding}; use another name"
    except MemoryError:
        message = "out of memory; give the command more, or a smaller program"
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("GRADALOG_TRACEBACK"):
            raise
        message = (
            f"this is a fault of gradalog, not of your program: {type(error).__name__}: {error}\n"
            "Run again with GRADALOG_TRACEBACK=1, and report what that prints."
        )
    print(f"gradalog: error: {message}", file=sys.stderr)
    return 1
