"""Summarise without an LLM, by keeping the customer's own sentences."""

from collections.abc import Sequence

from bot.language.masking import MASK
from bot.local.pack import Packs
from knowledge.base.text import split_sentences

MIN_COSINE = 0.3  # Between a concept and a sentence that is about it.
IDLE = frozenset({"greeting", "courtesy", "farewell", "okay", "acknowledgement", "yes", "no", "opening", "identity"})


def key_sentences(packs: Packs, earlier: Sequence[str], messages: Sequence[str], concepts: Sequence[str]) -> list[str]:
    """Add to the `earlier` lines all that is more than small talk, or else the latest sentence about each concept."""
    idle = IDLE if concepts else IDLE | {"thanks", "wrong", "upset"}  # "That fixed it" says that an issue is resolved.
    sentences = [
        " ".join(text.split()) for message in messages for text in split_sentences(message) if MASK not in text
    ]
    sentences = [text for text in sentences if next(iter(packs.of(text).predict(text).intents)) not in idle]
    if not concepts:
        return [*earlier, *sentences]
    lines = {concept: line for concept in concepts for line in earlier if line.startswith(concept)}
    for text in sentences:
        pack = packs.of(text)
        for concept in concepts:
            if pack.cosine(concept, text) >= MIN_COSINE or pack.gist(concept) <= pack.gist(text):
                lines[concept] = f"{concept}: {text}"
    return list(lines.values())
