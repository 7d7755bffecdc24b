"""The link that rustc asks for. Where there are requests, the crates that they reach are merged
into one object, which takes the place of their own."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.driver.cargo.inputs import Input, linker_inputs
from gradalog.driver.cargo.invocation import Invocation


def _refuse_if_moved(inputs: Sequence[Input]) -> None:
    """A note would lead to the old sources."""
    for each in inputs:
        if each.crate and each.crate.path.parent.resolve() != each.path.parent.resolve():
            raise InputError(
                f"`{each.crate.name}` was built in {each.crate.path.parent}, and has been moved; "
                "run `cargo clean`"
            )


def link(note: Path, arguments: list[str]) -> int:
    own = Invocation.load(note)
    inputs = linker_inputs(arguments, own)
    with scratch_folder() as folder:
        if any(each.makes_request() for each in inputs):
            # Imported here: most links need none of the pipeline.
            from gradalog.driver.cargo.merging import merged_object

            _refuse_if_moved(inputs)
            os.environ["GRADALOG_RUSTC"] = own.compiler
            code, replaced = merged_object(own, inputs)
            # An rlib stays for the C that it may hold. Nothing needs its other members now.
            gone = {str(each.path) for each in replaced if each.path.suffix == ".o"}
            first = arguments.index(str(inputs[0].path))
            arguments.insert(first, str(write_file(folder / "derivatives.o", code)))
            # A derivative may call libm where its function does not.
            arguments = [*(word for word in arguments if word not in gone), "-lm"]
        return _run(own.value("-Clinker", "cc"), arguments, folder)


def _run(linker: str, arguments: Sequence[str], folder: Path) -> int:
    escaped = ("".join(f"\\{c}" if c in "\\'\" \t" else c for c in word) for word in arguments)
    listed = write_file(folder / "arguments", os.fsencode("\n".join(escaped)))
    return subprocess.run([linker, f"@{listed}"], close_fds=False, check=False).returncode
