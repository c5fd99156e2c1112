"""The commands about lessons."""

from typing import Annotated

import typer

from bot.cli.app import Demo, Home, Json
from bot.cli.desk import open_desk
from bot.cli.show import say, show_json, show_listing
from bot.lessons.book import Kind, Lesson

app = typer.Typer(help="List, write, approve or delete lessons.", no_args_is_help=True)

LessonId = Annotated[str, typer.Argument(metavar="ID")]
Exclude = Annotated[list[str] | None, typer.Option(help="A wording that it must not apply to.")]
Page = Annotated[str | None, typer.Option(help="The page to prefer or avoid, or that the text rests on.")]


@app.command("list")
def list_lessons(home: Home = None, demo: Demo = False, as_json: Json = False) -> None:
    """List the drafts and the approved lessons."""
    with open_desk(home, demo) as desk:
        lessons = desk.lessons()
    rows = [
        (
            lesson.id,
            "flagged" if lesson.flagged else lesson.status,
            lesson.uses,
            lesson.question,
            f"{lesson.kind}: {lesson.text or lesson.path or '?'}",
        )
        for lesson in lessons
    ]
    show_listing(lessons, as_json, ["Lesson", "State", "Uses", "Question", "What to do"], rows, "There are no lessons.")


@app.command()
def add(
    question: str,
    text: Annotated[str, typer.Argument(help="The answer, or the guidance for the LLM.")] = "",
    kind: Kind = "answer",
    page: Page = None,
    exclude: Exclude = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Write a lesson, which applies at once."""
    with open_desk(home, demo) as desk:
        _confirm(desk.teach(question, text, kind=kind, path=page, excluded="\n".join(exclude or [])), as_json)


@app.command()
def approve(
    lesson_id: LessonId,
    question: str | None = None,
    text: str | None = None,
    kind: Kind | None = None,
    page: Page = None,
    exclude: Exclude = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Approve a draft, edit a lesson, or confirm a flagged one."""
    with open_desk(home, demo) as desk:
        _confirm(
            desk.approve(
                lesson_id,
                question=question,
                text=text,
                kind=kind,
                path=page,
                excluded="\n".join(exclude) if exclude else None,
            ),
            as_json,
        )


@app.command()
def delete(lesson_id: LessonId, home: Home = None, demo: Demo = False) -> None:
    """Delete a draft or a lesson."""
    with open_desk(home, demo) as desk:
        desk.delete_lesson(lesson_id)
    say(f"Deleted lesson {lesson_id}.")


def _confirm(lesson: Lesson, as_json: bool) -> None:
    if as_json:
        show_json(lesson)
    else:
        say(f"Lesson {lesson.id} applies from the next question on.")
