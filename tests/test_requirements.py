"""The requirements admit only releases that have wheels, on each platform."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))


def admits(name, version, **platform):
    requirements = map(Requirement, PROJECT["project"]["dependencies"])
    return all(
        each.specifier.contains(version, prereleases=True)
        for each in requirements
        if each.name == name and (each.marker is None or each.marker.evaluate(platform))
    )


def test_intel_macs_alone_keep_to_numbas_last_wheel_for_them():
    intel = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    assert admits("numba", "0.62.1", **intel) and not admits("numba", "0.63.0", **intel)
    assert admits("numba", "0.63.0", sys_platform="darwin", platform_machine="arm64")


def test_no_pre_release_of_wrapt_is_the_newest_admitted():
    assert admits("wrapt", "2.5.2", python_version="3.13")
    assert not admits("wrapt", "2.6.0.dev1", python_version="3.13")
    assert not admits("wrapt", "2.5.3rc1", python_version="3.13")
