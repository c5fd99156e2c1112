"""What the bot knows: passages, the models that read them, and the indexes that find them."""

import os

from knowledge.base.errors import SupportBotError
from knowledge.passage import Passage

__all__ = ["Passage", "SupportBotError"]

# onnxruntime reports its use to Microsoft, with a lasting device id, unless this is set before anything imports it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
