"""A file reads as it looks on the screen, not as it is stored."""

from datetime import datetime, timedelta
from io import BytesIO

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl import Workbook
from openpyxl.styles import Font
from reportlab.pdfgen.canvas import Canvas

from ingest.marks import internal_notice
from ingest.readers import read
from tests.ingest.reading import passages, sections
from tests.ingest.test_pdf import rewritten


def text_of(suffix, content):
    return "\n\n".join(passage.text for passage in passages(suffix, content))


def saved(document):
    document.save(file := BytesIO())
    return file.getvalue()


def html_table(*rows):
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Now <span style='text-decoration:line-through'>$9</span> $7.</p>", "Now $7."),
        ("<style>.was { text-decoration: line-through }</style><p>Now <b class=was>$9</b> $7.</p>", "Now $7."),
        (
            "<p>It is $19<sup>99</sup> for 4 m<sup>2</sup>, or $60<sup>2</sup>.</p>",
            "It is $19.99 for 4 m², or $60 (2).",
        ),
        ("<p>Up to 10<sup>6</sup> on the 1<sup>st</sup>.</p>", "Up to 10^6 on the 1st."),
        ("<p>Tap <svg aria-label=Share><path/></svg> twice. <img alt='A screenshot'></p>", "Tap Share twice."),
        (
            "<div class='price price--on-sale'><p class=price__regular>$9<p class=price__sale>$7"
            "<p class=price__badge-sold-out>Sold out</div>",
            "$7",
        ),
        (
            "<p>The mug holds a pint of tea.</p><div class=jdgm-review-widget><p>Free!</div>",
            "The mug holds a pint of tea.",
        ),
        ("<pre>pip<span class=w> </span>install</pre>", "```\npip install\n```"),
        ("<div><span>$</span><span>12</span><sup>99</sup><span> a month</span></div>", "$12.99 a month"),
        ("<div><b>£</b> <b>7</b> <div><span class=price-fraction>49</span> a month</div></div>", "£7.49\n\na month"),
        ("<ul><li>Unit B4<span class=badge>110 CHF</span></ul>", "- Unit B4 · 110 CHF"),
        ("<div><span>Size 12</span><span>18 EUR</span></div>", "Size 12 · 18 EUR"),
        ("<p><span>It is $1</span><span>25 in sum</span><span>mer.</span></p>", "It is $125 in summer."),
        ("<ol type=a start=2><li>Oars<li>Sails</ol>", "- b. Oars\n- c. Sails"),
        (html_table("<td>Oar<td>$3<td>1 day", "<td>Sail<td>$9<td>2 days"), "- Oar: $3, 1 day\n- Sail: $9, 2 days"),
        ("<pre><div>cd app</div><div>make</div></pre>", "```\ncd app\nmake\n```"),
        ("<pre><div>cd app<br></div><div>make<br></div></pre>", "```\ncd app\nmake\n```"),
        (html_table("<td>Width<td>4 cm", "<td>Colour<td>Red"), "- Width: 4 cm\n- Colour: Red"),
        (
            html_table("<th>Plan<th>API<th>SSO", "<td>Team<td><i class='fa fa-check'></i><td><img src=/i/cross.png>"),
            "| Plan | API | SSO |\n|---|---|---|\n| Team | ✓ | ✗ |",
        ),
        (
            html_table(
                "<th rowspan=2>Room<th colspan=2>Low<th>High",
                "<th>Night<th>Week<th>Night",
                "<td colspan=4>Annexe",
                "<td>Twin<td>$5<td>$30<td>$8",
            ),
            "| Room | Low Night | Low Week | High Night |\n|---|---|---|---|\n| Annexe: Twin | $5 | $30 | $8 |",
        ),
        (
            html_table("<td>Boat<td>Extras", "<td>Kayak<td>" + html_table("<td>Item<td>Fee", "<td>Hat<td>$1")),
            "| Boat | Extras |\n|---|---|\n| Kayak | Item: Hat; Fee: $1 |",
        ),
    ],
)
def test_a_web_page(html, text):
    assert text_of(".html", html) == text


def test_a_declared_charset_beats_a_guess():
    assert text_of(".html", "<meta charset=koi8-r><p>Да.</p>".encode("koi8-r")) == "Да."


@pytest.mark.parametrize(
    "tabs",
    [
        '=== "Linux"\n\n    Press F1.\n\n=== "Mac"\n\n    Press F2.\n',
        '{% tab title="Linux" %}\nPress F1.\n{% endtab %}\n{% tab title="Mac" %}\nPress F2.\n{% endtab %}',
        '{{< tab "Linux" >}}\nPress F1.\n{{< /tab >}}\n{{% tab name="Mac" %}}\nPress F2.\n{{% /tab %}}',
    ],
)
def test_each_tab_stands_under_its_label(tabs):
    assert sections(".md", f"# Keys\n\n{tabs}") == [("Linux", "Press F1."), ("Mac", "Press F2.")]


@pytest.mark.parametrize(
    "strip",
    [
        '<ul class="nav nav-tabs"><li><a href="#a">Linux</a><li><a href="#b">Mac</a></ul>',
        '<div role="tablist"><button role="tab">Linux</button><button role="tab">Mac</button></div>',
    ],
)
def test_a_built_tab_stands_under_its_label_and_ends_with_its_panel(strip):
    panels = '<div><div id="a">Press F1.</div><div id="b" hidden>Press F2.</div></div>'
    expected = [("Linux", "Press F1."), ("Mac", "Press F2."), ("", "Then wait.")]
    assert sections(".html", f"<main><h1>Keys</h1>{strip}{panels}<p>Then wait.</p></main>") == expected


def test_a_markdown_image_is_a_link_where_it_has_an_address():
    page = "Tap Save.\n\n![The menu](https://example.com/menu.png)\n\n![Local](menu.png)\n\nDone."
    assert sections(".md", page) == [("", "Tap Save.\n\n![The menu](https://example.com/menu.png)\n\nDone.")]


@pytest.mark.parametrize(
    ("sheet", "last"),
    [
        (
            "Country,Service,Price\nPeru,Slow,$9\n,Fast,$24",
            "| Country | Service | Price |\n|---|---|---|\n| Peru | Fast | $24 |",
        ),
        ("To,Time\n,weeks\nPeru,2\nChile,5", "| To | Time (weeks) |\n|---|---|\n| Chile | 5 |"),
        ("# Parts, in dollars\nPart,Price\nOar,48", "| Part | Price |\n|---|---|\n| Oar | 48 |"),
        ("# of seats,Boat\n2,Canoe", "| # of seats | Boat |\n|---|---|\n| 2 | Canoe |"),
        ("Parking,It is free for 2 hours.\nLockers,They cost $1.", "They cost $1."),
        ("Oar,$3,red\nSail,$9,blue", "- Sail: $9, blue"),
        ("E01,Door open,Shut it\nE24,Drain blocked,Rinse it", "- E24: Drain blocked, Rinse it"),
        (
            "Boat,Hour,Day\nCanoe,$5,$20\n,,\nShop,Town,\nPier,Leeds,\nDock,York,",
            "| Shop | Town |\n|---|---|\n| Dock | York |",
        ),
    ],
)
def test_a_sheet_as_people_lay_it_out(sheet, last):
    assert read(".csv", sheet.encode()).blocks[-1].text == last


def test_words_labels_read_as_they_are_printed():
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/>'
        f'<w:numFmt w:val="{style}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for depth, (start, style, label) in enumerate(
            [(7, "decimal", "%1."), (1, "decimal", "%1.%2"), (1, "lowerLetter", "(%3)")]
        )
    )
    numbering = document.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90">{levels}</w:abstractNum>'))
    numbering.append(parse_xml(f'<w:num {nsdecls("w")} w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    for depth, text in [(0, "Refunds"), (1, "Late"), (1, "Early"), (2, "All"), (2, "Half")]:
        place = f'<w:numPr {nsdecls("w")}><w:ilvl w:val="{depth}"/><w:numId w:val="90"/></w:numPr>'
        document.add_paragraph(text)._p.get_or_add_pPr().append(parse_xml(place))
    document.sections[0].header.add_paragraph("For internal use only")
    assert text_of(".docx", saved(document)).split() == "7. Refunds - 7.1 Late - 7.2 Early - (a) All - (b) Half".split()  # noqa: SIM905
    assert internal_notice(read(".docx", saved(document)))


def test_a_site_generators_syntax_is_not_text():
    page = "> [!warning]\n> See [[Sync#Limits|the limits]]{:target='_blank'} first.{{ note | markdownify }}"
    assert text_of(".md", page) == "Warning: See the limits first."


@pytest.mark.parametrize(("column", "live", "draft"), [("Draft", "no", "TRUE"), ("Status", "Published", "Draft")])
def test_an_exports_drafts_and_bookkeeping_are_left_out(column, live, draft):
    export = f"Page title,Page content,{column},Author\nHours,<p>We open at 9.</p>,{live},Jo\nSale,Soon.,{draft},Jo\n"
    assert sections(".csv", export) == [("Hours", "We open at 9.")]


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book, book.active


def test_hidden_and_struck_cells_are_left_out_and_the_hidden_reported():
    book, sheet = workbook(["Item", "Price", "Cost"], ["Oar", "$9", "$2"], ["Rope", "$4", "$1"], ["Sail", "$70", "$3"])
    sheet.column_dimensions["C"].hidden = sheet.row_dimensions[3].hidden = True
    for cell in sheet[4]:
        cell.font = Font(strike=True)
    assert text_of(".xlsx", saved(book)) == "| Item | Price |\n|---|---|\n| Oar | $9 |"
    assert "hidden" in read(".xlsx", saved(book)).warnings[0]


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (0, '$0;-$0;"Included"', "Included"),
        (timedelta(hours=50), "[h]:mm", "50:00"),
        (4, '$0.00" per 100 g"', "$4.00 per 100 g"),
        (12000, '0,"k"', "12k"),
        (-5, '$0.00;"Credit of "$0.00', "Credit of $5.00"),
        (-5, "$0.00;[Red]$0.00", "-$5.00"),
        (1.5, '# ?/?" in"', "1 1/2 in"),
        (2.5, '0.0#" kg"', "2.5 kg"),
        (5550100123, "(000) 000-0000", "(555) 010-0123"),
        (1, '[=1]0" day";0" days"', "1 day"),
        (1234.5, "_-* #,##0.00\\ [$€-407]_-", "1,234.50 €"),
        (datetime(2026, 12, 24), "d mmm", "24 December"),
        (datetime(2026, 3, 1), "mmm-yy", "March 2026"),
        (datetime(2026, 3, 1, 17, 30), "h:mm AM/PM", "5:30 PM"),
    ],
)
def test_a_number_reads_in_its_format(value, form, shown):
    book, sheet = workbook(["Item", "Amount"], ["Oar", value])
    sheet["B2"].number_format = form
    assert text_of(".xlsx", saved(book)).endswith(f"| Oar | {shown} |")


def test_merged_cells_and_a_second_table():
    book, sheet = workbook(
        ["Rates"], ["Boat", "Day", "Week"], ["Any", "$5"], [], ["Lessons"], ["Level", "Fee", "Hours"], ["New", "$20", 2]
    )
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("B3:C3")
    assert sections(".xlsx", saved(book)) == [
        ("Rates", "| Boat | Day | Week |\n|---|---|---|\n| Any | $5 | $5 |"),
        ("Lessons", "| Level | Fee | Hours |\n|---|---|---|\n| New | $20 | 2 |"),
    ]


def test_words_steps_count_on_and_its_hidden_text_stays_hidden():
    document = docx.Document()
    document.add_paragraph("Open the lid.", style="List Number").add_run(" Staff: don't.").font.hidden = True
    document.add_paragraph("Mind the spring.")
    document.add_paragraph("Close it.", style="List Number")
    assert text_of(".docx", saved(document)) == "1. Open the lid.\n\nMind the spring.\n\n2. Close it."


def manual():
    canvas = Canvas(file := BytesIO())
    text = canvas.beginText(72, 700)
    for font, size, rise, words in [("Helvetica", 11, 0, "A reset costs $15"), ("Helvetica", 7, 4, "2")]:
        text.setFont(font, size)
        text.setRise(rise)
        text.textOut(words)
    text.setRise(0)
    text.setFont("Helvetica", 11)
    text.textLine(" if you type:")
    text.setFont("Courier", 11, leading=14)
    text.textLines("reset all\nreboot")
    canvas.drawText(text)
    canvas.save()
    return file.getvalue()


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_pdfs_note_marks_and_code_however_the_page_is_turned(degrees):
    data = rewritten(manual(), lambda writer: writer.pages[0].rotate(degrees))
    assert text_of(".pdf", data) == "A reset costs $15 (2) if you type:\n\n```\nreset all\nreboot\n```"


def test_slides_without_their_notes_or_the_hidden_ones():
    deck = pptx.Presentation()
    for title, body in [("Hours", "We open at 9."), ("Margins", "We earn 40%.")]:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
        slide.notes_slide.notes_text_frame.text = "Don't promise."
    slide.element.set("show", "0")
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, cells = "Fees", slide.shapes.add_table(2, 2, 0, 9, 9, 9).table.iter_cells()
    for cell, text in zip(cells, ["Item", "Fee", "Oar", "$9"], strict=True):
        cell.text = text
    assert [(one.section, one.page, one.text) for one in passages(".pptx", saved(deck))] == [
        ("Hours", 1, "We open at 9."),
        ("Fees", 3, "| Item | Fee |\n|---|---|\n| Oar | $9 |"),
    ]


def test_restructured_text_with_sphinxs_roles_reads_no_other_file(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    page = f"""Guide\n=====\n\nSetting up\n----------\n\nSee :ref:`the FAQ <faq>`.\n
.. code-block:: sh\n   :linenos:\n\n   make\n   make test\n\n.. include:: {secret}\n\n.. automodule:: app\n"""
    (passage,) = passages(".rst", page)
    assert (passage.heading, passage.text) == ("Guide > Setting up", "See the FAQ.\n\n```\nmake\nmake test\n```")
    assert len(read(".rst", page.encode()).warnings) == 2


def test_markdown_goes_on_right_after_a_tag():
    page = '<div><img src="a.png"></div>\n* Click **Save**.\n\n<div>\n```\n<b>\n- kept\n```\n</div>'
    assert text_of(".mdx", page) == "- Click Save.\n\n```\n<b>\n- kept\n```"


def test_what_only_the_generator_knows_is_marked_and_reported():
    page = "---\nfee: $5\n---\nIt costs {{ page.fee }} for {{< param years >}} years, or <Price n={2} /> once."
    page += "\n\n{% include a.md %}"
    assert text_of(".md", page) == "It costs $5 for […] years, or […] once."
    assert "{{< param years >}}, <Price n={2} />, {% include a.md %}" in read(".md", page.encode()).warnings[0]
    document = read(".rst", b"It is |release|.\n\n.. only:: staff\n\n   Secret.\n\n.. only:: html\n\n   Shown.")
    assert ([block.text for block in document.blocks][1:], len(document.warnings)) == (["Shown."], 2)


def test_mkdocs_marks_read_as_they_show():
    page = (
        "Within {--7--}{++9++} days.[^a] Press ++alt+f++. SSO :material-close:, API :white_check_mark:\n\n[^a]: Or 10."
    )
    assert text_of(".md", page) == "Within 9 days. (Or 10.) Press alt+f. SSO ✗, API ✓"


def test_a_section_about_cookies_stays_and_readers_comments_go():
    page = """<h1>Privacy</h1><section id="cookie-banner"><h2>Cookie banner</h2><p>It shows once.</p></section>
        <a name="menu"></a><h2>Navigation</h2><pre><span class="linenos">1</span>go()</pre>
        <p><a data-cfemail="0161416163">[email protected]</a></p><div id="comments"><p>Wrong.</p></div>
        <table><tr><th>Plan<th data-hidden>Cost<th>Price<tr><td>Pro<td>$2<td>$9</table>"""
    first, second = passages(".html", page.replace("0161416163", "0160416362"))
    assert (first.text, first.url, second.url) == ("It shows once.", "#cookie-banner", "#menu")
    assert second.text == "```\ngo()\n```\n\na@bc\n\n| Plan | Price |\n|---|---|\n| Pro | $9 |"


def test_text_boxes_in_a_grid_are_a_table_and_one_beside_the_slide_is_unseen():
    deck, inch = pptx.Presentation(), 914400
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for left, top, text in [(1, 1, "Solo"), (4, 1, "Duo"), (1, 2, "$4"), (4, 2, "$7"), (20, 4, "Old price")]:
        shapes.add_textbox(left * inch, top * inch, 2 * inch, inch // 2).text_frame.text = text
    assert text_of(".pptx", saved(deck)) == "| Solo | Duo |\n|---|---|\n| $4 | $7 |"


def test_tables_side_by_side_stay_apart():
    book = Workbook()
    for row in [("Size", "Price", None, "Extra", "Fee"), ("Small", 3, None, "Lid", 1), ("Large", 5)]:
        book.active.append(row)
    assert [one.text.splitlines()[-1] for one in passages(".xlsx", saved(book))] == [
        "| Small | 3 |",
        "| Large | 5 |",
        "| Lid | 1 |",
    ]


def test_ticks_typed_in_wingdings_are_ticks():
    document = docx.Document()
    document.add_paragraph("Parking ").add_run("ü").font.name = "Wingdings"
    assert text_of(".docx", saved(document)) == "Parking ✓"


def test_a_pdfs_text_in_the_colour_of_its_background_is_left_out():
    canvas = Canvas(file := BytesIO())
    canvas.drawString(100, 500, "A day costs $20.")
    canvas.drawString(100, 450, "Our margin is 60%.")
    for bottom in (445, 395):
        canvas.rect(95, bottom, 200, 20, fill=True)
    canvas.setFillColorRGB(1, 1, 1)
    canvas.drawString(100, 400, "We open at nine.")
    canvas.drawString(100, 350, "The code is SECRET.")
    canvas.save()
    assert text_of(".pdf", file.getvalue()).split() == "A day costs $20. We open at nine.".split()  # noqa: SIM905


def test_a_pdfs_watermark_and_struck_price_are_left_out():
    canvas = Canvas(file := BytesIO())
    canvas.drawString(100, 400, "A day costs $30 $20 for everyone.")
    start = 100 + canvas.stringWidth("A day costs ")
    canvas.line(start, 403.5, start + canvas.stringWidth("$30"), 403.5)
    canvas.line(100, 398, 280, 398)
    canvas.rotate(40)
    canvas.drawString(330, 220, "DRAFT COPY")
    canvas.save()
    assert text_of(".pdf", file.getvalue()) == "A day costs $20 for everyone."
