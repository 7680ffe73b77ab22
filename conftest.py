"""Set-up that the tests and the docstrings' examples share."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    """Examples see nl, np and pd, and write their files in a folder of their own."""
    doctest_namespace.update(nl=nl, np=np, pd=pd)
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
