"""Bytes to text."""

import chardet

from ingest.document import UnreadableError

# Limit the candidates: given every encoding to choose from, chardet often guesses wrong on a short text.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "big5hkscs", "gb18030"]
ENCODINGS += ["cp1251", "cp932", "cp949"]  # Unless they are listed, these are mistaken for the encodings above.


def decode(data: bytes) -> str:
    try:
        text = data.decode(
            chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"] or "binary"
        )
    except (UnicodeError, LookupError) as error:
        raise UnreadableError("it is not text in a known encoding; save it as UTF-8") from error
    return text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")
