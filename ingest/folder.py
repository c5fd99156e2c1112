"""Find the files of a folder that are meant to be read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ingest.readers import is_supported
from ingest.report import Problem
from knowledge.base.errors import FolderError
from knowledge.base.text import storable


@dataclass
class Listing:
    files: dict[str, Path] = field(default_factory=dict)
    unsupported: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def list_folder(folder: Path, home: Path) -> Listing:
    if not folder.is_dir():
        what = "a file, not a folder" if folder.exists() else "missing"
        raise FolderError(f"{folder} is {what}. Name the folder that holds the documents.")
    listing = Listing()
    _walk(folder, folder, home.resolve(), listing)
    return listing


def _walk(directory: Path, root: Path, home: Path, listing: Listing) -> None:
    try:
        children = sorted(directory.iterdir())
    except OSError as error:
        listing.problems.append(Problem(_name(directory, root), f"the folder can't be opened: {error.strerror}"))
        return
    for path in children:
        name = _name(path, root)
        if path.name.startswith((".", "~$")) or path == home:  # ~$ marks an Office lock file
            continue
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
            listing.problems.append(Problem(name, "it links to a place outside the folder; copy it in instead"))
        elif path.is_dir():
            if not path.is_symlink():  # what it leads to is read under its own name
                _walk(path, root, home, listing)
        elif path.is_file() and is_supported(path):
            listing.files[name] = path
        else:
            listing.unsupported.append(name)


def _name(path: Path, root: Path) -> str:
    """Bytes that aren't UTF-8, as an old archive leaves them in names, are spelled out as \\xNN."""
    return storable(os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace"))
