import json
from datetime import date
from io import BytesIO
from zipfile import ZipFile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl import Workbook

from ingest.document import UnreadableError
from ingest.readers import read
from tests.ingest.reading import sections

PAIRS = [("Is it free?", "Yes, always."), ("How long?", "Ten days.")]
RECORDS = [{"question": question, "answer": answer} for question, answer in PAIRS]


def saved(document):
    document.save(file := BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".csv", 'question,answer\nIs it free?,"Yes, always."\nHow long?,Ten days.\n'),
        (".csv", "Our FAQ;\r\n;\r\nQUESTION;Answer\r\nIs it free?;Yes, always.\r\n\r\nHow long?;Ten days."),
        (
            ".csv",
            "sep=;\n編號;答案;問題;更新日期\n1;Yes, always.;Is it free?;\n2;Ten days.;How long?;\n".encode("big5"),
        ),
        (".csv", 'Is it free?,"Yes, always."\nHow long?,Ten days.'),
        (".tsv", "Q\tA\nIs it free?\tYes, always.\nHow long?\tTen days.\n".encode("utf-16")),
        (".json", json.dumps(RECORDS)),
        (".json", json.dumps({"faqs": RECORDS})),
        (".json", json.dumps(dict(PAIRS))),
        (".json", json.dumps({"articles": [{"id": 1, "title": q, "body": f"<p>{a}</p>"} for q, a in PAIRS]})),
        (".jsonl", "\n\n".join(map(json.dumps, RECORDS))),
        (".xlsx", saved(workbook(FAQ=[["Our FAQ"], [], [None, "问题", "回答"], *([None, *pair] for pair in PAIRS)]))),
        (".xlsx", saved(workbook(Sheet1=[["Q", "A"], PAIRS[0]], Sheet2=[["Q", "A"], PAIRS[1]]))),
    ],
    ids=lambda value: value if len(value) < 7 else "",
)
def test_a_sheet_of_questions_gives_one_passage_for_each_pair(suffix, content):
    assert sections(suffix, content) == PAIRS


def test_any_other_table_gives_each_row_with_its_headers():
    assert [text for _, text in sections(".csv", "Prices,,\n,Monthly,Yearly\nBasic,$5,$50\nPro,,$90\n")] == [
        "|  | Monthly | Yearly |\n|---|---|---|\n| Basic | $5 | $50 |",
        "|  | Yearly |\n|---|---|\n| Pro | $90 |",
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.15, "0%", "15%"),
        (1299.5, '"$"#,##0.00', "$1,299.50"),
        (300, "[$NT$-404]#,##0_);[Red](0)", "NT$300"),
        (5, '0" days"', "5 days"),
        (42, "00000", "00042"),
        (0.1 + 0.2, "General", "0.3"),
        (date(2026, 3, 1), "yyyy-mm-dd", "2026-03-01"),
    ],
)
def test_a_cell_reads_as_excel_shows_it(value, number_format, shown):
    book = workbook(Prices=[["Plan", "Value"], ["Pro", value]])
    book["Prices"]["B2"].number_format = number_format
    assert sections(".xlsx", saved(book))[0][1].endswith(f"| Pro | {shown} |")


def test_hidden_sheets_and_formulas_without_results_are_reported():
    book = workbook(Prices=[["Plan", "Price"], ["Pro", "=2*5"]], Costs=[["Plan", "Cost"], ["Pro", 1]])
    book["Costs"].sheet_state = "hidden"
    document = read(".xlsx", saved(book))
    assert "Prices!B2" in document.warnings[0]
    assert "Costs" in document.warnings[1]
    assert "Cost" not in str(document.blocks)


@pytest.mark.parametrize(
    ("suffix", "content", "reason"),
    [(".csv", b'q,a\nOne?,"Open\nTwo?,Shut\n', "line 2 is never closed"), (".jsonl", b'{"a": 1}\n{"a": }', "line 2")],
)
def test_a_broken_file_is_refused_with_its_line(suffix, content, reason):
    with pytest.raises(UnreadableError, match=reason):
        read(suffix, content)


def test_a_word_file_keeps_its_headings_lists_and_tables():
    document = docx.Document()
    document.add_heading("Guide", 0)
    document.add_heading("Set-up", 2)
    for step in ("Plug it in.", "Wait."):
        document.add_paragraph(step, style="List Number")
    for row, cells in zip(document.add_table(2, 2).rows, [("Light", "Meaning"), ("Red", "Hot")], strict=True):
        row.cells[0].text, row.cells[1].text = cells
    assert sections(".docx", saved(document)) == [
        ("Set-up", "1. Plug it in.\n2. Wait.\n\n| Light | Meaning |\n|---|---|\n| Red | Hot |")
    ]


def test_a_word_file_keeps_its_text_boxes_and_footnotes():
    document = docx.Document()
    names = f'{nsdecls("w")} xmlns:v="urn:schemas-microsoft-com:vml"'
    paragraph = document.add_paragraph("Shipping is free")._p
    paragraph.append(parse_xml(f'<w:r {names}><w:footnoteReference w:id="1"/></w:r>'))
    box = "<v:textbox><w:txbxContent><w:p><w:r><w:t>Order by noon.</w:t></w:r></w:p></w:txbxContent></v:textbox>"
    paragraph.append(parse_xml(f"<w:r {names}><w:pict><v:shape>{box}</v:shape></w:pict></w:r>"))
    with ZipFile(file := BytesIO(saved(document)), "a") as archive:
        note = '<w:footnote w:id="1"><w:p><w:r><w:t>Over $50.</w:t></w:r></w:p></w:footnote>'
        archive.writestr("word/footnotes.xml", f"<w:footnotes {names}>{note}</w:footnotes>")
    assert sections(".docx", file.getvalue()) == [("", "Shipping is free (Over $50.)\n\nOrder by noon.")]
