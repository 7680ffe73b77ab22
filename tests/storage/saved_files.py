"""Taking saved models apart and packing them again, from docs/format.md alone."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np

import nlreg as nl
from nlreg.storage import read
from tests.fixtures.make_format1 import ENV, FOLDER, new_rows

NEW_ROWS = new_rows()
HEADER = json.dumps({"format": "nlreg", "version": 1, "written_by": "0.1.0"})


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


def pack(records, arrays, header=HEADER, compression=zipfile.ZIP_STORED):
    """The bytes of a file whose checksums are right, whatever it holds."""
    layout = [{"dtype": array.dtype.name, "shape": array.shape} for array in arrays]
    members = {
        "format.json": header,
        "model.json": json.dumps({"arrays": layout, "records": records}),
        "arrays.bin": b"".join(array.tobytes() for array in arrays),
    }
    return zipped(members, compression)


def fixture(name):
    return unpack(FOLDER / f"{name}.nlreg")


def load_bytes(content):
    return read(io.BytesIO(content), ENV, "the file")


def use(fit):
    """Put a loaded model through its paces. Only nlreg's own errors are let pass."""
    for action in (
        lambda: fit.predict(NEW_ROWS),
        lambda: fit.predict(NEW_ROWS, interval="confidence"),
        lambda: fit.predict(NEW_ROWS, type="terms"),
        lambda: str(fit.summary()),
        lambda: fit.tidy(),
        lambda: fit.augment(),
        lambda: str(fit.equation()),
    ):
        with suppress(nl.NlregError):
            action()
