"""The settings that an admin saves in the console. An argument, a variable or the file wins over any of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sql
from pydantic import SecretStr, TypeAdapter, ValidationError

from bot.settings import Settings
from bot.store.tables import saved_keys, saved_settings
from knowledge.base.database import Database, now
from knowledge.base.errors import InputError

KEY = "llm_api_key"
# None of these is an address that the server calls, or a path that it reads.
EDITABLE = (
    *("llm", KEY, "persona", "support_team", "support_hours", "support_timezone", "reply_minutes", "allowed_origins"),
    *("widget_name", "widget_color", "widget_logo", "widget_welcome", "widget_questions"),
)
# Each of these is at its vendor's own address. Other providers would reach into this machine or its network.
VENDORS = ("openai", "anthropic", "google_genai", "deepseek", "mistralai", "groq", "xai")
_ADVICE = {
    "support_timezone": "choose a time zone from the list, such as Europe/London",
    "widget_questions": "give up to six questions, of up to 200 characters each",
}


class SettingError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(reason[:1].upper() + reason[1:].rstrip(".") + ".")
        self.name = name


@dataclass(frozen=True)
class SavedSettings:
    database: Database
    configured: Settings  # Without anything that was saved.

    def is_locked(self, name: str) -> bool:
        return name in self.configured.model_fields_set

    def stamp(self) -> list[Any]:
        """Return a value that changes whenever a setting does."""
        return self.database.rows(sql.select(*saved_settings.c["name", "time"]).order_by(saved_settings.c.name))

    def values(self) -> dict[str, Any]:
        """Return what was saved, as it was typed. The key is never among it."""
        return {row.name: row.value for row in self.database.rows(sql.select(saved_settings)) if row.name != KEY}

    def applied(self, changes: Mapping[str, Any] | None = None) -> Settings:
        """Return the settings in force, or as they would be after the changes. An empty value is the default."""
        given = {
            name: value for name, value in {**self.values(), **(changes or {})}.items() if not self.is_locked(name)
        }
        settings = self.configured.model_copy(
            update={name: self._checked(name, value) for name, value in given.items() if value}
        )
        if KEY not in given and not self.is_locked(KEY):
            keys = self.database.rows(sql.select(saved_keys.c.value).filter_by(vendor=_vendor_of(settings)))
            return settings.model_copy(update={KEY: SecretStr(keys[0].value)}) if keys else settings
        return settings

    def save(self, changes: Mapping[str, Any]) -> None:
        """A key is kept for its vendor alone, so that a change of model can't send it to another."""
        changes = {name: value for name, value in changes.items() if not self.is_locked(name)}
        vendor = _vendor_of(self.applied(changes))
        with self.database.write(about="settings") as connection:
            for name, value in changes.items():
                self.database.put(saved_settings, {"name": name, "time": now(), "value": "" if name == KEY else value})
            if KEY in changes:
                connection.execute(saved_keys.delete())
                self.database.after_commit(self.database.scrub)
            if changes.get(KEY):
                connection.execute(saved_keys.insert().values(vendor=vendor, value=changes[KEY]))

    def _checked(self, name: str, value: Any) -> Any:
        if name not in EDITABLE:
            raise SettingError(name, "that is not set here")
        if name == "llm" and not self.configured.llm_base_url and str(value).partition(":")[0] not in VENDORS:
            raise SettingError(name, f"write the model as PROVIDER:MODEL, with one of: {', '.join(VENDORS)}")
        if name == KEY and not (value.isascii() and value.isprintable() and " " not in value):
            raise SettingError(name, "paste the key alone, with no spaces")
        field = Settings.model_fields[name]
        kind: Any = Annotated[field.annotation, field]
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise SettingError(
                name, _ADVICE.get(name) or error.errors()[0]["msg"].removeprefix("Value error, ")
            ) from None


def _vendor_of(settings: Settings) -> str:
    return str(settings.llm_base_url or (settings.llm or "").partition(":")[0])[:300]
