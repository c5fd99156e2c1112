"""Ingest as the folder grows, a question as a whole process, and a warm question as the index grows."""

import os
import random
import subprocess
from functools import cache
from types import SimpleNamespace

import numpy as np
from tokenizers import Tokenizer

from bot import Passage, SupportBot
from knowledge.base.settings import KnowledgeSettings
from knowledge.catalogue import DocumentRecord
from knowledge.encoders import SearchModels, load_encoder
from knowledge.publisher import IndexConfiguration, Publisher
from tests.benchmarks import medians_ms, report, scratch, seconds
from tests.support import SUPPORTBOT, write

MODELS = SearchModels.choices(["en"])[1]
dice = random.Random(1)


@cache
def vocabulary():
    tokens = Tokenizer.from_file(str(load_encoder(MODELS.encoder).folder / "tokenizer.json")).get_vocab()
    return sorted((word for word in tokens if word.isascii() and word.isalpha() and len(word) > 2), key=tokens.get)[
        :12_000
    ]


def sentence():
    """Words as unevenly frequent as real ones."""
    return " ".join(vocabulary()[int(12_000 ** dice.random()) - 1] for _ in range(14)).capitalize() + "."


def paragraph():
    return " ".join(sentence() for _ in range(8))


def run(*arguments):
    """The process's peak memory in MB."""
    process = subprocess.Popen([SUPPORTBOT, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss // 1024


def whole_processes(folder):
    times = {}
    for count in (50, 500):
        pages = {
            f"{n}.md": f"# Page {n}\n" + "".join(f"\n## Part {p}\n\n{paragraph()}\n" for p in range(4))
            for n in range(count)
        }
        times[count] = seconds(run, "ingest", write(folder / f"docs{count}", pages), "--home", f"home{count}")
    unchanged = seconds(run, "ingest", "docs500", "--home", "home500")
    report("ingest", s_50_pages=times[50], s_500_pages=times[500], ratio=times[500] / times[50], s_unchanged=unchanged)
    ask = ("ask", sentence(), "--home", "home500")
    report("one process", peak_mb=run(*ask), s=seconds(run, *ask))


def indexed(count):
    """Embedding 100,000 passages would take most of an hour, so their vectors are scattered around 200 real ones."""
    centres, noise = (
        load_encoder(MODELS.encoder).encode_passages([paragraph() for _ in range(200)]),
        np.random.default_rng(1),
    )

    def scatter(texts):
        vectors = centres[noise.integers(200, size=len(texts))] + noise.normal(0, 0.03, (len(texts), centres.shape[1]))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    passages = [Passage(text=paragraph(), path=f"{n // 10}.md", title=f"Page {n // 10}") for n in range(count)]
    with Publisher.open(KnowledgeSettings.load(home=f"index{count}")) as publisher:
        publisher.embed(passages, SimpleNamespace(name=MODELS.encoder, encode_passages=scatter), lambda *_: None)
        documents = [DocumentRecord(f"{n}.md", "", "en", []) for n in range(count // 10)]
        report(
            f"indexing {count}",
            s=seconds(publisher.publish, IndexConfiguration(["en"], MODELS, ""), documents, passages, []),
        )
    return SupportBot(f"index{count}")


def warm_questions():
    with indexed(5000) as small, indexed(100_000) as large:
        few, many = medians_ms([small, large], [sentence()[:-1] + "?" for _ in range(60)], SupportBot.ask)
    report("warm question", ms_5000_passages=few, ms_100000_passages=many, ratio=many / few)


if __name__ == "__main__":
    with scratch() as folder:
        whole_processes(folder)
        warm_questions()
