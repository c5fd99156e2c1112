"""A website: the pages under one prefix, each once. A page that fails to load keeps its last version."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing

from ingest.document import UnreadableError
from ingest.report import Problem
from ingest.sources.naming import headers_for
from ingest.sources.scan import Changes, Job
from ingest.sources.site.crawl import Crawl, Visit, page_of
from ingest.sources.site.scope import Scope
from ingest.sources.web import Client, CrawlAborted
from knowledge.base.errors import SourceError

_PAGED = re.compile(r"[?&](?:page|paged|p|offset|start)=\d|/page/\d")


def scan(job: Job) -> Changes:
    prefix, headers, changes = job.source.location, headers_for(job.source.location, job.settings), Changes()
    if job.state.get("private") and not headers and not job.force:  # Without them, its pages might answer 404.
        raise SourceError(
            f"{prefix} was read with a header or cookie, which is never stored. "
            "Give it again, set SUPPORTBOT_SITE_HEADERS, or pass --force to go without."
        )
    before = {address: Visit(**visit) for address, visit in job.state.get("visits", {}).items()}
    with closing(Client(job, headers)) as client:
        try:
            scope = Scope(job.source, client)
        except CrawlAborted as error:
            raise SourceError(f"Can't read {prefix}: {error}.") from None
        crawl, aborted = Crawl(job, client, scope, before, changes, is_signed_in=bool(headers)), None
        try:
            crawl.run()
        except CrawlAborted as error:
            aborted = error
        changes.failed |= _replaced_by_notice(crawl.visits, before, job.known)
        visits = {address: visit for address, visit in crawl.visits.items() if address not in changes.failed}
        pages = _distinct(
            {address: visit for address, visit in visits.items() if address not in crawl.generated}, scope, job.known
        )
        for address in pages:
            try:
                if visits[address].document != job.known.get(address) and address not in crawl.documents:
                    crawl.visit(address)  # The page is unchanged, but the index lacks this version.
                if visits[address].document != job.known.get(address) and address in crawl.documents:
                    changes.fresh[address] = visits[address].document, crawl.documents[address]
            except (UnreadableError, CrawlAborted) as error:
                changes.failed[address] = str(error)
    if not pages and not job.force:
        raise SourceError(f"No page of {prefix} can be read: {_why_no_pages(crawl, changes, aborted)}.")
    if aborted:
        changes.is_cut_short = True
        changes.problems.append(Problem(prefix, f"the crawl was cut short, so nothing is removed: {aborted}"))
    else:
        changes.gone = [address for address in job.known if address not in pages and address not in changes.failed]
    changes.problems += [*scope.problems, *_left_out(crawl, job)]
    if not aborted:
        changes.problems += [Problem(prefix, f"the pattern {pattern} matches no page") for pattern in scope.unused]
    kept = {address: visit for address, visit in before.items() if aborted or address in changes.failed} | visits
    changes.state = {"private": bool(headers), "visits": {address: vars(visit) for address, visit in kept.items()}}
    return changes


def _replaced_by_notice(
    visits: Mapping[str, Visit], before: Mapping[str, Visit], known: Mapping[str, str]
) -> dict[str, str]:
    """Find pages that have all changed to the same text: that is a sign-in or an outage, whatever the HTTP status."""
    changed_to = defaultdict(list)
    for address, visit in visits.items():
        if visit.text and address in known and address in before and before[address].text != visit.text:
            changed_to[visit.text].append(address)
    return {
        address: "it now shows the same text as other pages do, such as a sign-in or a notice"
        for address, visit in visits.items()
        if len(changed_to[visit.text]) > 1 and (address in changed_to[visit.text] or address not in known)
    }


def _distinct(visits: Mapping[str, Visit], scope: Scope, known: Mapping[str, str]) -> dict[str, None]:
    """Choose one address for each page: its canonical one, else the one already indexed, else the shortest."""
    indexed = {
        address: visit
        for address, visit in visits.items()
        if visit.document and not visit.noindex and scope.is_included(address)
    }
    canonical = {page_of(address) for address, visit in indexed.items() if _is_canonical(address, visit)}
    chosen: dict[str, None] = {}
    taken: set[str] = set()
    for address, visit in sorted(
        indexed.items(),
        key=lambda item: (item[1].canonical != item[0], "?" in item[0], item[0] not in known, len(item[0]), item[0]),
    ):
        page, original = page_of(address), page_of(visit.canonical or address)
        # Some themes call the front page every page's canonical one, or do so with the first page of a series.
        has_wrong_canonical = original == page_of(scope.prefix) != page.partition("?")[0] or _PAGED.search(address)
        if (original == page or original not in canonical or has_wrong_canonical) and taken.isdisjoint(
            (page, visit.text)
        ):
            chosen[address] = None
            taken |= {page, visit.text}
    return chosen


def _is_canonical(address: str, visit: Visit) -> bool:
    return page_of(visit.canonical or address) == page_of(address)


def _why_no_pages(crawl: Crawl, changes: Changes, aborted: CrawlAborted | None) -> str:
    if reason := next(iter(changes.failed.values()), aborted):
        return str(reason)
    if crawl.forbidden:
        return "its robots.txt forbids it; allow the user agent supportbot there"
    if any(visit.noindex for visit in crawl.visits.values()):
        return "they are marked noindex"
    if any(visit.document for visit in crawl.visits.values()):
        return "none matches the patterns to include"
    return "nothing is at that address or in a sitemap; check it, and the patterns to exclude"


def _left_out(crawl: Crawl, job: Job) -> list[Problem]:
    counts = {
        "that robots.txt forbids": len(crawl.forbidden),
        "with only a “not found” message": len(crawl.not_found),
        "of an endless series, such as a calendar": len(crawl.generated),
        "marked noindex": sum(visit.noindex for visit in crawl.visits.values()),
        f"more than {job.settings.site_depth} links deep (SUPPORTBOT_SITE_DEPTH)": len(crawl.too_deep),
    }
    return [
        Problem(job.source.location, f"left out {count:,} {'pages' if count > 1 else 'page'} {why}")
        for why, count in counts.items()
        if count
    ]
