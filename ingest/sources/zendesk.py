"""A Zendesk Help Center, through its API. Every list is read whole, since only that shows what was withdrawn."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from ingest.document import UnreadableError
from ingest.readers.dates import stated_date
from ingest.readers.page_status import read_article
from ingest.report import Problem
from ingest.sources.scan import Changes, Job
from ingest.sources.web import Client, CrawlAborted, Reply
from knowledge.base.errors import SourceError
from knowledge.base.text import storable

CREDENTIALS = "SUPPORTBOT_ZENDESK_CLIENT_ID and SUPPORTBOT_ZENDESK_CLIENT_SECRET"

Record = dict[str, Any]


def scan(job: Job) -> Changes:
    origin, options, settings = job.source.location, job.source.options, job.settings
    has_credentials = bool(settings.zendesk_client_id and settings.zendesk_client_secret)
    was_private = job.state.get("private") and not job.force
    if not has_credentials and (was_private or options.get("drafts") or options.get("restricted")):
        raise SourceError(f"What is mirrored of {origin} needs an OAuth client. Set {CREDENTIALS}.")
    changes, listed = Changes(state={"private": has_credentials}), set()
    with closing(Client(job, {})) as client:
        try:
            api = _Api(job, client, has_credentials)
            for locale in _locales(api, job, changes):
                for path, article in _articles(api, job, locale):
                    listed.add(path)
                    _read(job, path, article, changes)
        except (UnreadableError, CrawlAborted) as error:
            raise SourceError(f"Can't read the Help Center at {origin}: {error}.") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SourceError(f"{origin} doesn't answer as Zendesk does. Give https://NAME.zendesk.com.") from None
    if not listed and not job.force:
        raise SourceError(f"{origin} shows no published articles. If they are for signed-in users, pass --restricted.")
    changes.gone = [path for path in job.known if path not in listed]
    return changes


class _Api:
    def __init__(self, job: Job, client: Client, has_credentials: bool) -> None:
        self._job, self._client, self._origin = job, client, job.source.location
        self._headers = self._sign_in() if has_credentials else {}

    def get(self, path: str, **query: str) -> Record:
        url = f"{self._origin}/api/v2/help_center/{path}"
        reply = self._client.request(url, params=query, headers=self._headers)
        if reply.status == 401 and self._headers:  # The token may have expired.
            self._headers = self._sign_in()
            reply = self._client.request(url, params=query, headers=self._headers)
        return _parsed(reply, f"check {CREDENTIALS}, which a Help Center that asks to sign in needs")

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

    def _sign_in(self) -> dict[str, str]:
        settings = self._job.settings
        assert settings.zendesk_client_secret
        grant = {
            "grant_type": "client_credentials",
            "client_id": settings.zendesk_client_id,
            "client_secret": settings.zendesk_client_secret.get_secret_value(),
            "scope": "hc:read",
        }
        reply = self._client.request(f"{self._origin}/oauth/tokens", "POST", json=grant)
        token = _parsed(reply, f"check {CREDENTIALS}, and that the client is confidential")["access_token"]
        return {"Authorization": f"Bearer {token}"}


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
        is_restricted = article.get("user_segment_id") or article.get("user_segment_ids")
        if (article.get("draft") and not options.get("drafts")) or (is_restricted and not options.get("restricted")):
            continue
        ancestors, section = list[Record](), sections.get(article.get("section_id"))
        while section and section not in ancestors:
            ancestors.insert(0, section)
            section = sections.get(section.get("parent_section_id")) or categories.get(section.get("category_id"))
        names = [record["name"].replace("/", "-") for record in ancestors]
        yield storable("/".join([urlsplit(job.source.location).netloc, locale, *names, str(article["id"])])), article


def _read(job: Job, path: str, article: Record, changes: Changes) -> None:
    parts = article["body"] or "", article["title"], article["html_url"], stated_date(article.items())
    if (digest := hashlib.sha256(json.dumps(parts).encode()).hexdigest()) != job.known.get(path):
        try:
            changes.fresh[path] = digest, job.worker.run(read_article, *parts)
        except UnreadableError as error:
            changes.failed[path] = str(error)
