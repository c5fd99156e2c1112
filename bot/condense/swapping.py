"""Complete "and for teachers?" by putting it in the place of "students" in the question before."""

from dataclasses import dataclass

from bot.understanding.phrasebook import Phrasebook
from bot.understanding.values import gist
from knowledge.base.terms import STOP_WORDS, words
from knowledge.index.names import Name, Names, stems_of

LEAST_OVERLAP = 0.5


@dataclass(frozen=True, order=True)
class _Swap:
    fit: tuple[float, ...]
    text: str


def swapped(fragment: str, earlier: str, names: Names, book: Phrasebook) -> str | None:
    """None unless the documents show the fragment to be an alternative to something in `earlier`."""
    said = gist(book.grammar.without(fragment, "fragment", "continuing"), book)
    # A plan may be named by a word that is otherwise mere grammar, such as "Now".
    said |= {stem for mention in names.variants_in(fragment) for stem in stems_of(mention.name.text)}
    swaps = [
        _Swap(
            (name.variant, share * len(said & _own_stems(name, rival)), share, end - start),
            earlier[:start] + name.text + earlier[end:],
        )
        for name in names.sharing_a_word(fragment)
        for rival in names.rivals(name)
        if said
        and len(said & set(stems_of(name.label))) >= LEAST_OVERLAP * len(said)
        and said & _own_stems(name, rival)
        for share, start, end in _places(rival, name, earlier)
    ]
    return max(swaps).text if swaps else None


def _own_stems(name: Name, rival: Name) -> set[str]:
    return set(stems_of(name.text)) - set(stems_of(rival.text)) - STOP_WORDS


def _places(rival: Name, name: Name, text: str) -> list[tuple[float, int, int]]:
    """Each run of the rival's words in the text, with the share of the rival that it spells."""
    stems, own = set(stems_of(rival.text)), _own_stems(rival, name)
    runs: list[list[tuple[str, int, int]]] = [[]]
    for word in words(text):
        if word.stem in stems:
            runs[-1].append((word.stem, word.start, word.end))
        elif runs[-1]:
            runs.append([])
    shares = [(len(own & {stem for stem, *_ in run}) / len(own), run) for run in runs if run and own]
    least = LEAST_OVERLAP if rival.variant else 0.6
    return [(share, run[0][1], run[-1][2]) for share, run in shares if share >= least]
