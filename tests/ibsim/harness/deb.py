"""A package to upgrade to."""

from pathlib import Path

from .process import run


def next_version(deb: Path, folder: Path) -> Path:
    """Makes next.deb there: the same, with a higher version."""
    run(["dpkg-deb", "--raw-extract", deb, folder / "tree"])
    run(["sed", "-i", "s/^Version: .*/&+1/", folder / "tree/DEBIAN/control"])
    run(["dpkg-deb", "-Znone", "--root-owner-group", "--build", folder / "tree",
         folder / "next.deb"])
    return folder / "next.deb"
