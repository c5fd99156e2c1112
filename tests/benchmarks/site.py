"""A first crawl of 2,000 pages on loopback, beside a sync with nothing changed."""

import random
import tempfile
import time

from ingest import ingest_site
from tests.support.sites import Site, page, sitemap

PAGES = 2000
WORDS = [
    "account",
    "billing",
    "card",
    "delivery",
    "export",
    "invoice",
    "locker",
    "member",
    "order",
    "password",
    "plan",
    "refund",
    "report",
    "team",
]


def article(number, paragraphs):
    dice = random.Random(number)
    sections = (f'<h2 id="s{n}">Step {n}</h2><p>{" ".join(dice.choices(WORDS, k=60))}.</p>' for n in range(paragraphs))
    return page(f"Article {number}", "".join(sections), *dice.sample(range(PAGES), 40))


def main():
    for paragraphs in (1, 4):
        pages = {f"/{number}": article(number, paragraphs) for number in range(PAGES)}
        with Site(pages) as site, tempfile.TemporaryDirectory() as home:
            site.pages["/sitemap.xml"] = (200, {}, sitemap(*(site.origin + path for path in pages)))
            seconds, embedded = [], []
            for _ in range(2):
                start = time.perf_counter()
                embedded.append(ingest_site(site.origin, home).embedded)
                seconds.append(round(time.perf_counter() - start, 1))
        print(f"{paragraphs} a page: embedded {embedded}, seconds {seconds}, ratio {seconds[1] / seconds[0]:.3f}")


if __name__ == "__main__":
    main()
