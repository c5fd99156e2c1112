"""A customer's pictures and PDFs, from each channel to the model, to staff and out of the store again."""

import base64
from io import BytesIO

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from bot import SupportBotError
from bot.attachments.store import accepted
from bot.desk import Desk
from tests.support import command, readable_in
from tests.support.browser import click, faults_of, go, say, staff_page
from tests.support.files import PLACE, photo, scan
from tests.support.llm import Failure, asking, citing
from tests.support.web import bearer, signed, visitor

UNREAD = "I can't read what you have sent"
PASTE = """(box, bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png", { type: "image/png" }));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


def test_a_photo_and_a_pasted_screenshot_go_from_the_customer_to_staff(serve, new_page):
    client = serve()
    customer = new_page(client.base_url)

    def attach(name, data):
        customer.locator("[type=file]").set_input_files({"name": name, "mimeType": "image/jpeg", "buffer": data})

    attach("trap.jpg", b"<script>alert(1)</script>")
    expect(customer.get_by_text("That file can't be used")).to_be_visible()
    attach("wheel.jpg", photo())
    customer.get_by_role("textbox").evaluate(PASTE, list(photo("PNG")))
    expect(customer.locator(".chip:not(.uploading)")).to_have_count(2)
    customer.reload()
    expect(customer.locator(".chip")).to_have_count(2)
    assert not faults_of(customer)
    say(customer, "My wheel looks like this")
    expect(customer.get_by_role("log")).to_contain_text(UNREAD)
    click(customer, "Talk to a person")
    expect(customer.get_by_role("log")).to_contain_text("as ticket")
    customer.reload()
    expect(customer.get_by_role("img", name="wheel.jpg")).to_be_visible()

    staff = staff_page(new_page, client)
    go(staff, "Inbox")
    staff.get_by_role("table").get_by_role("link").click()
    for name in ("wheel.jpg", "image.png"):
        expect(staff.get_by_role("img", name=name)).to_have_js_property("naturalHeight", 120)
    assert not faults_of(staff)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_picture_loses_its_location_and_stays_upright(kind):
    original = photo(kind)
    assert PLACE.encode() in original
    file = accepted("C:\\photos\\<b>me.html", original, 10)
    picture = Image.open(BytesIO(file.data))
    assert (PLACE.encode() in file.data, dict(picture.getexif()), picture.size) == (False, {}, (60, 120))
    assert file.name == ("_b_me.jpg" if kind == "JPEG" else "_b_me.png")


def test_a_pdf_keeps_its_pages_and_loses_its_links_and_the_location_in_its_photos():
    assert PLACE.encode() in PdfReader(BytesIO(scan())).pages[0].images[0].indirect_reference.get_data()
    file = accepted("invoice", scan(), 10)
    page = PdfReader(BytesIO(file.data)).pages[0]
    assert (file.name, file.text, page.images[0].image.size) == ("invoice.pdf", "Invoice 4711", (120, 60))
    for gone in (PLACE.encode(), b"tracker"):
        assert gone not in file.data + page.images[0].indirect_reference.get_data()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "damaged"),
        (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "no JPEG"),
        (photo()[:400], "damaged"),
        (b"%PDF-1.7 and no more", "damaged"),
        (photo() + bytes(2**20), "may have 1 MB"),
    ],
    ids=["empty", "svg", "cut short", "no pdf", "large"],
)
def test_any_other_file_is_refused_with_the_reason(data, reason):
    with pytest.raises(SupportBotError, match=reason):
        accepted("photo.jpg", data, 1)


def test_a_file_is_served_to_its_customer_alone_and_never_as_a_page(serve):
    client, ken = serve(attachments_per_hour=2), bearer(signed("ken"))
    file = client.post("/v1/attachments?name=a.pdf", content=scan(), headers=ken).json()
    own = client.get(path := f"/v1/attachments/{file['id']}", headers=ken)
    assert own.headers["content-disposition"].startswith("attachment")
    assert "sandbox" in own.headers["content-security-policy"]
    for stranger in (bearer(signed("ann")), visitor(client)):
        assert client.get(path, headers=stranger).status_code == 404
        message = {"message": "Look", "attachments": [file["id"]]}
        assert client.post("/v1/chat", json=message, headers=stranger).status_code == 404
    assert httpx.get(f"{client.base_url}/admin/files/{file['id']}").status_code == 401
    codes = [client.post("/v1/attachments", content=photo(), headers=ken).status_code for _ in range(2)]
    assert codes == [201, 429]


def test_a_model_that_reads_pictures_answers_from_what_they_show(llm_bot, llm):
    llm.script["picture"] = "A screen that says: lost bike fee."
    llm.script["understand"] = asking("What is the lost bike fee?")
    llm.script["answer"] = citing("The lost bike fee is $400 {}.", "$400")
    answer = llm_bot.ask("", "ken", attachments=[photo(), scan()])
    assert ("$400" in answer.text, UNREAD in answer.text) == (True, False)
    assert "data:image/jpeg;base64," in llm.prompt("picture")
    assert all(words in llm.prompt("understand") for words in ("A screen that says", "Invoice 4711"))


@pytest.mark.parametrize("reply", ["NO_PICTURE", Failure(400)])
def test_with_any_other_model_the_bot_says_so_and_offers_a_person(llm_bot, llm, reply):
    llm.script["picture"] = reply
    assert UNREAD in llm_bot.ask("", "ken", "s1", attachments=[photo()]).text
    llm_bot.ask("yes", "ken", "s1")
    assert len(Desk(llm_bot).tickets()) == 1


def test_the_openai_route_reads_a_picture_and_fetches_no_address(serve, llm):
    client = serve(**llm.settings)

    def send(url):
        content = [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": url}}]
        return client.post(
            "/v1/chat/completions", json={"model": "m", "messages": [{"role": "user", "content": content}]}
        )

    assert UNREAD in send(f"data:image/png;base64,{base64.b64encode(photo('PNG')).decode()}").text
    refusal = send(f"{client.base_url}/a.png")
    assert (refusal.status_code, "Base64" in refusal.text, len(llm.calls("picture"))) == (400, True, 1)


def test_a_file_is_exported_backed_up_and_erased_with_its_customer(make_bot, bot, home, tmp_path):
    bot.ask("My invoice", "ken", attachments=[scan()])
    assert command("backup", "copy").returncode == command("restore", "copy", home=tmp_path / "new").returncode == 0
    for own in (bot, make_bot(home=tmp_path / "new")):
        (file,) = own.export("ken")["attachments"]
        assert "Invoice 4711" in PdfReader(BytesIO(base64.b64decode(file["data"]))).pages[0].extract_text()
    bot.forget("ken")
    assert not any(readable_in(home, trace) for trace in ("Invoice 4711", "%PDF"))


def test_a_long_screenshot_stays_readable_and_a_large_photo_is_scaled_down():
    sizes = [
        Image.open(BytesIO(accepted("a", photo(size=size), 10).data)).size for size in [(11000, 1170), (8000, 6000)]
    ]
    assert sizes[0][0] > 900
    assert 7e6 < sizes[1][0] * sizes[1][1] < 8.1e6


@pytest.mark.parametrize("caption", ["Please see the photo", "请看照片", "My basket looks like this now"])
def test_a_caption_is_no_unanswered_question(bot, caption):
    assert (bot.ask(caption, "ken", attachments=[photo()]).status, Desk(bot).gaps()) == ("chat", [])


def test_a_files_name_is_not_taken_for_the_problem(bot):
    bot.ask("agent please", "ken", "s1")
    assert bot.ask("", "ken", "s1", attachments=[photo()]).text.startswith(UNREAD)
    bot.ask("My vase arrived broken", "ken", "s1")
    assert Desk(bot).tickets()[0].ticket.problem == "My vase arrived broken"
