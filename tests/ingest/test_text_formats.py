import pytest

from ingest.document import UnreadableError
from ingest.readers import read
from ingest.readers.decoding import decode
from knowledge.links import marked, with_links
from tests.ingest.reading import passages, sections

SAVED = {
    "退貨期限是七天。": ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "big5", "gb18030"],
    "退货期限是七天。": ["gb18030", "gbk"],
    "運費": ["big5"],
    "运费": ["gb18030"],
    "保固一年": ["big5", "gb18030"],
    "Pro 方案 299 元": ["big5", "gb18030", "utf-16-le"],
    "Возврат товара в течение недели": ["cp1251"],
    "Café": ["cp1252"],
    "Don’t pay £5 – it’s free": ["cp1252", "utf-16-le"],
    "naïve résumé, Müller": ["cp1252"],
    "Refunds": ["utf-16-le", "utf-16-be"],
}


@pytest.mark.parametrize(("text", "encoding"), [(text, one) for text, encodings in SAVED.items() for one in encodings])
def test_even_a_short_file_is_decoded_right(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("data", [bytes(range(256)), "退貨期限是七天。".encode()[:-1]])
def test_what_is_in_no_known_encoding_is_refused_rather_than_misread(data):
    with pytest.raises(UnreadableError, match="UTF-8"):
        decode(data)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_make_no_difference(line_end):
    page = "---\ntitle: Help\n---\n## Steps\n\n1. Open it.\n2. Close it.\n"
    assert passages(".md", page.replace("\n", line_end)) == passages(".md", page)


def test_front_matter_gives_title_and_url_and_site_syntax_is_left_out():
    (passage,) = passages(
        ".md",
        """---
title: "Refunds: the rules"
url: https://example.com/refunds
---
<!-- ask legal -->
## Period {#period}

{{< note >}}See [the form](https://example.com/form?utm=1) and type <your name>.{{< /note >}}

Keep `{{< raw >}}` as it is.
""",
    )
    assert (passage.title, passage.section, passage.url) == (
        "Refunds: the rules",
        "Period",
        "https://example.com/refunds#period",
    )
    assert (
        passage.text
        == "See [the form](https://example.com/form?utm=1) and type <your name>.\n\nKeep {{< raw >}} as it is."
    )


def test_mdx_keeps_what_its_components_show():
    page = """import Tabs from '@theme/Tabs';
export const limit = 5;

# Install

{/* to do */}
<Tabs groupId={{a: 1}}>
  <TabItem value="ios" label="iPhone">
    Open the App Store.
  </TabItem>
</Tabs>

:::tip
It is free.
:::
"""
    assert sections(".mdx", page) == [("iPhone", "Open the App Store.\n\nIt is free.")]


def test_a_draft_is_left_out_and_reported():
    document = read(".md", b"---\ndraft: true\n---\nNew prices.")
    assert not document.blocks
    assert "draft" in document.warnings[0]


def test_a_web_page_is_read_without_the_site_around_it():
    found = passages(
        ".html",
        """<html><head><title>Returns | Shop</title><link rel="canonical" href="https://example.com/r">
        <script>track()</script></head><body class="has-sidebar">
        <header><a href="/">Shop</a></header><nav>Home Pricing</nav>
        <div id="cookie-bar">We use cookies. <button>Accept</button></div>
        <div class="with-sidebar"><h1>Returns</h1><p>Send it back &amp; relax.</p>
        <details><summary>Is it free?</summary><p>Yes.</p></details>
        <button aria-expanded="false">How long?</button><div hidden>Ten days.</div>
        <section id="cookies"><h2>Cookies</h2><p>Biscuits can't be returned.</p></section></div>
        <footer>© Shop</footer></body></html>""",
    )
    assert {passage.title for passage in found} == {"Returns"}
    assert {passage.url for passage in found} == {"https://example.com/r", "https://example.com/r#cookies"}
    assert [(passage.section, passage.text) for passage in found] == [
        ("", "Send it back & relax."),
        ("Is it free?", "Yes."),
        ("How long?", "Ten days."),
        ("Cookies", "Biscuits can't be returned."),
    ]


def test_a_merged_cell_belongs_to_each_row_that_it_spans():
    html = "<table><tr><th>Zone<th>Size<th>Fee<tr><td rowspan=2>North<td>S<td>$1<tr><td>L<td>$2</table>"
    assert sections(".html", html)[0][1].splitlines()[2:] == ["| North | S | $1 |", "| North | L | $2 |"]


@pytest.mark.parametrize("target", ["/forms/waiver.md", "/help/forms/waiver.md", "/help/forms/waiver"])
def test_a_link_from_the_folders_top_keeps_the_path_of_base_url(target):
    text = with_links(marked("form", target), "https://example.com/help/a", base_url="https://example.com/help/")
    assert text == "[form](https://example.com/help/forms/waiver)"


@pytest.mark.parametrize("space", ["\xa0", "\u3000"])
def test_a_heading_may_have_another_kind_of_space_after_its_marks(space):
    assert sections(".md", f"# Help\n\n##{space}Returns\n\nWithin 30 days.") == [("Returns", "Within 30 days.")]
