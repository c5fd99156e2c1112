import subprocess
import zipfile
from io import BytesIO

from pypdf import PdfWriter

from ingest import ingest_folder
from ingest.limits import MAX_PAGES, MAX_UNPACKED_MB
from tests.support import SUPPORTBOT, variables, write


def archive_bomb():
    with (
        zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as entry,
    ):
        for _ in range(MAX_UNPACKED_MB + 1):
            entry.write(bytes(2**20))
    return file.getvalue()


def endless_pdf():
    writer = PdfWriter()
    for _ in range(MAX_PAGES + 1):
        writer.add_blank_page(10, 10)
    writer.write(file := BytesIO())
    return file.getvalue()


def test_each_file_past_a_limit_is_refused_and_the_rest_go_on_under_a_cap_on_memory_and_time(tmp_path):
    past_a_limit = {
        "bomb.docx": (archive_bomb(), "unpacks to more"),
        "pages.pdf": (endless_pdf(), "3,000 pages"),
        "deep.json": ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
        "deep.html": ("<div>" * 100_000 + "Lost", "nested too deeply"),
        "long.txt": (("word " * 400 + "\n\n") * 5100, "10,000,000 characters"),
        "huge.md": ("", "larger than 200 MB"),
    }
    folder = write(tmp_path / "help", {name: data for name, (data, _) in past_a_limit.items()} | {"good.md": "Fine."})
    with (folder / "huge.md").open("wb") as sparse:
        sparse.truncate(50 * 2**30)
    capped = ["sh", "-c", 'ulimit -d 2000000 && ulimit -t 120 && exec "$@"', "-", SUPPORTBOT, "ingest", folder]
    lines = subprocess.run(capped, env=variables(), capture_output=True, text=True, check=True).stdout.splitlines()
    assert "1 added" in lines[0]
    for name, (_, reason) in past_a_limit.items():
        assert any(line.startswith(name) and reason in line for line in lines), lines


def test_a_file_that_takes_too_long_is_given_up_and_the_next_is_read(tmp_path):
    folder = write(tmp_path / "help", {"a.md": "- *a* [b](c)\n" * 3_000_000, "b.txt": "Fine."})
    report = ingest_folder(folder, file_seconds=3)
    assert report.added == ["b.txt"]
    assert "took more than 3 s" in report.problems[0].reason


def test_among_many_files_a_slow_one_takes_no_other_with_it(tmp_path):
    notes = {f"{number:02}.txt": f"Note {number}." for number in range(70)}
    folder = write(tmp_path / "help", notes | {"10.md": "- *a* [b](c)\n" * 3_000_000})
    report = ingest_folder(folder, file_seconds=3)
    assert (report.added, [problem.path for problem in report.problems]) == ([*notes], ["10.md"])
