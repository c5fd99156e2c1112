"""What a turn asks of the documents, when it may only be replying to a question of ours."""

from bot.turn import Turn
from bot.understanding.reading import Reader
from knowledge.base.terms import words

LONGEST_CHOICE = 8  # words, or Chinese characters


def question_of(turn: Turn, reader: Reader) -> str | None:
    reading, last, message, names = turn.reading, turn.last, turn.request.message, turn.snapshot.names
    if last and last.awaiting == "variant" and (chosen := names.variants_in(message)):
        asks_anew = reader.book(message).grammar.has("question", message) or len(words(message)) > LONGEST_CHOICE
        if not asks_anew or not reading.having("question"):
            return f"{last.query} ({chosen[0].name.text})"
    if reading.having("question"):
        return reading.question()
    # In a caller's history, "yes" or "I have two" may answer a question about the matter in hand.
    asked_back = last and not last.status and not last.awaiting and last.reply.rstrip().endswith(("?", "？"))
    if last and asked_back and reading.having("yes", "no", "statement", "aside"):
        earlier = (reader.read(past.message, names) for past in reversed(turn.history.rounds))
        if any(past.having("question") for past in earlier):
            return f"{last.reply} {message}"
    return None
