"""Procedures: the team's instructions to the bot for a kind of request, in plain words."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sql

from bot.settings import Settings
from bot.store.tables import procedures
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError, NotFoundError, SettingsError, first_line
from knowledge.base.text import fold, storable

MAX_TITLE_CHARACTERS = 200
MAX_STEPS_CHARACTERS = 20_000
MAX_PROCEDURES = 100  # Their titles are in the prompt of every message.


@dataclass(frozen=True)
class Procedure:
    title: str  # It says when the procedure applies.
    steps: str = ""  # With none, such a request always goes to a person.
    origin: str = ""  # The file or the setting that it comes from, if staff can't edit it.

    @property
    def id(self) -> str:
        return hashlib.sha256(fold(self.title).encode()).hexdigest()[:12]


class Procedures:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._configured = [Procedure(title, origin="always_person") for title in settings.always_person]
        self._configured += _read(settings.procedures) if settings.procedures else []

    def all(self) -> list[Procedure]:
        rows = self._database.rows(sql.select(procedures).order_by(procedures.c.time))
        stored = [Procedure(row.title, row.steps) for row in rows]
        return list({procedure.id: procedure for procedure in [*stored, *self._configured]}.values())

    def save(self, title: str, steps: str, replaces: str | None = None) -> Procedure:
        procedure, others = _checked(title, steps), [other for other in self.all() if other.id != replaces]
        if any(other.id == procedure.id for other in others):
            raise InputError("Another procedure has that title. Edit that one, or choose another title.")
        if len(others) >= MAX_PROCEDURES:
            raise InputError(f"There may be {MAX_PROCEDURES} procedures. Join some, or delete one.")
        with self._database.write() as connection:
            connection.execute(procedures.delete().filter_by(id=storable(replaces or "")))
            row = {"id": procedure.id, "time": now(), "title": procedure.title, "steps": procedure.steps}
            connection.execute(procedures.insert(), row)
        return procedure

    def delete(self, procedure_id: str) -> None:
        if not self._database.change(procedures.delete().filter_by(id=storable(procedure_id))):
            raise NotFoundError("There is no such procedure, or it comes from a file or a setting.")


def _checked(title: str, steps: str, origin: str = "") -> Procedure:
    title, steps = " ".join(storable(title).split()), storable(steps).replace("\r\n", "\n").strip()
    if not 0 < len(title) <= MAX_TITLE_CHARACTERS or len(steps) > MAX_STEPS_CHARACTERS:
        raise InputError(
            f"A procedure needs a title of up to {MAX_TITLE_CHARACTERS} characters, "
            f"and may have steps of up to {MAX_STEPS_CHARACTERS:,}."
        )
    return Procedure(title, steps, origin)


def _read(place: Path) -> Iterator[Procedure]:
    """Read a file, or the files of a folder. Each line that starts with "# " begins a procedure."""
    files = (
        [file for file in sorted(place.rglob("[!.]*")) if file.suffix.lower() in (".md", ".txt")]
        if place.is_dir()
        else [place]
    )
    for file in files:
        try:
            before, *parts = re.split(r"(?m)^#[^\S\n]+(.*)$", file.read_text(encoding="utf-8-sig"))
            if before.strip() or not parts:
                raise InputError("Start it with a title that says when it applies, as in “# An item arrived damaged”.")
            yield from (_checked(title, steps, file.name) for title, steps in zip(parts[::2], parts[1::2], strict=True))
        except InputError as error:
            raise SettingsError(f"Can't use the procedure {file}. {error}") from error
        except (OSError, UnicodeError) as error:
            raise SettingsError(f"Can't read the procedure {file}: {first_line(error)}. Save it as UTF-8.") from error
