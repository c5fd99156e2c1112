"""Mark text from documents and customers as data within a prompt."""

import re

_OUR_TAG = re.compile(r"<(?=\s*/?\s*(?:passage|facts|summary|conversation|message)\b)", re.IGNORECASE)


def is_echo(text: str) -> bool:
    """Whether a model is copying out its prompt, as small ones do: tags, or a passage's numbered heading."""
    return bool(
        _OUR_TAG.search(text) or re.match(r"\s*(?:</?[a-z_]+>\s*(?:\[\d+] ?)?$|\[\d+] .* > .*\n)", text, re.MULTILINE)
    )


def as_data(tag: str, text: str, attributes: str = "") -> str:
    """The text can neither close its own tag nor open another."""
    return f"<{tag}{attributes}>\n{_OUR_TAG.sub('&lt;', text)}\n</{tag}>"
