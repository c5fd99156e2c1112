"""Resolve a folder or an address, as people write it, to the source that it names."""

import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import HttpUrl, SecretStr

from ingest.sources import uploads
from knowledge.audiences import checked_rules
from knowledge.base.database import Database
from knowledge.base.errors import FolderError, InputError
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import Catalogue, SourceKind, SourceRecord
from knowledge.links import WEB

S = TypeVar("S", bound=KnowledgeSettings)

OPTIONS = {"site": ("include", "exclude"), "zendesk": ("locales", "drafts", "restricted")}  # Any may have "audience".
MAX_NAME_CHARACTERS = 100

_HOST = re.compile(r"(?:localhost|[\w-]+(?:\.[\w-]+)*\.(?:[a-z]{2,}|\d+\.\d+))(?::\d+)?(?:/|$)")
_PAGE = re.compile(r"[^/]*\.(?:html?|php|aspx?|jsp|xml|pdf)$", re.IGNORECASE)


def stored_sources(settings: KnowledgeSettings) -> list[SourceRecord]:
    with closing(Database(settings)) as database:
        return Catalogue(database).sources()


def fetchable_sources(settings: KnowledgeSettings) -> list[SourceRecord]:
    """Leave out the sources whose documents only the host's own loader can bring."""
    return [source for source in stored_sources(settings) if source.kind != "documents"]


def folder_at(folder: str | Path) -> SourceRecord:
    if isinstance(folder, str) and WEB.match(folder):
        raise FolderError("That is an address, not a folder. Pass it to ingest_site or ingest_zendesk.")
    if _HOST.match(str(folder)) and not Path(folder).exists():
        raise FolderError(f"There is no folder {folder}. If that is a site, write it with https:// in front.")
    return SourceRecord("folder", str(Path(folder).expanduser().resolve()))


def source_at(
    place: str | Path, settings: KnowledgeSettings, kind: SourceKind | None = None, **options: Any
) -> SourceRecord:
    """Resolve `place` to a source. A stored source keeps its kind, and its value for each option given as None."""
    overrides = {
        name: [value] if isinstance(value, str) else value for name, value in options.items() if value is not None
    }
    source = _source(place, settings, kind)
    if unsupported := overrides.keys() - {"audience", *OPTIONS.get(source.kind, ())}:
        owner = "a site" if min(unsupported) in OPTIONS["site"] else "Zendesk (--zendesk)"
        raise InputError(f"The option {min(unsupported)!r} is only for {owner}. Leave it out.")
    overrides |= {name: [*filter(None, value)] for name, value in overrides.items() if not isinstance(value, bool)}
    if "audience" in overrides:
        overrides["audience"] = checked_rules(overrides["audience"])
    return SourceRecord(source.kind, source.location, source.options | overrides)


def prefix_of(url: str) -> str:
    """Return the folder that an address names or lies in, without its password, query and fragment."""
    try:
        parts = urlsplit(str(HttpUrl(url.strip())))
    except ValueError:
        raise InputError(
            "That is no web address. Write it as https://HOST/PATH/."
        ) from None  # The cause may show a password.
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{_PAGE.sub('', parts.path).rstrip('/')}/"


def with_headers(settings: S, url: str, headers: Mapping[str, str]) -> S:
    """Return settings that send `headers`, and any password in `url`, to that site and to no other."""
    prefix, parts, added = prefix_of(url), urlsplit(url), dict(headers)
    if parts.username:
        added["Authorization"] = (
            "Basic " + b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
        )
    merged = headers_for(prefix, settings) | added
    secrets = {prefix: {name: SecretStr(value) for name, value in merged.items()}}
    return settings.model_copy(update={"site_headers": settings.site_headers | secrets})


def headers_for(prefix: str, settings: KnowledgeSettings) -> dict[str, str]:
    return {
        name: value.get_secret_value()
        for address, headers in sorted(settings.site_headers.items())
        if prefix.startswith(prefix_of(address))
        for name, value in headers.items()
    }


def _source(place: str | Path, settings: KnowledgeSettings, kind: SourceKind | None) -> SourceRecord:
    if kind == "documents":
        if not re.fullmatch(rf"[\w .-]{{1,{MAX_NAME_CHARACTERS}}}", str(place)) or place == uploads.SOURCE.location:
            raise InputError(f"Name the source with up to {MAX_NAME_CHARACTERS} letters or digits, such as 'wiki'.")
        return SourceRecord(kind, str(place))
    if kind != "folder" and (kind or WEB.match(str(place))):
        return _web_source(str(place), settings, kind)
    if kind or Path(place).exists():
        return folder_at(place)
    named = (source for source in [uploads.SOURCE, *stored_sources(settings)] if source.location == place)
    return next(named, None) or folder_at(place)


def _web_source(url: str, settings: KnowledgeSettings, kind: SourceKind | None) -> SourceRecord:
    prefix = prefix_of(url)
    origin = "/".join(prefix.split("/")[:3])  # It has no trailing slash, so it never equals a site's prefix.
    named = {"site": SourceRecord("site", prefix), "zendesk": SourceRecord("zendesk", origin)}
    held = {source.kind: source for source in stored_sources(settings) if source.location in (prefix, origin)}
    names_help_center = "zendesk" in held and "site" not in held and re.match("/(hc/|$)", prefix.removeprefix(origin))
    kind = kind or (
        "zendesk" if names_help_center or (origin.endswith(".zendesk.com") and "site" not in held) else "site"
    )
    return held.get(kind, named[kind])
