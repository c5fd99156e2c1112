from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[str, int, int], None]  # Called with the stage, the count done and the total.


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
    passages: int = 0  # How many passages the index holds now.
    embedded: int = 0  # How many passages this sync embedded.
    rebuilt: str | None = None  # why every document was read again, if it was
    source: str = ""  # The source's folder or address.
    error: str | None = None  # Why this source failed, when several were synced together.
    restricted: dict[str, list[str]] = field(default_factory=dict)  # The audiences of each page that has any.
    conflicts: int = 0  # How many pairs of statements, in all sources, wait for the staff's decision.
    is_cut_short: bool = False  # An outage or a limit ended the crawl. `problems` says which.
