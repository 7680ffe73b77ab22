"""Taking saved models apart and packing them again, from docs/format.md alone."""

import functools
import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import nlreg as nl
from nlreg.storage import read
from nlreg.storage.migrations import VERSION
from tests.fixtures.cases import ENV, new_rows

NEW_ROWS = new_rows()
FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSIONS = range(1, VERSION + 1)


@functools.cache
def paths(version):
    """The files that are kept of a format, by name."""
    found = [
        *FIXTURES.glob(f"format{version}/*.nlreg"),
        *FIXTURES.glob(f"format{version}_*/*.nlreg"),
    ]
    return {path.stem: path for path in sorted(found)}


def header(version=VERSION):
    return json.dumps({"format": "nlreg", "version": version, "written_by": "0.1.0"})


def unpack(path):
    """The records and the arrays of a file."""
    with zipfile.ZipFile(path) as archive:
        document, raw = json.loads(archive.read("model.json")), archive.read("arrays.bin")
    arrays, start = [], 0
    for each in document["arrays"]:
        dtype = np.dtype(each["dtype"]).newbyteorder("<")
        flat = np.frombuffer(raw, dtype, int(np.prod(each["shape"])), start)
        arrays.append(flat.reshape(each["shape"]).copy())
        start += flat.nbytes
    return document["records"], arrays


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def pack(records, arrays, version=VERSION, compression=zipfile.ZIP_STORED):
    """The bytes of a file whose checksums are right, whatever it holds."""
    layout = [{"dtype": array.dtype.name, "shape": array.shape} for array in arrays]
    members = {
        "format.json": header(version),
        "model.json": json.dumps({"arrays": layout, "records": records}),
        "arrays.bin": b"".join(array.tobytes() for array in arrays),
    }
    return zipped(members, compression)


def fixture(name, version=VERSION):
    return unpack(paths(version)[name])


def load_bytes(content):
    return read(io.BytesIO(content), ENV, "the file")


def use(fit):
    """Put a loaded model through its paces. Only nlreg's own errors are let pass."""
    for action in (
        lambda: fit.predict(NEW_ROWS),
        lambda: fit.predict(NEW_ROWS, interval="confidence"),
        lambda: fit.predict(NEW_ROWS, interval="prediction"),
        lambda: fit.predict(NEW_ROWS, type="terms"),
        lambda: str(fit.summary()),
        lambda: fit.tidy(),
        lambda: fit.glance(),
        lambda: fit.importance(),
        lambda: fit.augment(),
        lambda: str(fit.equation()),
    ):
        with suppress(nl.NlregError):
            action()
