"""What turn 500 of a session costs beside turn 10, under each history strategy."""

from statistics import median

from bot import SupportBot
from bot.providers.prompts import count_tokens
from tests.benchmarks import QUESTIONS, ingest_sample, report, scratch, seconds
from tests.support.llm import ScriptedLLM


def measure(llm, strategy):
    with SupportBot(**llm.settings, history_strategy=strategy, cache_size=0) as bot:

        def turn(session, number):
            elapsed = seconds(bot.ask, QUESTIONS[number % len(QUESTIONS)], strategy, session)
            return 1000 * elapsed, count_tokens(llm.prompt())

        for session, length in (("short", 5), ("long", 495)):
            for number in range(length):
                turn(session, number)
        # Turns 6 to 15 and 496 to 505, alternately.
        early, late = zip(*[(turn("short", number), turn("long", number)) for number in range(10)], strict=True)
    (ms_10, tokens_10), (ms_500, tokens_500) = (map(median, zip(*turns, strict=True)) for turns in (early, late))
    report(strategy, ms_10=ms_10, ms_500=ms_500, tokens_10=tokens_10, tokens_500=tokens_500)


if __name__ == "__main__":
    with scratch(), ScriptedLLM() as llm:
        llm.script["summarise"] = "The customer asked about passwords, fees, refunds, discounts and docks."
        ingest_sample()
        for strategy in ("window", "buffer", "summary"):
            measure(llm, strategy)
