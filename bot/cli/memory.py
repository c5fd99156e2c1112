"""The commands about what is remembered of a customer."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bot.answer import fact_as_dict
from bot.cli.app import AUTHOR, Demo, Home, Json, open_bot
from bot.cli.show import counted, say, show_facts, show_json
from bot.store import erasure_log
from bot.support_bot import services_of

app = typer.Typer(help="See, set, erase or export what is held about a customer.", no_args_is_help=True)


@app.command()
def show(
    user: str,
    history: Annotated[bool, typer.Option("--history", help="Show replaced values too.")] = False,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Show a customer's facts."""
    with open_bot(home, demo) as bot:
        facts = bot.facts(user, history=history)
    if as_json:
        show_json(list(map(fact_as_dict, facts)))
    else:
        show_facts(facts)


@app.command("set")
def set_fact(user: str, concept: str, value: str, home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """Set a fact that the customer's own words can't overwrite."""
    with open_bot(home, demo) as bot:
        fact = bot.remember(user, concept, value)
    if as_json:
        show_json(fact_as_dict(fact))
    else:
        show_facts([fact])


@app.command()
def forget(
    user: str,
    concept: Annotated[str | None, typer.Argument(help="Erase only the facts of this concept.")] = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Erase everything held about a customer."""
    with open_bot(home, demo) as bot:
        from bot.desk.staff import Staff

        erased = asdict(bot.forget(user, concept))
        action = "Erased a customer's facts" if concept else "Erased a customer"
        Staff(services_of(bot).database, None).record(AUTHOR, action)
    gone = ", ".join(f"{kind}: {count:,}" for kind, count in erased.items() if count)
    if as_json:
        show_json(erased)
    else:
        say(f"Erased {gone}." if gone else f"Nothing of the kind is held about {user}.")


@app.command()
def erasures(
    apply: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="This command's output, or the server's log.")
    ] = None,
    home: Home = None,
) -> None:
    """List every erasure, with no names. After a restore, --apply erases the same customers and facts again."""
    with open_bot(home, False) as bot:
        services = services_of(bot)
        if not apply:
            typer.echo("".join(f"{erasure}\n" for erasure in erasure_log.recorded(services.database)), nl=False)
            return
        # The lines are ASCII, so dropping zero bytes also reads the UTF-16 that PowerShell's > writes.
        listed = erasure_log.erasures_in(apply.read_bytes().replace(b"\0", b"").decode("latin-1"))
        count = services.customers.erase_again(listed)
    say(f"{apply} lists {counted(len(set(listed)), 'erasure')}. Applied the {count:,} that this store had not had.")


@app.command()
def export(user: str, home: Home = None, demo: Demo = False) -> None:
    """Print everything held about a customer, as JSON."""
    with open_bot(home, demo) as bot:
        show_json(bot.export(user))
