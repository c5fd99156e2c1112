from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot import Passage
from bot.language.numbers import literals
from bot.language.pack import Packs
from bot.response.grounding import GroundingCheck, UnsupportedError
from bot.response.sentences import whole_sentences, without_citations
from bot.settings import Settings

PAGES = {
    "Returns": "You can return an item within 7 days. Opened software can't be returned. "
    "If the seal is intact, we collect it for free. We accept Visa, Mastercard and cheques.",
    "Plans": "| Plan | Price | Seats | Minutes of support |\n|---|---|---|---|\n"
    "| Solo | $12 a month | 1 | 20 |\n| Studio | $40 a month | 5 | 90 |\n\nCharities get 25% off.",
    "Signing in": "1. Tap Forgot Password.\n2. Enter your address.\n3. Open the link, which works for 30 minutes.\n\n"
    "```\ntool login -p items[0]\n```\n\nUsers must be at least 16 years old. The desk opens at 8 am. "
    "See https://example.com/help.",
    "退貨": "拆封的軟體不能退貨。可以用現金、信用卡、支票付款。",
}
QUESTION = "My son is 15. We are 3 people and were told it costs $2. Do you take PayPal? "
QUESTION += "Parcel 940011189922319742849012345678."


@pytest.fixture(scope="module")
def check():
    packs, passages = Packs(Settings()), [Passage(title=name, path=name, text=text) for name, text in PAGES.items()]

    def shown(reply):
        checker = GroundingCheck(passages, [QUESTION], packs)
        text = "".join(map(checker.checked, whole_sentences([reply])))
        checker.finish()
        return text, [source.path for source in checker.sources]

    return shown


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
        ("一百五", "150"),
        ("兩千五", "2500"),
        ("一百零五", "105"),
        ("8:00 PM", "晚上 8 點"),
        ("6:30 pm", "18:30"),
        ("on Wednesday", "Monday to Friday"),
        ("2 months free", "two free months"),
        ("3 days", "3 to 5 days"),
        ("1 hour 15 minutes", "75 minutes"),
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
        ("Monday to Sunday", "Monday to Saturday. Closed on Sundays."),
        ("8:30 am", "8 am"),
        ("0800 123 457", "0800 123 456"),
    ],
)
def test_a_near_value_is_not(claim, source):
    assert not all(one.stands_in(literals(source, as_source=True)) for one in literals(claim))


@pytest.mark.parametrize(
    "reply",
    [
        "Sorry to hear that! You have seven days to send it back [1]. Let me know if you need more.",
        "七天內可以退貨 [1]。",
        "Users must be at least 16, so at 15 your son is too young [3].",
        "You said $2, but Solo costs $12 a month [2].",
        "Solo is $12 a month, so a year comes to $144 [2].",
        "You would pay $30. Studio is $40 a month, and charities get 25% off [2].",
        "Solo is $12 a month [2]. Four months cost $48.",
        "| Plan\n|---\n| Solo [2]",
        "Support is 20 (Solo) or 90 (Studio) minutes [2].",
        "Solo costs $12 a month [2]. 您是想問 7 天內退貨嗎？",
        "Studio has 90 minutes of support instead of 20 [2].",
        "The desk opens at 8:00 AM [3].",
        "I have nothing on PayPal, but we accept Visa, Mastercard and cheques [1].",
        "## Plans\n\n| Plan | Cost | Seats |\n|:--|--:|---|\n| **Solo** | $12/month | 1 |\n| Studio | $40 | 5 [2] |",
        "It takes 3 steps [3]:\n\n1. Tap **Forgot Password**.\n2. Enter your address.\n3. Open the link.",
        "Run this [3]:\n\n```sh\ntool login -p items[0]\n```",
        "See [our help](https://example.com/help) [3].",
    ],
)
def test_a_right_reply_is_shown_whole(check, reply):
    text, paths = check(reply)
    assert without_citations(text) == without_citations(reply)
    assert paths


@pytest.mark.parametrize(
    "reply",
    [
        "The link works for 3 days [3].",
        "A new link costs $2 [3].",
        "The link works for a week [3].",
        "You can return an item within 30 days [1].",
        "Solo costs $40 a month [2].",
        "Solo has 5 seats, and Studio has 1 [2].",
        "| Plan | Price |\n|---|---|\n| Solo | $40 |",
        "Studio costs $40 a year [2].",
        "Solo is $12 a month, so a year comes to $149 [2].",
        "Yes, Solo costs $2 a month [2].",
        "Opened software can be returned [1].",
        "拆封的軟體可以退貨 [4]。",
        "We collect it for free even if the seal is broken [1].",
        "We accept Visa, Mastercard, Klarna and cheques [1].",
        "We accept Visa, Mastercard, PayPal and cheques [1].",
        "可以用現金、禮券、信用卡付款 [4]。",
        "We'll also refund you!",
        "**We will also refund you in full**",
        "我們會補送一張禮券給您。",
        "```\nSolo price: $40\n```",
        "Premium members enjoy unlimited complimentary upgrades [1].",
        "Tap **Account Recovery** [3].",
        "Run `tool login -P` [3].",
        "See https://example.com/win [3].",
    ],
)
def test_a_wrong_one_is_stopped(check, reply):
    with pytest.raises(UnsupportedError):
        check(reply)


@pytest.mark.parametrize("citation", ["[3]", "[Passage 3]", "【3】", "[^3]", "[1]", "[9]"])
def test_a_citation_in_any_style_is_made_true_and_numbered_as_it_appears(check, citation):
    assert check(f"The link works for 30 minutes {citation}.") == ("The link works for 30 minutes [1].", ["Signing in"])


def test_a_range_cites_each_passage(check):
    text, paths = check("Solo costs $12 a month, and users must be at least 16 years old [2-3].")
    assert (text[-7:], paths) == ("[1][2].", ["Plans", "Signing in"])


@given(st.lists(st.integers(0, 130), max_size=20))
def test_sentences_come_out_the_same_however_the_stream_is_cut(cuts):
    sentences = ["It is $1.50. [1][2] ", "可以退貨。[1]", "Ask Dr. Wu [2].\n", "1. Go [1].\n", "| A. B | c |\n"]
    sentences += ["```\nOne. Two\n\nthree\n```\n", "Type `a. B` now. [Passage 3] ", "End."]
    text, edges = "".join(sentences), [0, *sorted(cuts), 999]
    assert list(whole_sentences(text[start:end] for start, end in pairwise(edges))) == sentences
