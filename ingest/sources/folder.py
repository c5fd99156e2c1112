"""A folder: the files in it that are meant to be read."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from ingest.document import Document, UnreadableError
from ingest.limits import MAX_NESTING_LEVELS
from ingest.readers import READERS, read
from ingest.readers.decoding import decode
from ingest.report import Problem
from ingest.sources.scan import Changes, Job
from knowledge.base.errors import FolderError, first_line
from knowledge.base.settings import KnowledgeSettings
from knowledge.base.text import storable
from knowledge.encoders.runtime import usable_cores

IGNORE_FILE = ".supportbotignore"
HIDDEN = (".", "~$", "__MACOSX", "_drafts")  # ~$ marks an Office lock file, and Jekyll keeps drafts in _drafts
MAX_READER_PROCESSES = 4  # Each process may use gigabytes of memory.
FILES_PER_READER = 30  # Fewer files than this are read in less time than another process takes to start.


@dataclass
class Listing:
    files: dict[str, Path] = field(default_factory=dict)
    unsupported: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def scan(job: Job) -> Changes:
    root = Path(job.source.location)
    listing = _listing(root, job.settings) if root.exists() or not job.force else Listing()
    if not listing.files and not job.force:
        advice = ", or pass --force to empty the index" if job.known else ""
        raise FolderError(f"{root} holds no documents ({', '.join(sorted(READERS))}). Check the path{advice}.")
    unopened = tuple(f"{problem.path}/" for problem in listing.problems)
    gone = [path for path in job.known if path not in listing.files and not path.startswith(unopened)]
    changes = Changes(gone=gone, unsupported=listing.unsupported, problems=listing.problems)
    readers = ThreadPoolExecutor(min(usable_cores(), MAX_READER_PROCESSES, 1 + len(listing.files) // FILES_PER_READER))
    try:
        readings = {name: readers.submit(_read, path, job.known.get(name), job) for name, path in listing.files.items()}
        for done, (name, reading) in enumerate(readings.items(), 1):
            try:
                if fresh := reading.result():
                    changes.fresh[name] = fresh
            except UnreadableError as error:
                changes.failed[name] = str(error)
            job.progress("Reading", done, len(readings))
    finally:
        readers.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a slow file
    return changes


def fingerprint(root: Path, settings: KnowledgeSettings) -> dict[str, object]:
    """Return a value that changes whenever any file does, without reading the files."""
    statuses: dict[str, object] = {}
    for name, path in _listing(root, settings).files.items():
        with suppress(OSError):
            status = path.stat()
            statuses[name] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return statuses


def _listing(root: Path, settings: KnowledgeSettings) -> Listing:
    if not root.is_dir():
        if root.exists():
            raise FolderError(f"{root} is a file, not a folder. Name the folder that holds the documents.")
        raise FolderError(f"{root} is missing. Check the path, or pass --force to empty the index.")
    listing, ignored = Listing(), _ignored(root)
    own = [path.resolve() for path in (settings.home, settings.procedures) if path]
    pending = [(root, "")]
    while pending:
        directory, prefix = pending.pop()
        for entry in _entries(directory, prefix, listing):
            path, name = directory / entry.name, prefix + _escaped_name(entry.name)
            is_folder = os.path.isdir(entry)  # noqa: PTH112 - DirEntry.is_dir raises on a loop of links
            if entry.name.startswith(HIDDEN) or path in own or ignored.match_file(f"{name}/" if is_folder else name):
                continue
            if entry.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
                listing.problems.append(Problem(name, "it links to a place outside the folder; copy it in instead"))
            elif is_folder:
                if not entry.is_symlink():  # A linked folder is read under its real name.
                    pending.append((path, f"{name}/"))
            elif path.suffix.lower() in READERS:
                listing.files[name] = path
            else:
                listing.unsupported.append(name)
    return Listing(dict(sorted(listing.files.items())), sorted(listing.unsupported), listing.problems)


def _read(path: Path, known: str | None, job: Job) -> tuple[str, Document] | None:
    """Return a file's digest and document, or None if the digest equals `known`."""
    data = _load(path, job.settings.file_megabytes)
    digest = hashlib.sha256(data).hexdigest()
    return None if digest == known else (digest, job.worker.run(read, path.suffix.lower(), data))


def _load(path: Path, max_megabytes: int) -> bytes:
    try:
        if path.stat().st_size > max_megabytes * 2**20:
            raise UnreadableError(f"it is larger than {max_megabytes} MB; split it, or raise SUPPORTBOT_FILE_MEGABYTES")
        if not path.is_file():  # reading a pipe would never end
            raise UnreadableError("it is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"it can't be opened: {error.strerror}") from error


def _entries(directory: Path, prefix: str, listing: Listing) -> list[os.DirEntry[str]]:
    try:
        if prefix.count("/") <= MAX_NESTING_LEVELS:
            return list(os.scandir(directory))
        reason = f"it lies more than {MAX_NESTING_LEVELS} folders deep; move it up"
    except OSError as error:
        reason = f"the folder can't be opened: {error.strerror}"
    listing.problems.append(Problem(prefix.rstrip("/"), reason))
    return []


def _ignored(root: Path) -> GitIgnoreSpec:
    """Load the ignore file. If it is unreadable the sync fails, because it may keep internal pages from customers."""
    file = root / IGNORE_FILE
    try:
        return GitIgnoreSpec.from_lines(decode(file.read_bytes()).splitlines() if file.exists() else [])
    except (OSError, ValueError, UnreadableError) as error:
        raise FolderError(f"Can't read {file}: {first_line(error)}. Correct it.") from error


def _escaped_name(name: str) -> str:
    """Escape a file name's control characters and non-UTF-8 bytes, which old archives leave, as \\xNN."""
    text = os.fsencode(name).decode(errors="backslashreplace")
    return (
        text
        if storable(text) == text
        else "".join(storable(character) or f"\\x{ord(character):02x}" for character in text)
    )
