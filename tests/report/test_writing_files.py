"""Every writer of a file leaves the old one whole if it fails; and Word's names are legal."""

import re
import zipfile

import pytest

import nlreg as nl
from tests.contract.models import frame

WRITERS = {
    "report.html": lambda fit, path: fit.report(path),
    "report.docx": lambda fit, path: fit.report(path),
    "summary.docx": lambda fit, path: fit.summary().to_docx(path),
    "table.md": lambda fit, path: fit.journal_table().save(path),
    "table.tex": lambda fit, path: fit.journal_table().save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_file_whole(name, tmp_path):
    resource = pytest.importorskip("resource")
    fit, path = nl.lm("y ~ x", frame()), tmp_path / name
    WRITERS[name](fit, path)
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            WRITERS[name](fit, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("label", "bookmark"),
    [("tab:wage", "tab_wage"), ("tbl-a.1", "tbl_a_1"), ("1", "table_1"), ("a" * 50, "a" * 40)],
)
def test_a_label_becomes_a_legal_bookmark(label, bookmark, tmp_path):
    nl.lm("y ~ x", frame()).summary().to_docx(tmp_path / "a.docx", label=label)
    with zipfile.ZipFile(tmp_path / "a.docx") as archive:
        text = archive.read("word/document.xml").decode()
    assert re.findall(r'bookmarkStart [^>]*w:name="([^"]*)"', text) == [bookmark]
