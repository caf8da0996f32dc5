"""The released smd and smctl, built from their commit."""

import fcntl
import shutil
from pathlib import Path

from . import process
from .process import SOURCE

COMMIT = "bcd227c"
# Not below BIN, so that the plain and the sanitized runs share one build.
FOLDER = SOURCE / "build" / f"release-{COMMIT}"


def is_in_history() -> bool:
    words = ["git", "-C", SOURCE, "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return process.run(words, check=False).returncode == 0


def programs() -> Path:
    """The folder that holds them. The first call builds them."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FOLDER / "bin").exists():
            _build(FOLDER / "work")
    return FOLDER / "bin"


def _build(work: Path) -> None:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    process.run(["git", "-C", SOURCE, "archive", "--output", work / "source.tar", COMMIT])
    process.run(["tar", "-xf", "source.tar"], cwd=work)
    process.run(["cmake", "-B", "out", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None"], cwd=work)
    process.run(["cmake", "--build", "out", "--target", "smd", "smctl"], cwd=work, timeout=1200)
    (work / "out" / "bin").rename(FOLDER / "bin")
    shutil.rmtree(work)
