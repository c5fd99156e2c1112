from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot import Passage
from bot.language.numbers import literals
from bot.response.grounding import GroundingCheck, whole_sentences

REFUNDS = Passage(title="Refunds", path="refunds.md", text="You can return an item within 7 days. The fee is $1,299.")
SHIPPING = Passage(
    title="Shipping", path="shipping.md", text="Shipping takes 3 days. Track it at https://example.com/track."
)


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("七天", "7 days"),
        ("seven days", "七天"),
        ("a wait of 14 days", "two weeks"),
        ("1299 dollars", "$1,299"),
        ("九折", "10% off"),
        ("15% off", "八五折"),
        ("三千五百元", "NT$3,500"),
        ("3月5日", "March 5"),
        ("48 hours", "2 days"),
        ("e104", "E-104"),
        ("example.com/track", "https://www.example.com/track/"),
        ("週一", "Mondays"),
    ],
)
def test_one_value_in_two_spellings_is_supported(claim, source):
    assert literals(claim)
    assert all(one.stands_in(literals(source, as_source=True)) for one in literals(claim))


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("7 weeks", "7 days"),
        ("$129", "$1,299"),
        ("€5", "$5"),
        ("90% off", "九折"),
        ("5 days", "5 business days"),
        ("help@example.org", "help@example.com"),
        ("example.com/win", "example.com/track"),
        ("code SAVEBIG", "code WELCOME"),
        ("12 Oak Street", "12 Elm Street"),
        ("on Friday", "on Monday"),
        ("0800 123 457", "0800 123 456"),
    ],
)
def test_a_near_value_is_not(claim, source):
    assert not all(one.stands_in(literals(source, as_source=True)) for one in literals(claim))


@pytest.mark.parametrize(
    ("written", "shown", "paths"),
    [
        ("Shipping takes 3 days [2].", "Shipping takes 3 days [1].", ["shipping.md"]),
        (
            "You can return an item within seven days [2].",
            "You can return an item within seven days [1].",
            ["refunds.md"],
        ),
        ("You can return an item within 7 days [7].", "You can return an item within 7 days [1].", ["refunds.md"]),
        ("七天內可以退貨 [1]。", "七天內可以退貨 [1]。", ["refunds.md"]),
        ("講師七天內領到薪水。", "", []),
        ("You can return an item within 30 days [1].", "", []),
        ("Premium members enjoy unlimited complimentary upgrades [1].", "", []),
        ("Premium members enjoy unlimited complimentary upgrades.", "", []),
        ("Yes, the fee is $1 [1].", "", []),
        ("You said $1, but the fee is $1,299 [1].", "You said $1, but the fee is $1,299 [1].", ["refunds.md"]),
        ("Happy to help!", "Happy to help!", []),
    ],
)
def test_a_sentence_is_passed_recited_or_withheld(written, shown, paths):
    checker = GroundingCheck([REFUNDS, SHIPPING], "It costs $1, right?")
    assert checker.check(written) == shown
    assert [source.path for source in checker.sources] == paths


@given(st.lists(st.integers(0, 60), max_size=12))
def test_sentences_come_out_the_same_however_the_stream_is_cut(cuts):
    sentences = ["It is $1.50. [1][2] ", "可以退貨。[1]", "Ask Dr. Wu [2].\n", "1. Go [1]."]
    text, edges = "".join(sentences), [0, *sorted(cuts), 99]
    assert list(whole_sentences(text[start:end] for start, end in pairwise(edges))) == sentences
