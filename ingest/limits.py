"""What one file may hold. Its size and its time are settings."""

import zipfile
from io import BytesIO

from ingest.document import UnreadableError

MOST_PAGES = 3000
MOST_UNPACKED_MB = 500
MOST_CHARACTERS = 10_000_000
DEEPEST_NESTING = 100  # of folders, and of JSON
MOST_MEMORY_MB = 4000

_OLE = b"\xd0\xcf\x11\xe0"


def check_archive(data: bytes) -> None:
    """An Office file is a ZIP archive. Python never unpacks more than an entry declares."""
    if data.startswith(_OLE):
        raise UnreadableError("it is locked with a password, or in Office's old format; save a new copy without one")
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_MB * 2**20:
            raise UnreadableError(f"it unpacks to more than {MOST_UNPACKED_MB} MB; split it")
