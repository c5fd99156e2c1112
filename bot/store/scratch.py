"""Temporary folders that hold a copy of the store. A folder that a killed process left behind is deleted later."""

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


def sweep(folder: Path) -> None:
    for copy in list(folder.glob(f"{PREFIX}*/{FILE_NAME}")):
        with suppress(OSError), FileLock(copy.with_name("in-use"), timeout=0):
            shutil.rmtree(copy.parent)
