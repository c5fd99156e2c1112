from io import BytesIO
from pathlib import Path

import pdfplumber
import pytest
from pypdf import PdfWriter
from pypdf.generic import NameObject
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from ingest.document import UnreadableError
from ingest.readers import pdf, read
from tests.ingest.reading import passages

pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))


def drawn(*pages, font="Helvetica"):
    """Each page is a list of (x, y, text), drawn in that order."""
    canvas = Canvas(file := BytesIO())
    for page in pages:
        canvas.setFont(font, 11)
        for x, y, text in page:
            canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def column(x, *lines, top=700):
    return [(x, top - 14 * number, line) for number, line in enumerate(lines)]


def rewritten(data, change):
    change(writer := PdfWriter(clone_from=BytesIO(data)))
    writer.write(file := BytesIO())
    return file.getvalue()


def texts(data):
    return [passage.text for passage in passages(".pdf", data)]


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(pdf, "has_ocr", lambda: False)


def test_running_headers_and_footers_are_dropped_and_pages_are_numbered():
    pages = [
        [(72, 800, "Acme handbook"), (72, 700, f"Fee {n} is ${n}."), (280, 30, f"Page {n} of 3")] for n in (1, 2, 3)
    ]
    assert [(one.page, one.text) for one in passages(".pdf", drawn(*pages))] == [
        (n, f"Fee {n} is ${n}.") for n in (1, 2, 3)
    ]


def test_bookmarks_become_headings():
    def mark(writer):
        writer.add_outline_item(title="Billing", page_number=0)
        fees = writer.add_outline_item(title="Fees", page_number=1)
        writer.add_outline_item(title="Late fees", page_number=1, parent=fees)

    data = rewritten(drawn(column(72, "Billing", "We bill monthly."), column(72, "They are $5.")), mark)
    assert [(one.section, one.text) for one in passages(".pdf", data)] == [
        ("Billing", "We bill monthly."),
        ("Fees > Late fees", "They are $5."),
    ]


def test_hyphens_and_line_breaks_are_repaired():
    lines = column(72, "Your monthly subscrip-", "tion is strictly non-", "refundable in all cases.")
    assert texts(drawn(lines)) == ["Your monthly subscription is strictly non-refundable in all cases."]


def test_no_space_is_put_between_chinese_lines():
    assert texts(drawn(column(72, "商品到货后七天内可以申请退", "货退款。"), font="STSong-Light")) == [
        "商品到货后七天内可以申请退货退款。"
    ]


def test_a_sentence_that_runs_over_the_page_stays_whole():
    assert texts(drawn(column(72, "A refund is paid within"), column(72, "five days. Cash is not."))) == [
        "A refund is paid within five days.",
        "Cash is not.",
    ]


def test_columns_are_read_one_after_the_other_however_they_are_drawn():
    left = column(72, "Parcels leave the warehouse on", "the day after the order and", "arrive within three days.")
    right = column(320, "Returns are collected from your", "home on any working day that", "you choose in the app.")
    by_rows = [line for pair in zip(right, left, strict=True) for line in pair]
    assert " ".join(texts(drawn(by_rows))[0].split()) == " ".join(text for *_, text in left + right)


def test_a_table_drawn_by_columns_keeps_its_rows():
    data = drawn(
        column(72, "Plan", "Basic", "Pro") + column(200, "Price", "$5", "$20") + column(300, "Seats", "1", "10")
    )
    assert texts(data) == ["| Plan | Price | Seats |\n|---|---|---|\n| Basic | $5 | 1 |\n| Pro | $20 | 10 |"]


def test_a_ruled_table_keeps_its_wrapped_cells():
    advice = "Switch it off, wait for a minute and switch it on again."
    rows = [["Code", "What to do"], ["E1", Paragraph(advice, getSampleStyleSheet()["Normal"])], ["E2", "Call us."]]
    SimpleDocTemplate(file := BytesIO()).build([Table(rows, [60, 110], style=[("GRID", (0, 0), (-1, -1), 1, "black")])])
    assert f"| E1 | {advice} |" in texts(file.getvalue())[0]


def test_an_empty_password_opens_and_a_real_one_is_reported():
    data = drawn(column(72, "Open all hours."))
    assert texts(rewritten(data, lambda writer: writer.encrypt("", "owner", algorithm="AES-256"))) == [
        "Open all hours."
    ]
    with pytest.raises(UnreadableError, match="password"):
        read(".pdf", rewritten(data, lambda writer: writer.encrypt("secret")))


def test_empty_and_garbled_pages_are_reported_and_not_indexed(no_ocr):
    def drop_the_map(writer):
        for font in writer.pages[2]["/Resources"]["/Font"].values():
            if "/DescendantFonts" in (font := font.get_object()):
                font[NameObject("/Encoding")] = NameObject("/Identity-H")
                del font["/DescendantFonts"][0].get_object()["/CIDSystemInfo"]

    scrambled = "Wkh txlfn eurzq irxc mxpsv vkrw wkh odcb grjv wkdw kdyh"
    canvas = Canvas(file := BytesIO())
    for font, text in [
        ("Helvetica", "Fine."),
        ("Helvetica", ""),
        ("STSong-Light", "七天内可以退货"),
        ("Helvetica", scrambled),
    ]:
        canvas.setFont(font, 11)
        canvas.drawString(72, 700, text)
        canvas.showPage()
    canvas.save()
    document = read(".pdf", rewritten(file.getvalue(), drop_the_map))
    assert [block.text for block in document.blocks] == ["Fine."]
    assert [warning.split(";")[0] for warning in document.warnings] == [
        "there is no text on page 2",
        "the text is garbled on page 3, page 4",
    ]


def test_a_scan_is_read_with_the_ocr_extra():
    with pdfplumber.open(BytesIO(drawn(column(72, "Refunds take five days.")))) as source:
        image = source.pages[0].to_image(resolution=150).original.convert("RGB")
    image.save(file := BytesIO(), "PDF", resolution=150)
    assert texts(file.getvalue()) == ["Refunds take five days."]


def test_a_chinese_scan_is_read_too():
    assert texts((Path(__file__).with_name("chinese-scan.pdf")).read_bytes()) == ["商品到貨後七天內可以申請退貨。"]
