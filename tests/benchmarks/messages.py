"""What ten times the message costs in CPU, whatever it repeats."""

import time

from bot import SupportBot
from tests.benchmarks import ingest_sample, report, scratch

REPEATED = [
    *(
        "ok ",
        "please ",
        "hi, ",
        "a",
        "1",
        "1 ",
        "4111 ",
        "a@",
        "a.",
        '"',
        " x",
        "\nx",
        "?",
        ".",
        "-",
        ". ",
        "x" + " " * 399,
        "from ",
        "if ",
        "and i ",
        "not ",
    ),
    *("password ", "my password is ", "my name is Ken and ", "I like jazz, ", "forget ", "my email is a@example.com "),
    *("How much is Plus? ", "Basic Plus ", "好", "請", "我的", "把", "密碼是", "我叫小明，", "多少錢？"),
]


def cost(bot, message):
    """The least of three, each a little different so that no cache helps."""
    seconds = []
    for number in range(3):
        start = time.process_time()
        bot.ask(message[: len(message) - number], "ken", f"{time.time()}")
        seconds.append(time.process_time() - start)
    return min(seconds)


if __name__ == "__main__":
    with scratch():
        ingest_sample()
        with SupportBot() as bot:
            for piece in REPEATED:
                short, long = (cost(bot, (piece * size)[:size]) for size in (800, 8000))
                report(repr(piece), ms_800=1000 * short, ms_8000=1000 * long, ratio=long / short)
