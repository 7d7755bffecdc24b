"""Tells the launcher, bin/gradalog, how to take the quick path of `cc` next time."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from gradalog.base.cache import store
from gradalog.driver.cc.quick import NOTE, settings
from gradalog.extract.frontends.toolchain import toolchain


def leave_note() -> None:
    """Two lines for the shell: the interpreter, and the folder of our packages. Then, for the quick
    path, the environment that the compiler was chosen in, and its commands for C and for C++."""
    if not (name := os.environ.get(NOTE)):
        return
    chosen = settings(dict(os.environb))
    for program, *flags in (toolchain().compiler(cxx=cxx) for cxx in (False, True)):
        chosen += "\0\0" + "\0".join([shutil.which(program) or program, *flags])
    note = os.fsencode(f"{sys.executable}\n{Path(__file__).parents[2]}\n{chosen}")
    with suppress(OSError):
        if Path(name).read_bytes() == note:
            return
    store(Path(name), note)
