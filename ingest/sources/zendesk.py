"""A Zendesk Help Center, through its API. Every list is read whole, since only that shows what was withdrawn."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from ingest.document import UnreadableError
from ingest.readers.dates import stated_date
from ingest.readers.page_status import read_article
from ingest.report import Problem
from ingest.sources.scan import Changes, Job
from ingest.sources.web import LOOPBACK, Client, CrawlAborted, Reply
from knowledge.audiences import STAFF, restriction_in
from knowledge.base.database import Database
from knowledge.base.errors import SourceError
from knowledge.base.text import storable
from knowledge.catalogue import Catalogue
from knowledge.passage import Audiences

CREDENTIALS = "SUPPORTBOT_ZENDESK_CLIENT_ID and SUPPORTBOT_ZENDESK_CLIENT_SECRET"

Record = dict[str, Any]


def scan(job: Job) -> Changes:
    origin, options = job.source.location, job.source.options
    changes, listed = Changes(), set()
    with closing(Client(job, {})) as client:
        try:
            api = _Api(job, client)
            if options.get("drafts") or options.get("restricted"):
                api.sign_in()
            segments = api.segments() if options.get("restricted") else {}
            for locale in _locales(api, job, changes):
                for path, article in _articles(api, job, locale):
                    listed.add(path)
                    _read(job, path, article, segments, changes)
        except (UnreadableError, CrawlAborted) as error:
            raise SourceError(f"Can't read the Help Center at {origin}: {error}.") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SourceError(f"{origin} doesn't answer as Zendesk does. Give https://NAME.zendesk.com.") from None
    if not listed and not job.force:
        raise SourceError(f"{origin} shows no published articles. If they are for signed-in users, pass --restricted.")
    changes.state = {"private": api.is_signed_in}
    changes.gone = [path for path in job.known if path not in listed]
    return changes


class _Api:
    """Calls are anonymous for as long as that is enough."""

    def __init__(self, job: Job, client: Client) -> None:
        self._job, self._client, self._origin = job, client, job.source.location
        self._headers: dict[str, str] = {}

    @property
    def is_signed_in(self) -> bool:
        return bool(self._headers)

    def get(self, path: str, **query: str) -> Record:
        url = f"{self._origin}/api/v2/help_center/{path}"
        reply = self._client.request(url, params=query, headers=self._headers)
        if reply.status == 401:  # The Help Center asks to sign in, or the token has expired.
            self.sign_in()
            reply = self._client.request(url, params=query, headers=self._headers)
        return _parsed(reply, f"check {CREDENTIALS}, which a Help Center that asks to sign in needs")

    def segments(self) -> dict[str, Audiences]:
        """Return the audiences that each user segment opens its articles to. One that is not listed goes by its id."""
        reply = self._client.request(f"{self._origin}/api/v2/help_center/user_segments", headers=self._headers)
        if reply.status >= 500:
            raise UnreadableError(f"{reply.refusal}; try again later")
        listed = json.loads(reply.body)["user_segments"] if reply.status == 200 else []  # Only a manager may list them.
        return {
            str(segment["id"]): (STAFF,)
            if segment.get("user_type") == "staff"
            else restriction_in(segment["name"].replace(",", " "))
            for segment in listed
        }

    def list_all(self, locale: str, kind: str) -> Iterator[Record]:
        """Page by cursor, since offsets end at page 100. Use only the query of `links.next`: its host may differ."""
        query, count = {"page[size]": "100"}, 0
        while True:
            page = self.get(f"{quote(locale, safe='')}/{kind}", **query)
            yield from page[kind]
            count += max(len(page[kind]), 1)
            has_more = page["meta"]["has_more"]
            self._job.progress(f"Listing {kind} ({locale})", count, count + 100 if has_more else count)
            if not has_more:
                return
            if count >= (limit := self._job.settings.site_pages):
                raise CrawlAborted(f"it has more than {limit:,} {kind}; raise SUPPORTBOT_SITE_PAGES")
            query = dict(parse_qsl(urlsplit(page["links"]["next"]).query))

    def sign_in(self) -> None:
        settings = self._job.settings
        if not (settings.zendesk_client_id and settings.zendesk_client_secret):
            raise SourceError(f"What is mirrored of {self._origin} needs an OAuth client. Set {CREDENTIALS}.")
        _require_own_account(self._job)
        grant = {
            "grant_type": "client_credentials",
            "client_id": settings.zendesk_client_id,
            "client_secret": settings.zendesk_client_secret.get_secret_value(),
            "scope": "hc:read",
        }
        reply = self._client.request(f"{self._origin}/oauth/tokens", "POST", json=grant)
        token = _parsed(reply, f"check {CREDENTIALS}, and that the client is confidential")["access_token"]
        self._headers = {"Authorization": f"Bearer {token}"}


def _require_own_account(job: Job) -> None:
    """The secret goes to the hosts in the settings, or else to the first Help Center that an operator used it for."""
    source, address = job.source, urlsplit(job.source.location)
    if address.scheme != "https" and not LOOPBACK.fullmatch(address.hostname or ""):
        raise SourceError(f"The OAuth secret is not sent over http. Write the address as https://{address.netloc}.")
    if hosts := job.settings.zendesk_hosts:
        is_own = any(urlsplit(host if "//" in host else f"//{host}").netloc.lower() == address.netloc for host in hosts)
    else:
        with closing(Database(job.settings)) as database:
            catalogue = Catalogue(database)
            users = [
                held.id
                for held in catalogue.sources()
                if held.kind == "zendesk" and catalogue.state_of(held).get("private")
            ]
        is_own = users == [source.id] or not (
            users or source.options.get("public")
        )  # Those of the console are "public".
    if not is_own:
        raise SourceError(
            f"{source.location} needs the OAuth secret, which may be another account's. "
            f"If it is this one's, add {address.netloc} to SUPPORTBOT_ZENDESK_HOSTS."
        )


def _parsed(reply: Reply, if_refused: str) -> Record:
    if reply.status not in (200, 201):
        advice = if_refused if reply.status in (400, 401, 403) else "give its address as https://NAME.zendesk.com"
        raise UnreadableError(f"{reply.refusal}; {advice if reply.status < 500 else 'try again later'}")
    return dict(json.loads(reply.body))


def _locales(api: _Api, job: Job, changes: Changes) -> list[str]:
    """Return the locales that the options name, or else those in the languages that the bot speaks."""
    offered = api.get("locales")
    enabled, named = offered["locales"], [locale.lower() for locale in job.source.options.get("locales", [])]
    if unknown := [locale for locale in named if locale not in enabled]:
        raise UnreadableError(f"it has no locale {unknown[0]}; choose from {', '.join(enabled)}")
    spoken = [locale for locale in enabled if locale.partition("-")[0] in (job.settings.languages or ("en", "zh"))]
    chosen = named or spoken or [offered["default_locale"]]
    if not named and (others := [locale for locale in enabled if locale not in chosen]):
        changes.problems.append(Problem(job.source.location, f"left out {', '.join(others)}; --locale names others"))
    return chosen


def _articles(api: _Api, job: Job, locale: str) -> Iterator[tuple[str, Record]]:
    """Yield each wanted article with its path. A staff member's credentials list drafts and restricted articles too."""
    categories, sections = (
        {record["id"]: record for record in api.list_all(locale, kind)} for kind in ("categories", "sections")
    )
    options = job.source.options
    for article in api.list_all(locale, "articles"):
        is_restricted = _segments_of(article)
        if (article.get("draft") and not options.get("drafts")) or (is_restricted and not options.get("restricted")):
            continue
        ancestors, section = list[Record](), sections.get(article.get("section_id"))
        while section and section not in ancestors:
            ancestors.insert(0, section)
            section = sections.get(section.get("parent_section_id")) or categories.get(section.get("category_id"))
        names = [record["name"].replace("/", "-") for record in ancestors]
        yield storable("/".join([urlsplit(job.source.location).netloc, locale, *names, str(article["id"])])), article


def _segments_of(article: Record) -> list[str]:
    return [
        str(number) for number in [article.get("user_segment_id"), *(article.get("user_segment_ids") or [])] if number
    ]


def _read(job: Job, path: str, article: Record, segments: dict[str, Audiences], changes: Changes) -> None:
    audiences = tuple(sorted({name for number in _segments_of(article) for name in segments.get(number) or [number]}))
    parts = article["body"] or "", article["title"], article["html_url"], stated_date(article.items())
    if (digest := hashlib.sha256(json.dumps([parts, audiences]).encode()).hexdigest()) != job.known.get(path):
        try:
            changes.fresh[path] = digest, replace(job.worker.run(read_article, *parts), audiences=audiences)
        except UnreadableError as error:
            changes.failed[path] = str(error)
