"""Limits on one file. The limits on its size and its reading time are settings instead."""

import zipfile
from io import BytesIO

from ingest.document import UnreadableError

MAX_PAGES = 3000
MAX_UNPACKED_MB = 500
MAX_CHARACTERS = 10_000_000
MAX_NESTING_LEVELS = 100  # For folders, and for JSON.
MAX_MEMORY_MB = 4000

_OLE = b"\xd0\xcf\x11\xe0"


def check_archive(data: bytes) -> None:
    """Refuse a locked or oversized Office file. Declared sizes can be trusted: Python never unpacks more."""
    if data.startswith(_OLE):
        raise UnreadableError("it is locked with a password, or in Office's old format; save a new copy without one")
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_MB * 2**20:
            raise UnreadableError(f"it unpacks to more than {MAX_UNPACKED_MB} MB; split it")
