from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[str, int, int], None]  # the stage, how much is done, and of how much


def silent(_stage: str, _done: int, _total: int) -> None:
    pass


@dataclass(frozen=True)
class Problem:
    path: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class IngestReport:
    """What a sync did. A file's path is relative to the folder, and a web page's is its address."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    passages: int = 0  # in the index now
    embedded: int = 0  # by this sync
    rebuilt: str | None = None  # why every document was read again, if it was
    source: str = ""  # its folder or address
    error: str | None = None  # why the source could not be synced at all, where several were
