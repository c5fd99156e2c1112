from dataclasses import dataclass, field


@dataclass(frozen=True)
class Problem:
    path: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class IngestReport:
    """What a sync did. Paths are relative to the folder."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    passages: int = 0  # in the index now
    embedded: int = 0  # by this sync
    rebuilt: str | None = None  # why every document was read again, if it was
