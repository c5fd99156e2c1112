"""Bytes to text."""

from charset_normalizer import from_bytes

from ingest.document import UnreadableError

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp950", "gb18030", "cp1252"]


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
        if "\0" in text:
            raise ValueError
    except ValueError:
        match = from_bytes(data, cp_isolation=ENCODINGS).best()
        if match is None:
            raise UnreadableError("it is not text in a known encoding; save it as UTF-8") from None
        text = str(match)
    return text.replace("\r\n", "\n").replace("\r", "\n")
