"""What is recorded about a prepared model, beside its tokenizer and its int8 copy."""

from typing import Literal

from pydantic import BaseModel

Role = Literal["encoder", "reranker"]

CARD_FILE, TOKENIZER_FILE, ONNX_FILE = "card.json", "tokenizer.json", "int8.onnx"


class Card(BaseModel):
    name: str
    role: Role
    max_tokens: int
    prompts: dict[str, str]
    labels: list[str] = []  # of a classifier's outputs
    why_not_onnx: str | None = None
