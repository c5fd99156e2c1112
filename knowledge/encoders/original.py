"""A model as sentence-transformers runs it. Importing this module imports torch."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from huggingface_hub.utils.tqdm import enable_progress_bars
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers.utils import logging as transformers_logging

from knowledge.base.errors import ModelError, first_line
from knowledge.encoders.card import REVISIONS, Role

log = logging.getLogger("supportbot")


def load_original(name: str, role: Role, device: str) -> Any:
    transformers_logging.disable_progress_bar()
    enable_progress_bars()  # of downloads, which that has turned off too
    kind = SentenceTransformer if role == "encoder" else CrossEncoder
    # Half precision is slow on a CPU, and can't be quantised.
    load = partial(kind, name, device=device, model_kwargs={"dtype": torch.float32} if device == "cpu" else {})
    try:
        with suppress(OSError):  # even a cached model would ask the hub dozens of questions
            return load(revision=REVISIONS.get(name), local_files_only=True)
        with suppress(OSError):
            if name in REVISIONS:
                return load(revision=REVISIONS[name])
        model = load()  # a mirror may carry only the newest
    except Exception as error:
        raise ModelError(
            f"Can't download or load the {role} {name} on {device}: {first_line(error)}. "
            f"Check SUPPORTBOT_{role.upper()} and the connection to huggingface.co, "
            "or bring the models with `supportbot download`."
        ) from error
    if name in REVISIONS:
        log.warning("The pinned revision of %s can't be had, so its newest is used.", name)
    return model


def run_original(model: Any, inputs: Sequence[tuple[str, ...]]) -> NDArray[np.float32]:
    if isinstance(model, CrossEncoder):
        pairs = [(question, text) for question, text in inputs]
        output: Any = model.predict(pairs, activation_fn=torch.nn.Identity(), show_progress_bar=False)
    else:
        output = model.encode([text for (text,) in inputs], prompt="", show_progress_bar=False)
    return np.asarray(output, dtype=np.float32).reshape(len(inputs), -1)
