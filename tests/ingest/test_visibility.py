import pytest

from ingest.readers import read
from ingest.readers.page_status import read_article


def text_of(document):
    return "\n".join(block.text for block in document.blocks)


def page(body):
    return text_of(read(".html", f"<main><h1>Lockers</h1><p>Bring a coin.</p>{body}</main>".encode()))


@pytest.mark.parametrize(
    "html",
    [
        "<p hidden>SECRET</p>",
        '<div style="color: red; DISPLAY : None !important"><p>SECRET</p></div>',
        '<p>Keys <span style="visibility:hidden">SECRET</span>are blue.</p>',
        '<template class="accordion"><p>SECRET</p></template>',
        "<details><summary>Keys</summary><p>Blue.</p><p hidden>SECRET</p></details>",
        '<div role="tabpanel" hidden><p>Blue.</p><p hidden>SECRET</p></div>',
        '<div class="faq"><h3>Keys?</h3><p>Blue.</p><p hidden>SECRET</p></div>',
        '<div class="accordion-body">Blue. <span hidden>SECRET</span></div>',
        "<h2>Can I stay longer?</h2><p hidden>SECRET</p><p>No.</p>",
        '<form><button>Send</button><div style="display:none">SECRET</div></form>',
        '<div class="table-note" hidden>SECRET</div>',
        "<div hidden><h1>SECRET</h1></div>",
        '<p class="note d-none">SECRET</p>',
        '<p class="x-hidden-desktop x-hidden-tablet x-hidden-mobile">SECRET</p>',
        '<p class="sr-only">SECRET</p>',
        '<style>p.x, .y { display: none }</style><p class="x">SECRET</p>',
        '<style>.mail .sent { display: none }</style><form class="mail"><div><p class="sent">SECRET</p></div></form>',
        '<p style="position:absolute;left:-9999px">SECRET</p>',
        '<div class="w-form"><form></form><div class="w-form-done">SECRET</div></div>',
        '<p>Keys.<a id="cmnt_ref1">[a]</a></p><div><p><a id="cmnt1">[a]</a>Kim:</p><p>SECRET</p></div>',
        '<div class="pageSection group"><div><h2 id="comments">Comments:</h2></div><p>SECRET</p></div>',
        '<div style="mso-element:comment-list"><p>SECRET</p></div>',
    ],
)
def test_what_a_visitor_cannot_see_stays_out(html):
    assert "SECRET" not in page(html)


@pytest.mark.parametrize(
    "html",
    [
        "<details><summary>Keys</summary><p>Blue.</p></details>",
        '<div role="tabpanel" hidden>Blue.</div>',
        '<div class="tab-pane" style="display:none">Blue.</div>',
        '<div class="tabs"><div>Red.</div><div hidden>Blue.</div></div>',
        '<button aria-controls="k">Keys</button><p>Colours vary.</p><div id="k" hidden>Blue.</div>',
        """<p><a onclick="show('k')">More</a></p><div id="k" style="display:none">Blue.</div>""",
        '<h3><button aria-expanded="false">Keys</button></h3><div hidden>Blue.</div>',
        '<button>Keys</button><div style="display:none">Blue.</div>',
        '<dl><dt>Keys<dd style="display:none">Blue.</dl>',
        "<h3>Which colour?</h3><div hidden>Blue.</div><h3>Which size?</h3>",
        '<div hidden="until-found">Blue.</div>',
        '<p class="hidden md:block">Blue.</p>',
        '<style>.x { display: none } .open .x { display: block }</style><p class="x">Blue.</p>',
        '<style>.mail .x { display: none }</style><form class="search"><p class="x">Blue.</p></form>',
        '<style>.item .text { display: none }</style><div class="item"><h3>Keys</h3><p class="text">Blue.</p></div>',
        '<style>@media print { .x { display: none } }</style><p class="x">Blue.</p>',
        '<aside class="warning"><p>Blue.</p></aside>',
        '<section class="product_cat-navigation"><p>Blue.</p></section>',
        '<p style="display:none; display:block">Blue.</p>',
        '<p style="overflow:hidden; backface-visibility:hidden" aria-hidden="true">Blue.</p>',
    ],
)
def test_what_a_visitor_can_see_or_open_stays_in(html):
    assert "Blue." in page(html)


@pytest.mark.parametrize("wrapper", ['<body style="display:none">', '<div id="app" hidden>'])
def test_a_page_that_is_hidden_until_it_has_loaded_is_read(wrapper):
    assert "Blue." in text_of(read(".html", f"{wrapper}<h1>Keys</h1><p>Blue.</p>".encode()))


def test_an_invisible_cell_keeps_its_place():
    table = '<table><tr><th>Size<th>Cost<th>Price<tr><td>Small<td style="visibility:hidden">$1<td>$2</table>'
    assert "| Small |  | $2 |" in page(table)


def test_hidden_html_stays_out_of_other_formats():
    html = "<p>Blue.</p><p hidden>SECRET</p>"
    for document in (
        read(".md", html.encode()),
        read(".csv", f"question,answer\n,{html}".encode()),
        read_article(html, "Keys", "https://help.example.com/keys"),
    ):
        assert text_of(document).strip() == "Blue."
