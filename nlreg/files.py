"""Writing a file so that a failure, such as a full disk, leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nlreg.errors import NlregError


def as_path(path: object) -> Path:
    """The argument `path`, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise NlregError(f"path must be the name of a file, not {path!r:.60}.")
    return Path(path).expanduser()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which is renamed to `path` once it is complete."""
    target = Path(os.path.realpath(as_path(path)))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to save {target.name} in.")
    if target.exists() and not target.is_file():
        raise NlregError(f"Cannot save over {target}, which is not a file. Give a file's name.")
    draft = target.with_name(f".nlreg-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
