"""Tell what a file is by its content, and rewrite it without what it says of its maker, such as their location."""

import math
from io import BytesIO
from typing import Any

from PIL import Image, ImageOps
from pypdf import PdfReader, PdfWriter

from ingest.document import UnreadableError

PDF = "application/pdf"
PICTURE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
MAX_PIXELS = 64_000_000
KEPT_PIXELS = 8_000_000  # A larger picture is scaled down. Going by area keeps a long screenshot readable.
MAX_PAGES = 50
MAX_TEXT_CHARACTERS = 6000  # Of a PDF, that an LLM is given.
_PAGE_EXTRAS = ("/AA", "/Annots", "/Metadata", "/PieceInfo", "/Thumb", "/AF")
_JPEG_METADATA = (0xE1, 0xED, 0xFE)  # The markers of Exif and XMP, of IPTC, and of a comment.


def cleaned(data: bytes, kept_pixels: int) -> tuple[str, bytes, str]:
    """Return the media type, the new content, and a PDF's text. Run it in a worker, since anyone can send a file."""
    try:
        return _pdf(data) if data.lstrip().startswith(b"%PDF-") else _picture(data, kept_pixels)
    except UnreadableError:
        raise
    except Exception as error:  # A damaged file can raise anything.
        raise UnreadableError("it is damaged, or is no JPEG, PNG, WebP, GIF or PDF") from error


def _picture(data: bytes, kept_pixels: int) -> tuple[str, bytes, str]:
    with Image.open(BytesIO(data), formats=PICTURE_FORMATS) as original:
        if original.width * original.height > MAX_PIXELS:
            raise UnreadableError(f"it has more than {MAX_PIXELS // 10**6} megapixels")
        is_photo = original.format in ("JPEG", "MPO")
        scale = math.sqrt(kept_pixels / (original.width * original.height))
        size = (math.ceil(scale * original.width), math.ceil(scale * original.height))
        original.draft("RGB", size)  # A large JPEG is decoded at a smaller size.
        picture = ImageOps.exif_transpose(original).convert("RGB" if is_photo else "RGBA")
    picture.thumbnail((max(size), max(size)))
    picture.info = {}
    picture.save(file := BytesIO(), "JPEG" if is_photo else "PNG", quality=88)
    return "image/jpeg" if is_photo else "image/png", file.getvalue(), ""


def _pdf(data: bytes) -> tuple[str, bytes, str]:
    """Only the pages are copied. Scripts, links, attached files and metadata stay behind."""
    reader, writer = PdfReader(BytesIO(data)), PdfWriter()
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError("it is locked with a password")
    if not 0 < len(reader.pages) <= MAX_PAGES:
        raise UnreadableError(f"it must have 1 to {MAX_PAGES} pages")
    for page in reader.pages:
        writer.add_page(page, excluded_keys=_PAGE_EXTRAS)
    part: Any
    for part in filter(lambda part: isinstance(part, dict), writer._objects):
        part.pop("/Metadata", None)
        if "/DCTDecode" in str(part.get("/Filter")):  # A scan from a phone holds its photos as they were taken.
            photo, part._data = part.get_data(), b""
            part[next(key for key in part if key == "/Filter")] = type(part["/Subtype"])("/DCTDecode")
            part.pop("/DecodeParms", None)
            part._data = _without_metadata(photo)
    writer.compress_identical_objects()
    writer.write(file := BytesIO())
    text = "\n".join(page.extract_text() for page in reader.pages)
    return PDF, file.getvalue(), text.strip()[:MAX_TEXT_CHARACTERS]


def _without_metadata(jpeg: bytes) -> bytes:
    """Drop those segments, and leave the picture's own data as it is."""
    kept, start = [jpeg[:2]], 2
    while jpeg[start] == 0xFF and jpeg[start + 1] != 0xDA:  # The picture follows that marker.
        end = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        if jpeg[start + 1] not in _JPEG_METADATA:
            kept.append(jpeg[start:end])
        start = end
    return b"".join([*kept, jpeg[start:]])
