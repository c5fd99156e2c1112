from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.chunking import Chunker
from ingest.document import Block, Document, table
from knowledge.encoders import SearchModels, load_encoder

WORDS = ["refund ", "退款", "。", ". ", "，", "x" * 40, "\n", "E-104 ", "🙂", "長" * 30]
texts = st.lists(st.sampled_from(WORDS), max_size=120).map("".join)
blocks = st.one_of(
    st.builds(Block, st.sampled_from(["paragraph", "list"]), texts),
    st.builds(Block, st.just("heading"), texts.map(lambda text: text[:150]), st.integers(1, 3)),
    st.lists(st.lists(texts, min_size=2, max_size=2), min_size=2, max_size=4).map(table),
)


def chunker(language="en", limit=64):
    return Chunker(load_encoder(SearchModels.choices([language])[0].encoder).count_tokens, limit)


@pytest.mark.parametrize("language", ["en", "zh"])
@settings(max_examples=60)
@given(blocks=st.lists(blocks, max_size=6))
def test_no_text_is_lost_and_no_passage_passes_the_limit(language, blocks):
    cutter = chunker(language)
    passages = cutter.passages("a.md", Document(blocks, "Title"))
    assert all(cutter.count(passage.with_heading) <= cutter.limit for passage in passages)
    written = Counter(character for block in blocks for character in block.text if character.isalnum())
    assert written <= Counter("".join(passage.with_heading for passage in passages))


def test_chinese_without_punctuation_is_kept_whole_and_in_order():
    text = "".join(chr(0x4E00 + number * 7 % 3000) for number in range(3000))
    passages = chunker("zh").passages("a.txt", Document([Block("paragraph", text)]))
    assert "".join(passage.text for passage in passages) == text


def test_cuts_fall_between_sentences():
    passages = chunker().passages("a.md", Document([Block("paragraph", "Refunds take five days to arrive. " * 40)]))
    assert len(passages) > 1
    assert all(passage.text.startswith("Refunds") and passage.text.endswith(".") for passage in passages)


def test_each_piece_of_a_table_has_its_header():
    rows = [["Zone", "Fee"], *([f"Zone {number}", f"${number}"] for number in range(40))]
    passages = chunker().passages("a.md", Document([table(rows)]))
    assert len(passages) > 1
    assert all(passage.text.startswith("| Zone | Fee |") for passage in passages)


def test_a_row_too_wide_for_a_passage_keeps_each_cell_with_its_header():
    rows = [["Plan", *(f"Feature {n}" for n in range(30))], ["Pro", *(f"value {n}" for n in range(30))]]
    passages = chunker().passages("a.md", Document([table(rows)]))
    assert all(passage.text.startswith("Plan: Pro") for passage in passages)
    assert "Feature 29: value 29" in passages[-1].text
