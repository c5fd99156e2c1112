"""Answers without an LLM, on a help centre with long pages, links, and some pages in two languages."""

import shutil

import pytest

from ingest import ingest_folder
from tests.support import talk, write

STEPS = [
    f"{number}. Tighten bolt {number} of the frame with the hex key, and check that it holds."
    for number in range(1, 25)
]
CODE = "```\n" + "".join(f"retry_{number}: {number} seconds\n" for number in range(90)) + "```"
DOCS = {
    "webhooks.md": f"# Webhooks\n\n## Sample configuration\n\n{CODE}",
    "proxy.md": """# Using a proxy

## Set up the proxy

1. Open the [network settings](settings.md#network).
2. Add these lines:

   ```
   host: proxy.example.com
   port: 8443
   ```

3. Restart the app.

Warning: uploads that are under way are cancelled.

## Certificates {#certs}

A company certificate goes in the trust store, under Advanced.
""",
    "assembly.md": "# Assembling the desk\n\n" + "\n".join(STEPS),
    "pricing.md": "# Pricing\n\n| Seats | Monthly price |\n|---|---|\n| Solo | $7 |\n| Studio | $31 |\n",
    "sync.md": """# Sync problems

## Files don't sync

Check that you are signed in, then pause and resume syncing.
""",
    "firewall.md": """# Firewall

## Files don't sync behind a firewall

Allow outgoing connections on port 7443.
""",
    "android.md": "# Install on Android\n\nGet the app from Google Play and allow it to use storage.\n",
    "mac.md": "# Install on Mac\n\nOpen the disk image, then drag the app to Applications.\n",
    "photos.md": "# Photos\n\n## Add a photo on the desktop\n\nDrag it into the window.\n\n"
    "## Add a photo on mobile\n\nTap the camera button.\n",
    "invoices.md": "# Invoices\n\nDownload each invoice as a PDF from Billing > History.\n",
    "zh/invoices.md": "# 发票\n\n在“账单 > 历史记录”中可以下载每张发票的 PDF。\n",
    "zh/backup.md": "# 备份\n\n## 如何备份数据\n\n打开设置后运行下面的命令：\n\n```\nbackup --name 默认备份\n```\n",
}
DOUBTFUL = "connection problem"


@pytest.fixture(scope="module")
def ingested_home(tmp_path_factory):
    root = tmp_path_factory.mktemp("answers")
    ingest_folder(write(root / "docs", DOCS), root / "home")
    return root / "home"


@pytest.fixture
def open_bot(make_bot, ingested_home, tmp_path):
    home = shutil.copytree(ingested_home, tmp_path / "help")
    return lambda **settings: make_bot(home=home, **settings)


@pytest.fixture
def bot(open_bot):
    return open_bot(base_url="https://example.com/help")


@pytest.fixture(params=["stored", "given"])
def chat(request, bot):
    """One conversation, whose history the bot or the caller keeps."""
    history = []

    def say(message):
        answer = bot.ask(message, "ken", "s1", history if request.param == "given" else None)
        history.extend([{"role": "user", "content": message}, {"role": "assistant", "content": answer.text}])
        return answer

    return say


def test_a_procedure_comes_with_its_links_code_and_warning(bot):
    answer = bot.ask("How do I set up a proxy?")
    assert "1. Open the [network settings](https://example.com/help/settings#network)." in answer.text
    assert "```\nhost: proxy.example.com\nport: 8443\n```\n\n3. Restart the app." in answer.text
    assert "uploads that are under way are cancelled" in answer.text
    assert answer.sources[0].url == "https://example.com/help/proxy#set-up-the-proxy"


def test_a_link_that_leads_nowhere_from_a_chat_keeps_its_words(open_bot):
    answer = open_bot().ask("How do I set up a proxy?")
    assert "1. Open the network settings." in answer.text
    assert answer.sources[0].url is None


def test_a_heading_keeps_the_anchor_that_its_author_gave_it(bot):
    assert bot.search("company certificate")[0].url == "https://example.com/help/proxy#certs"


def test_steps_that_fill_several_passages_are_never_cut(bot):
    answer = bot.ask("How do I assemble the desk?")
    assert answer.text == "\n".join(["**Assembling the desk**\n", *STEPS])
    assert len(answer.sources) == 1


def test_code_that_fills_several_passages_is_one_block(bot):
    assert bot.ask("What is the sample configuration for webhooks?").text.endswith(f"**\n\n{CODE}")


def test_a_price_is_its_row_under_the_header(bot):
    assert (
        bot.ask("How much is Studio?").text == "**Pricing**\n\n| Seats | Monthly price |\n|---|---|\n| Studio | $31 |"
    )


def test_in_doubt_it_says_so_shows_the_best_section_and_lists_other_pages(bot):
    answer = talk(bot, DOUBTFUL)
    assert (answer.status, answer.sources) == ("declined", [])
    assert answer.text.startswith("I'm not sure")
    assert f"**{answer.suggestions[0].label}**\n\n{answer.suggestions[0].text}" in answer.text
    assert 1 < len({page.path for page in answer.suggestions}) == len(answer.suggestions) <= 3
    assert f"2. [{answer.suggestions[1].label}]({answer.suggestions[1].url})" in answer.text
    assert answer.as_dict()["suggestions"][0]["path"] == answer.suggestions[0].path
    assert bot.transcript("ken", "s1")[0].answer.suggestions == answer.suggestions


@pytest.mark.parametrize(
    "pick", ["2", "2.", "the second one please", "not the first, number two", "還是看第二個", "{label}"]
)
def test_a_suggestion_is_picked_by_number_or_name(chat, pick):
    wanted = chat(DOUBTFUL).suggestions[1]
    answer = chat(pick.format(label=wanted.label))
    assert (answer.status, answer.sources[0].heading) == ("answered", wanted.heading)


def test_another_number_is_still_good_after_one_page_is_read(chat):
    first, *_ = chat(DOUBTFUL).suggestions
    chat("2")
    assert chat("1").sources[0].heading == first.heading


def test_a_number_that_was_not_offered_is_asked_for_again(chat):
    first, *_ = chat(DOUBTFUL).suggestions
    assert chat("7").text.startswith("Reply with a number")
    assert chat("1").sources[0].heading == first.heading


def test_a_question_with_a_number_in_it_picks_nothing(chat):
    chat(DOUBTFUL)
    assert "$31" in chat("How much is Studio for 2 months?").text


@pytest.mark.parametrize("messages", [[DOUBTFUL, "none of those"], ["Who won the world cup?"]])
def test_with_nothing_near_a_person_is_offered(chat, messages):
    *_, answer = map(chat, messages)
    assert (answer.suggestions, answer.text.endswith("pass this to a person?")) == ([], True)
    assert chat("yes please").status == "handoff"


def test_more_continues_the_page_and_then_says_that_it_has_ended(chat):
    assert "trust store" in chat("Where does a company certificate go?").text
    more = chat("tell me more").text
    assert "Restart the app" in more
    assert "trust store" not in more
    assert chat("anything else I should know?").text.startswith("That is all")


def test_a_fix_that_failed_brings_another_and_then_a_person(chat):
    assert "pause and resume" in chat("my files don't sync").text
    second = chat("that didn't work").text
    assert "7443" in second
    assert "pause and resume" not in second
    assert chat("still nothing").text.endswith("pass this to a person?")


@pytest.mark.parametrize("correction", ["Sorry, I meant Android", "oops, it's actually on Android", "not Mac, Android"])
def test_a_correction_asks_the_last_question_again(chat, correction):
    chat("How do I install the app on a Mac?")
    assert "Google Play" in chat(correction).text


@pytest.mark.parametrize(("device", "page"), [("I use a Mac", "mac.md"), ("I have an Android phone", "android.md")])
def test_the_platform_that_the_customer_has_just_named_picks_the_page(bot, device, page):
    assert talk(bot, device, "How do I install the app?").passages[0].path == page


def test_of_two_questions_the_unanswered_one_is_named(bot):
    text = bot.ask("Where do I download an invoice? Who won the world cup?").text
    assert "Billing > History" in text
    assert text.endswith("I couldn't find an answer to “Who won the world cup?”")


def test_the_second_answer_is_set_apart_by_its_heading(bot):
    assert "\n\n**Invoices**\n\nDownload" in bot.ask("How much is Solo? Where do I download an invoice?").text


def test_the_reply_is_in_the_customers_script_but_for_code_and_the_source(bot):
    answer = bot.ask("如何備份數據？")
    assert answer.text == "**備份 › 如何備份數據**\n\n打開設置後運行下面的命令：\n\n```\nbackup --name 默认备份\n```"
    assert answer.sources[0].text.startswith("打开设置后")


@pytest.mark.parametrize(
    ("question", "page"), [("download invoice PDF", "invoices.md"), ("下载发票 PDF", "zh/invoices.md")]
)
def test_a_page_in_both_languages_comes_in_the_customers(bot, question, page):
    assert [source.path for source in bot.ask(question).sources] == [page]


@pytest.mark.parametrize("follow_up", ["what about Mac, where do I get it?", "那Mac呢，要去哪裡下載"])
def test_a_subject_and_its_question_are_one_question(bot, follow_up):
    answer = talk(bot, "How do I install it on Android?", follow_up)
    assert [passage.path for passage in answer.passages].count("mac.md") == 1
