"""Each vector store against embedded Chroma. The argument is a folder with docs/ and cases.jsonl."""

import json
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

from bot import SupportBot
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.search import POOL
from tests.benchmarks import report, scratch, seconds
from tests.support.backends import ChromaServer, Postgres


def ingest(docs, **settings):
    reached, started = {}, perf_counter()
    ingest_folder(docs, progress=lambda stage, *_: reached.update({stage: perf_counter()}), **settings)
    return {"ingest_s": reached["Indexing"] - started, "indexing_s": reached["Indexing"] - reached["Embedding"]}


def search(bot, cases):
    """The figures, and the first four passages for each case."""
    snapshot, found, searches, lookups = services_of(bot).knowledge_base.snapshot(), [], [], []
    snapshot.encoder.vector.cache_clear()  # the stores share one encoder
    for case in cases:
        started = perf_counter()
        found.append([one.text for one in bot.search(case["question"], history=case["history"], k=4)])
        searches.append(perf_counter() - started)
        lookups.append(seconds(snapshot.nearest, snapshot.encoder.vector(case["question"]), POOL))
    return {"search_ms": 1000 * statistics.median(searches), "lookup_ms": 1000 * statistics.median(lookups)}, found


def compare(data):
    """Yields each store's name and passages."""
    cases = [json.loads(line) for line in (data / "cases.jsonl").read_bytes().splitlines()]
    with scratch() as folder, ExitStack() as servers:
        urls = {
            "embedded": "",
            "chroma-server": servers.enter_context(ChromaServer(folder / "server")).url,
            "pgvector": servers.enter_context(Postgres()).new_database(),
            "qdrant": f"qdrant://{folder}/qdrant-vectors",
            "milvus": f"milvus://{folder}/milvus.db",
        }
        baseline = None
        for name, url in urls.items():
            figures = ingest(data / "docs", home=name, vector_url=url, search_quality="quick")
            with SupportBot(name, vector_url=url) as bot:
                times, found = search(bot, cases)
            figures |= times
            usual, usually_found = baseline = baseline or (figures, found)
            ratios = {f"{key.partition('_')[0]}_ratio": value / usual[key] for key, value in figures.items()}
            same = statistics.fmean(one == other for one, other in zip(found, usually_found, strict=True))
            report(name, **figures, **ratios, same_passages=same)
            yield name, found


if __name__ == "__main__":
    list(compare(Path(sys.argv[1]).resolve()))
