"""Any LangChain loader as a source."""

import pytest
from langchain_core.documents import Document

from bot import SupportBotError
from ingest import ingest_all, ingest_documents, remove_source

KAYAKS = Document(
    "## Hire\n\nA kayak costs $34 a day.", metadata={"source": "https://wiki.example.com/k", "title": "Kayaks"}
)
CANOES = Document("A canoe costs $41 a day.", metadata={"source": 7, "last_edited_time": "2026-03-05T10:00:00Z"})
CODES = Document("The canoe code is PELICAN.", metadata={"source": "codes", "internal": True})


def test_a_call_syncs_its_source_and_leaves_the_others(bot):
    more = Document("A paddle is included.", metadata=KAYAKS.metadata)
    assert ingest_documents("wiki", iter([KAYAKS, CANOES, more, CODES])).added == [
        "7",
        "codes",
        KAYAKS.metadata["source"],
    ]
    kayaks, canoes = bot.search("What does a kayak cost?")[0], bot.search("What does a canoe cost?", k=100)
    assert (kayaks.label, kayaks.url, "paddle" in kayaks.text) == (
        "Kayaks › Hire",
        "https://wiki.example.com/k#hire",
        True,
    )
    assert (canoes[0].date, any("PELICAN" in passage.text for passage in canoes)) == ("2026-03-05", False)
    report = ingest_documents("wiki", [KAYAKS, more, CODES])
    assert (report.removed, report.changed, report.embedded) == (["7"], [], 0)
    assert [report.error for report in ingest_all()] == [None]
    assert len(remove_source("wiki").removed) == 2
    assert "$400" in bot.ask("What is the lost bike fee?").text


def test_a_loader_that_fails_or_brings_nothing_removes_nothing(bot):
    def failing():
        yield CANOES
        raise ConnectionError

    ingest_documents("wiki", [KAYAKS])
    with pytest.raises(ConnectionError):
        ingest_documents("wiki", failing())
    with pytest.raises(SupportBotError, match="force=True"):
        ingest_documents("wiki", [])
    assert bot.search("kayak")[0].title == "Kayaks"


@pytest.mark.parametrize(
    ("name", "documents", "fix"),
    [("wiki", [Document("Text.")], "source"), ("wiki", ["Text."], "LangChain"), ("https://x/", [KAYAKS], "Name the")],
)
def test_bad_input_names_its_fix(name, documents, fix):
    with pytest.raises(SupportBotError, match=fix):
        ingest_documents(name, documents)


def test_a_page_that_another_source_has_is_reported(home):
    ingest_documents("wiki", [CANOES])
    assert "another source" in ingest_documents("drive", [CANOES, KAYAKS]).problems[0].reason


def test_a_rows_own_columns_and_a_windows_path_restrict_it(make_bot):
    rows = ["question: Tents?\nanswer: We hire out tents.", "question: Tent code?\nanswer: SECRET\naudience: staff"]
    documents = [Document(text, metadata={"source": "faq.csv", "row": row}) for row, text in enumerate(rows)]
    documents.append(Document("The tent code is SECRET.", metadata={"source": "docs\\internal\\tents.md"}))
    ingest_documents("wiki", documents, audience="internal/=staff")
    found = " ".join(passage.text for passage in make_bot().search("tent code"))
    assert ("hire out tents" in found, "SECRET" in found) == (True, False)
