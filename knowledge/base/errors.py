"""Every error raised on purpose. Each message names the cause and the fix.

SupportBotError
├── SettingsError   a setting is unknown or has a bad value
├── InputError      a message, name or history can't be accepted
│   ├── TooLongError
│   └── NotFoundError   there is no such answer, ticket or lesson
├── LimitError      a rate is exceeded; `retry_after` says for how many seconds
├── SourceError     a site or help desk can't be read, or a sync would remove most of it
│   └── FolderError     the documents' folder is missing, empty or not the one this home mirrors
├── NoIndexError    nothing has been ingested yet
├── StoreError      the home or the database can't be used
├── ModelError      a search model can't be loaded
└── LLMError        the chat model can't be used
"""

from collections.abc import Iterator
from contextlib import contextmanager


class SupportBotError(Exception):
    pass


class SettingsError(SupportBotError):
    pass


class InputError(SupportBotError, ValueError):
    pass


class TooLongError(InputError):
    pass


class NotFoundError(InputError):
    pass


class LimitError(SupportBotError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class SourceError(SupportBotError):
    pass


class FolderError(SourceError):
    pass


class NoIndexError(SupportBotError):
    pass


class StoreError(SupportBotError):
    pass


class ModelError(SupportBotError):
    pass


class LLMError(SupportBotError):
    pass


@contextmanager
def needing(what: str, extra: str) -> Iterator[None]:
    """Round the import of an optional package."""
    try:
        yield
    except ImportError as error:
        raise SettingsError(
            f"{what} needs a package that is not installed. Install supportbot with the extra [{extra}], "
            f"such as by `pip install '.[{extra}]'` in its checkout."
        ) from error


def first_line(error: BaseException) -> str:
    """Enough of a library's error to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__
