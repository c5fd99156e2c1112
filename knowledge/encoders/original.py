"""A model as sentence-transformers runs it. Importing this module imports torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers.utils import logging as transformers_logging

from knowledge.base.errors import ModelError, first_line
from knowledge.encoders.card import Role


def load_original(name: str, role: Role, device: str) -> Any:
    transformers_logging.disable_progress_bar()
    kind = SentenceTransformer if role == "encoder" else CrossEncoder
    # Half precision is slow on a CPU, and can't be quantised.
    options: dict[str, Any] = {"device": device, "model_kwargs": {"dtype": torch.float32} if device == "cpu" else {}}
    try:
        try:  # even a cached model would ask the hub dozens of questions
            return kind(name, local_files_only=True, **options)
        except OSError:
            return kind(name, **options)
    except Exception as error:
        raise ModelError(
            f"Can't download or load the {role} {name} on {device}: {first_line(error)}. "
            f"Check the name and the connection to huggingface.co, "
            f"or set SUPPORTBOT_{role.upper()} to a folder."
        ) from error


def run_original(model: Any, inputs: Sequence[tuple[str, ...]]) -> NDArray[np.float32]:
    if isinstance(model, CrossEncoder):
        pairs = [(question, text) for question, text in inputs]
        output: Any = model.predict(pairs, activation_fn=torch.nn.Identity(), show_progress_bar=False)
    else:
        output = model.encode([text for (text,) in inputs], prompt="", show_progress_bar=False)
    return np.asarray(output, dtype=np.float32).reshape(len(inputs), -1)
