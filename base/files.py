"""Writes files and folders whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, uninterrupted, write_file


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    seen = {os.path.realpath(path) for path in inputs}
    for path in outputs:
        if os.path.realpath(path) in seen:
            raise InputError(f"{path} is already an input or an output; choose another name")
        seen.add(os.path.realpath(path))


@contextmanager
def drafting(output: Path, within: Path, name: str) -> Iterator[Path]:
    """A place in a new scratch folder for a draft of `output`, which a failure there names."""
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(scratch_folder(within)) / name
        except OSError as error:
            cause = error.strerror
            raise InputError(f"cannot write {output}: {cause}; choose another place") from None
        try:
            yield draft
        except OSError as error:
            if (path := Path(str(error.filename))).is_relative_to(draft):
                error.filename = str(output / path.relative_to(draft))
            raise


def move_together(moves: list[tuple[Path, Path]]) -> None:
    """Renames each source to its target, which must not exist, or else none of them."""
    with uninterrupted(), ExitStack() as undo:
        for source, target in moves:
            os.replace(source, target)
            undo.callback(os.replace, target, source)
        undo.pop_all()


@contextmanager
def staged(path: Path, is_folder: bool = False) -> Iterator[Path]:
    """A place to write that becomes `path` only if all goes well."""
    if path.is_dir() and not is_folder:
        raise InputError(f"{path} is a folder; name a file to write")
    if path.exists() and not (path.is_file() or is_folder):  # A device cannot be replaced.
        with scratch_folder() as folder:
            yield folder / path.name
            write_file(path, (folder / path.name).read_bytes())
        return
    final = Path(os.path.realpath(path))
    with drafting(path, final.parent, final.name) as draft:
        yield draft
        if is_folder and final.exists():
            move_together([(final, draft.with_suffix(".old")), (draft, final)])
        else:
            os.replace(draft, final)
