"""Where index files live, and who may open them.

Embedded Chroma corrupts a folder that two processes open, even if both only read. So a published
generation is never opened: writers and readers alike work on a private copy, and a writer publishes
its copy by renaming it. A copy is locked for as long as its owner lives, and swept away after that.
"""

import json
import os
import shutil
import uuid
import zlib
from pathlib import Path

from filelock import FileLock, Timeout

from knowledge.base.settings import KnowledgeSettings

MANIFEST = "manifest.json"
LAYOUT = 3  # Raise it when the files change. Those of another layout are ignored, and derived again.


class PrivateCopy:
    def __init__(self, root: Path) -> None:
        """An empty folder under a path never used before: Chroma caches its engines by path."""
        root.mkdir(parents=True, exist_ok=True)
        self.path = root / uuid.uuid4().hex
        self._lock = FileLock(f"{self.path}.lock", thread_local=False)
        with FileLock(f"{root}.lock"):
            _sweep(root)
            self._lock.acquire()
            self.path.mkdir()

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)


class IndexFiles:
    def __init__(self, settings: KnowledgeSettings) -> None:
        self.hold_vectors = not settings.vector_url.get_secret_value()
        kind = "published" if self.hold_vectors else "published-keywords"
        self._published = settings.home / "index" / f"{kind}-{LAYOUT}"
        self._private = settings.home / "index" / "private"

    def is_whole(self, token: str) -> bool:
        return _is_whole(self._published / token)

    def folder(self, token: str) -> Path:
        return self._published / token

    def blank(self) -> PrivateCopy:
        return PrivateCopy(self._private)

    def copy(self, token: str, without: str = "") -> PrivateCopy | None:
        """Return a checked copy, or None if the files are damaged or gone. Chroma can crash on a cut file."""
        copy = self.blank()
        try:
            shutil.copytree(
                self._published / token, copy.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(without)
            )
            if _is_whole(copy.path, without):
                return copy
        except OSError:
            pass
        copy.discard()
        return None

    def publish(self, copy: PrivateCopy, token: str) -> None:
        """Put a closed copy in place. It counts once the catalogue names `token`."""
        (copy.path / MANIFEST).write_text(json.dumps(_checksums(copy.path)), encoding="utf-8")
        for path in [*copy.path.rglob("*"), copy.path]:
            _flush(path)
        self._published.mkdir(exist_ok=True)
        shutil.rmtree(self._published / token, ignore_errors=True)  # damaged files, if this repairs them
        copy.path.rename(self._published / token)
        _flush(self._published)

    def retire_all_but(self, token: str) -> None:
        other_layouts = [path for path in self._published.parent.glob("published*") if path.name[-2:] != f"-{LAYOUT}"]
        for folder in [*self._published.iterdir(), *other_layouts]:
            if folder.name != token:
                shutil.rmtree(folder, ignore_errors=True)  # a reader halfway through sees a broken manifest


def _sweep(root: Path) -> None:
    for name in {path.stem for path in root.iterdir()}:
        lock = root / f"{name}.lock"
        try:
            with FileLock(lock, timeout=0):
                shutil.rmtree(root / name, ignore_errors=True)
        except Timeout:
            continue
        lock.unlink(missing_ok=True)


def _checksums(folder: Path) -> dict[str, list[int]]:
    """Each file's size and CRC."""
    found = {}
    for path in (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST):
        crc = 0
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                crc = zlib.crc32(chunk, crc)
        found[path.relative_to(folder).as_posix()] = [path.stat().st_size, crc]
    return found


def _is_whole(folder: Path, without: str = "") -> bool:
    try:
        manifest, found = dict(json.loads((folder / MANIFEST).read_bytes())), _checksums(folder)
    except (OSError, ValueError, TypeError):
        return False
    wanted = {name: sums for name, sums in manifest.items() if name.partition("/")[0] != without}
    return wanted == found


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows can't open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
