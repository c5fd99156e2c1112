import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge.base.text import fold, split_sentences
from knowledge.language.identify import identify
from knowledge.language.terms import terms


@pytest.mark.parametrize(
    ("odd", "ordinary"),
    [
        ("ＷｉＦｉ６", "wifi6"),
        ("cafe\u0301", "café"),
        ("⽤⼾⾦額", "用户金额"),
        ("⻑度", "長度"),
        ("帳號", "账号"),
        ("oﬃce", "office"),
    ],
)
def test_odd_spellings_match_the_ordinary_one(odd, ordinary):
    assert fold(odd) == fold(ordinary)


def test_a_code_is_found_however_it_is_spaced():
    assert set(terms("e 104")) <= set(terms("E-104")) == set(terms("e104"))


def test_sentences_end_at_full_stops_but_not_at_abbreviations_or_decimals():
    assert split_sentences("Ask Dr. Wu. It is $1.50. 可以退款。謝謝！") == [
        "Ask Dr. Wu. ",
        "It is $1.50. ",
        "可以退款。",
        "謝謝！",
    ]


@given(st.text(st.sampled_from("ab A.!?。\n1”"), max_size=60))
def test_sentences_join_back_to_their_text(text):
    assert "".join(split_sentences(text)) == text


@pytest.mark.parametrize(
    ("text", "locale"),
    [
        ("退貨期限", "zh-Hant"),
        ("退货期限", "zh-Hans"),
        ("我用 Pro 方案嗎", "zh-Hant"),
        ("My name is 王明, hello", "en"),
        ("I'm on Plus", "en"),
        ("data deletion request", "en"),
        ("¿Cómo cambio mi contraseña?", "es"),
        ("Ik kan niet inloggen op mijn account", "nl"),
        ("返品はできますか", "ja"),
    ],
)
def test_locale(text, locale):
    assert identify(text) == locale
