"""The container of a saved model: a ZIP archive of a version, a JSON document and its arrays.

ZIP's checksums find damage. Every size is checked before the memory for it is taken.
"""

import io
import json
import math
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from nlreg import __version__
from nlreg.errors import NlregError
from nlreg.records import require

MAX_FILE_BYTES = 2_000_000_000
MAX_JSON_BYTES = 100_000_000
MAX_JSON_BRACKETS = 2_000_000
# nlreg does not compress, but another tool that repacks a file may.
MAX_EXPANSION_BYTES = 16_000_000
_MAX_HEADER_BYTES = 100_000
_CHUNK_BYTES = 1 << 22

_HEADER, _DOCUMENT, _ARRAYS = "format.json", "model.json", "arrays.bin"
_CODES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
DTYPES = {np.dtype(code).name: np.dtype(f"<{code}") for code in _CODES}


class Refused(NlregError):
    """A file that is not damaged, and still cannot be written or opened."""


def check_limit(what: str, size: int, limit: int) -> None:
    """Refuse a file past one of the format's limits."""
    if size > limit:
        raise Refused(
            f"The file is too large: it has {size:,} {what}, and the limit is {limit:,}. "
            "Save the model with data=False."
        )


def _check_text(text: bytes) -> None:
    """Brackets are limited too, as each becomes a list or dict of thirty times its size."""
    check_limit("bytes of JSON", len(text), MAX_JSON_BYTES)
    check_limit("JSON brackets", text.count(b"[") + text.count(b"{"), MAX_JSON_BRACKETS)


def write(file: IO[bytes], version: int, records: list[Any], arrays: Sequence[np.ndarray]) -> None:
    """Write an archive. Equal contents give equal bytes."""
    header = {"format": "nlreg", "version": version, "written_by": __version__}
    layout = [{"dtype": array.dtype.name, "shape": array.shape} for array in arrays]
    document = {"arrays": layout, "records": records}
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    _check_text(text)
    size = len(text) + sum(array.nbytes for array in arrays) + _MAX_HEADER_BYTES
    check_limit("bytes", size, MAX_FILE_BYTES)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w") as member:
            for array in arrays:
                member.write(_bytes_of(np.ascontiguousarray(array, DTYPES[array.dtype.name])))


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


class _BoundedReads:
    """A file that refuses long reads, since zipfile parses a directory of any length."""

    def __init__(self, file: IO[bytes]) -> None:
        self.seek, self.tell, self.seekable, self._file = file.seek, file.tell, file.seekable, file
        self.most = _MAX_HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        require(size <= self.most, "it lists far more members than a model has")
        return self._file.read(size)


def read(file: IO[bytes], newest: int) -> tuple[int, list[Any], list[np.ndarray]]:
    """The version, records and arrays of an archive in a format up to `newest`."""
    size = file.seek(0, io.SEEK_END)
    check_limit("bytes", size, MAX_FILE_BYTES)
    bounded = _BoundedReads(file)
    with zipfile.ZipFile(bounded) as archive:
        bounded.most = MAX_FILE_BYTES
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        require(sizes.get(_HEADER, math.inf) <= _MAX_HEADER_BYTES, f"it has no valid {_HEADER}")
        version = _version(json.loads(_read_member(archive, _HEADER)), newest)
        require(sizes.keys() == {_HEADER, _DOCUMENT, _ARRAYS}, "its members are not a model's")
        unpacked, most = sum(sizes.values()), size + MAX_EXPANSION_BYTES
        require(unpacked <= most, f"unpacked, it has {unpacked:,} bytes, and the limit is {most:,}")
        check_limit("bytes of JSON", sizes[_DOCUMENT], MAX_JSON_BYTES)
        _check_text(text := _read_member(archive, _DOCUMENT))
        document = json.loads(text)
        return version, document["records"], _arrays(archive, document["arrays"], sizes[_ARRAYS])


def _version(header: Any, newest: int) -> int:
    version = header["version"]
    is_valid = header["format"] == "nlreg" and type(version) is int and version > 0
    require(is_valid, "its header is invalid")
    if version > newest:
        raise Refused(
            f"It was saved by a newer nlreg ({header.get('written_by')!s:.20}) in format version "
            f"{version}, and nlreg {__version__} opens versions up to {newest}. Upgrade nlreg."
        )
    return version


def _open(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # zipfile can bound what it unpacks at a time for these two methods only.
    methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
    require(
        archive.getinfo(name).compress_type in methods,
        f"{name} is compressed by an unsupported method",
    )
    return archive.open(name)


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with _open(archive, name) as member:
        return member.read(archive.getinfo(name).file_size)


def _arrays(archive: zipfile.ZipFile, layout: list[Any], size: int) -> list[np.ndarray]:
    forms = [(tuple(each["shape"]), DTYPES[each["dtype"]]) for each in layout]
    for shape, _ in forms:
        valid = all(type(side) is int and 0 <= side <= MAX_FILE_BYTES for side in shape)
        require(valid and len(shape) <= 8, "an array has an impossible shape")
    needed = sum(math.prod(shape) * dtype.itemsize for shape, dtype in forms)
    require(needed == size, f"its arrays need {needed:,} bytes, but it holds {size:,}")
    arrays = []
    with _open(archive, _ARRAYS) as member:
        for shape, dtype in forms:
            buffer = _bytes_of(array := np.empty(shape, dtype))
            for start in range(0, len(buffer), _CHUNK_BYTES):
                part = buffer[start : start + _CHUNK_BYTES]
                part[:] = member.read(len(part))
            require(
                dtype.kind != "b" or np.max(buffer, initial=0) <= 1, "a boolean is neither 0 nor 1"
            )
            arrays.append(array.astype(dtype.name, copy=False))
    return arrays
