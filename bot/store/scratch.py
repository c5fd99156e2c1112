"""Folders that hold a copy of the store for a while. One that a killed process left is swept away."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from knowledge.base.dialects.sqlite import FILE_NAME

PREFIX = "supportbot-scratch-"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    sweep(folder)
    with TemporaryDirectory(prefix=PREFIX, dir=folder) as scratch, FileLock(Path(scratch, "in-use")):
        yield Path(scratch)


def sweep(folder: Path, is_home: bool = False) -> None:
    """Format 1 gave its folders no name of their own, so those are known only in a home."""
    for name in [f"{PREFIX}*", *["tmp????????"] * is_home]:
        for copy in list(folder.glob(f"{name}/{FILE_NAME}")):
            with suppress(OSError), FileLock(copy.with_name("in-use"), timeout=0):
                shutil.rmtree(copy.parent)
