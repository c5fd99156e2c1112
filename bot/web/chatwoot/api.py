"""What an agent bot may ask of Chatwoot, and text as its channels take it."""

import re
from collections.abc import Iterator

import httpx

from bot.settings import Settings

TIMEOUT_S = 10
# Each channel's limit on one message. Chatwoot reports success even if the channel then refuses a longer message.
MAX_CHARACTERS = {
    "Instagram": 1000,
    "FacebookPage": 1000,
    "Sms": 1600,
    "TwilioSms": 1600,
    "Whatsapp": 4000,
    "Telegram": 4000,
    "Line": 4000,
}


class ChatwootError(Exception):
    """Its message is logged, so it holds no token or customer's words."""


class Api:
    def __init__(self, settings: Settings) -> None:
        assert settings.chatwoot_token
        headers = {"Api-Access-Token": settings.chatwoot_token.get_secret_value()}  # nginx drops underscores
        base = f"{str(settings.chatwoot_url).rstrip('/')}/api/v1/"
        self._origin = httpx.URL(base)
        self._http = httpx.Client(base_url=base, headers=headers, timeout=TIMEOUT_S)

    def say(self, conversation: str, text: str, private: bool = False) -> int:
        """Send a message, and return its id."""
        body = {"content": _escape_liquid(text), "message_type": "outgoing", "private": private}
        return int(self._call("POST", f"{conversation}/messages", body).json()["id"])

    def hand_off(self, conversation: str) -> None:
        self._call("POST", f"{conversation}/toggle_status", {"status": "open"})

    def download(self, url: str, max_bytes: int) -> bytes:
        """Fetch a file's path from Chatwoot itself, whatever host the event names. It may redirect to its storage."""
        content = bytearray()
        try:
            target = self._origin.copy_with(raw_path=httpx.URL(url).raw_path)
            with httpx.stream("GET", target, timeout=TIMEOUT_S, follow_redirects=True) as reply:
                for chunk in reply.raise_for_status().iter_bytes():
                    if len(content := content + chunk) > max_bytes:
                        break
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ChatwootError(f"a file can't be fetched ({type(error).__name__})") from error
        return bytes(content)

    def is_ours(self, conversation: str) -> bool:
        """Whether the bot still has the conversation. Older Chatwoots don't let a bot ask, which counts as yes."""
        try:
            return bool(self._call("GET", conversation).json()["status"] == "pending")
        except ChatwootError:
            return True

    def _call(self, method: str, path: str, body: object = None) -> httpx.Response:
        try:
            reply = self._http.request(method, path, json=body)
        except httpx.HTTPError as error:
            raise ChatwootError(f"it can't be reached ({type(error).__name__})") from error
        if not reply.is_success or "json" not in reply.headers.get("content-type", ""):
            raise ChatwootError(f"it answered {reply.status_code}; check SUPPORTBOT_CHATWOOT_URL and _TOKEN")
        return reply


def parts_for(channel: str, text: str) -> Iterator[str]:
    """Split the text to fit the channel: between paragraphs, lines or words, in that order of preference."""
    room = MAX_CHARACTERS.get(channel.removeprefix("Channel::"), 10_000) - 50  # for what escaping adds
    while text := text.strip():
        ends = (text.rfind(joint, room // 3, room) for joint in ("\n\n", "\n", "。", " "))
        end = len(text) if len(text) <= room else next((at + 1 for at in ends if at > 0), room)
        yield text[:end].strip()
        text = text[end:]


def _escape_liquid(text: str) -> str:
    """Chatwoot runs a reply as a Liquid template, except inside backticks. A zero-width space breaks up its tags."""
    pieces = re.split(r"(`[^`]*`)", text)
    is_safe = [place % 2 and "endraw" not in piece for place, piece in enumerate(pieces)]
    return "".join(
        piece if safe else re.sub(r"\{(?=[{%])", "{\u200b", piece) for piece, safe in zip(pieces, is_safe, strict=True)
    )
