"""Your own route beside the widget and the console, which are mounted at /support.

Run it with: uvicorn fastapi_app:app
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from bot import SupportBot, SupportBotError
from bot.web import create_app, refusal_for

bot = SupportBot()


@asynccontextmanager
async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
    bot.check()  # A missing index or a wrong key stops the start, and not a customer's question.
    yield
    bot.close()


app = FastAPI(lifespan=lifespan)
app.mount("/support", create_app(bot, metrics=False))


@app.exception_handler(SupportBotError)
def refuse(_request: Request, error: SupportBotError) -> Response:
    return refusal_for(error)  # 400, 413, 429 or 503


class Question(BaseModel):
    question: str


@app.post("/ask")
async def ask(body: Question, request: Request, response: Response) -> dict[str, object]:
    session = request.cookies.get("chat") or secrets.token_urlsafe()
    response.set_cookie("chat", session, httponly=True, secure=request.url.scheme == "https")
    user = getattr(request.state, "user_id", None)  # Take it from your own sign-in, and never from the body.
    answer = await bot.aask(body.question, user, session)
    return {"text": answer.text, "sources": [{"title": source.title, "url": source.url} for source in answer.sources]}
