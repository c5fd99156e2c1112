"""What is recorded about a prepared model, beside its tokenizer and its int8 copy."""

from typing import Literal

from pydantic import BaseModel

Role = Literal["encoder", "reranker"]

CARD_FILE, TOKENIZER_FILE, ONNX_FILE = "card.json", "tokenizer.json", "int8.onnx"
ORIGINAL = "original"  # a folder, for a machine with no network that must run the model in torch

# The commits that the fitted numbers and the published figures rest on.
REVISIONS = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "ibm-granite/granite-embedding-97m-multilingual-r2": "d0638e6c9b1f30388df3fd3187951b547c422883",
    "ibm-granite/granite-embedding-311m-multilingual-r2": "44399559930365213510b1ee2eb15ded83374f0e",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
}


class Card(BaseModel):
    name: str
    role: Role
    max_tokens: int
    prompts: dict[str, str]
    why_not_onnx: str | None = None
