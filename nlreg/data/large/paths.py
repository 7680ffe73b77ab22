"""From paths, folders and globs to Parquet files, and the columns that their folders name."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nlreg.data.levels import number_in
from nlreg.errors import DataError

_TEXT_TABLES = re.compile(r".*\.(csv|tsv|txt)(\.(gz|bz2|xz|zip|zst))?", re.IGNORECASE).fullmatch
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://").match
_SUFFIXES = (".parquet", ".parq", ".pq", "")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def find_files(given: Sequence[str | os.PathLike[str]]) -> dict[Path, dict[str, Any]]:
    """Each file, once, with the values that folders such as year=2020 give to its rows."""
    files: dict[Path, dict[str, str]] = {}
    for each in given:
        if _ADDRESS(text := os.fspath(each)):
            raise DataError(
                f"{text!r} is not a path on this machine. For remote files, pass "
                "pyarrow.dataset.dataset(...) or dask.dataframe.read_parquet(...)."
            )
        for file, folders in _expand(Path(text).expanduser()):
            pairs = (part.partition("=") for part in folders)
            keys = {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}
            files.setdefault(file.resolve(), keys)
    return _typed(files)


def _expand(path: Path) -> list[tuple[Path, tuple[str, ...]]]:
    """The files that a path means, each with the folders whose names may hold values."""
    if path.is_file():
        _refuse_text([path])
        return [(path, path.parts[:-1])]
    roots = [path] if path.is_dir() else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not roots:
        _refuse_text([path])
        raise DataError(f"There is no file or folder {str(path)!r}.")
    found, others = [], []
    for root in roots:
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            below = file.relative_to(path if root == path else root.parent).parts
            if file.is_dir() or any(_is_hidden(part) for part in below):
                continue
            if _is_parquet(file):
                found.append((file, below[:-1] if root == path else file.parts[:-1]))
            else:
                others.append(file)
    if not found:
        _refuse_text(others)
        raise DataError(f"There are no Parquet files in {str(path)!r}.")
    return found


def _is_hidden(name: str) -> bool:
    """As Spark's _SUCCESS and _temporary are."""
    return name.startswith((".", "_")) and "=" not in name


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in _SUFFIXES:
        return True
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def _refuse_text(files: Sequence[Path]) -> None:
    for file in files:
        if _TEXT_TABLES(file.name):
            raise DataError(
                f"{str(file)!r} is a text file, and a path must lead to Parquet files. Read it "
                "with pandas.read_csv(path) or, if it is too large for memory, convert it once: "
                "polars.scan_csv(path).sink_parquet('data.parquet')."
            )


def _typed(files: dict[Path, dict[str, str]]) -> dict[Path, dict[str, Any]]:
    """A key is a number or a logical if it is one in every folder. Codes such as 007 are text."""
    typed: dict[Path, dict[str, Any]] = {file: dict.fromkeys(keys) for file, keys in files.items()}
    for name in {name for keys in files.values() for name in keys}:
        texts = {keys.get(name, _NULL_KEY) for keys in files.values()} - {_NULL_KEY}
        values: dict[str, Any] = {text: text for text in texts}
        if all(text.lower() in ("true", "false") for text in texts):
            values = {text: text.lower() == "true" for text in texts}
        elif all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
            values = {text: int(text) for text in texts}
        elif all(abs(number_in(text)) >= 0 and not re.match("0[0-9]", text) for text in texts):
            values = {text: float(text) for text in texts}
        for file, keys in files.items():
            if name in keys:
                typed[file][name] = values.get(keys[name])
    return typed
