"""Make a model's int8 ONNX copy and check it against the original. Run as: export NAME ROLE [NAME ROLE ...]."""

import logging
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from knowledge.base.errors import ModelError, first_line
from knowledge.encoders.card import CARD_FILE, ONNX_FILE, TOKENIZER_FILE, Card, Role
from knowledge.encoders.original import load_original, run_original
from knowledge.encoders.runtime import Input, Runtime, folder_of

MIN_COSINE = 0.97
MAX_LOGIT_GAP = 0.07  # on average, as a share of the logits' range
# The inputs of these layers have outliers that leave int8 no room for the rest.
NEVER_QUANTISED = re.compile("mlp/Wo")
NEVER_QUANTISED_IN_MPNET = re.compile(r"layer\.\d+/output/dense|relative_attention")
MAX_TOKENS = 2048  # some models read far more, at a cost that grows with the square
PROBES = [
    ("When will my parcel arrive?", "Parcels arrive within three working days of dispatch."),
    ("hi", "To reset the router, hold the button on its back until the light blinks. " * 8),
    ("The shop is closed on Sundays.", "The shop does not open on Sundays."),
    ("Is there a fee for paying late?", "Invoices paid after the due date carry a charge of 2%."),
    ("可以开收据吗?", "付款完成后, 收据会寄到您的电子邮箱。"),
]


class _Unpadded(torch.nn.Module):  # type: ignore[misc]
    """The whole pipeline, pooling included, for one text that needs no attention mask."""

    def __init__(self, model: Any, output: str) -> None:
        super().__init__()
        self.model, self.output = model, output

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> Any:
        features = {"input_ids": input_ids, "modality": "text"}
        if "token_type_ids" in self.model.tokenizer.model_input_names:
            features["token_type_ids"] = token_type_ids
        return self.model(features)[self.output]


def prepare(name: str, role: Role, folder: Path) -> None:
    model = load_original(name, role, "cpu")
    model.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER_FILE))
    card = Card(name=name, role=role, max_tokens=min(model.max_seq_length, MAX_TOKENS), prompts=_prompts(name, model))
    (folder / CARD_FILE).write_text(card.model_dump_json(), encoding="utf-8")
    try:
        _export(model, role, folder / ONNX_FILE, NEVER_QUANTISED_IN_MPNET if "mpnet" in name else NEVER_QUANTISED)
        _check(model, role, Runtime(folder, "cpu"))
    except Exception as error:  # whatever the reason, the original still works
        for file in list(folder.glob(f"{ONNX_FILE}*")):
            file.unlink()
        card.why_not_onnx = first_line(error)
        (folder / CARD_FILE).write_text(card.model_dump_json(), encoding="utf-8")


def _prompts(name: str, model: Any) -> dict[str, str]:
    # The e5 family needs these prefixes but doesn't declare them.
    implied = {"query": "query: ", "document": "passage: "} if re.search(r"\be5\b", name) else {}
    return {use: model.prompts.get(use) or implied.get(use, "") for use in ("query", "document")}


def _export(model: Any, role: Role, target: Path, unquantised: re.Pattern[str]) -> None:
    names = ["input_ids", "token_type_ids"]
    example = torch.tensor([model.tokenizer(PROBES[0][1])["input_ids"]])
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        full = Path(scratch, "fp32.onnx")
        torch.onnx.export(
            _Unpadded(model, "sentence_embedding" if role == "encoder" else "scores").eval(),
            (example, torch.zeros_like(example)),
            full,
            input_names=names,
            dynamic_axes={name: {1: "tokens"} for name in names},
            dynamo=False,
        )
        # Full-range weights overflow on processors without VNNI.
        spared = [node.name for node in onnx.load(full).graph.node if unquantised.search(node.name)]
        quantize_dynamic(
            full,
            target,
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            nodes_to_exclude=spared,
            use_external_data_format=True,  # Weights in a file of their own are mapped, so unused words take no memory.
        )


def _check(model: Any, role: Role, copy: Runtime) -> None:
    inputs: list[Input] = [*PROBES] if role == "reranker" else [(text,) for pair in PROBES for text in pair]
    ours, theirs = copy.run(inputs), run_original(model, inputs)
    if role == "reranker":
        agrees = np.abs(ours - theirs).mean() <= MAX_LOGIT_GAP * np.ptp(theirs)
    else:
        lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
        agrees = ((ours * theirs).sum(axis=1) / lengths).min() >= MIN_COSINE
    if not agrees:
        raise ModelError("its int8 copy disagrees with the original")


def main(names: list[str], roles: list[Role]) -> None:
    for number, (name, role) in enumerate(zip(names, roles, strict=True), 1):
        print(f"Model {number} of {len(names)}: {name}", file=sys.stderr)
        draft = Path(f"{folder_of(name, role)}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            prepare(name, role, draft)
            draft.rename(folder_of(name, role))
        finally:
            shutil.rmtree(draft, ignore_errors=True)


if __name__ == "__main__":
    logging.getLogger("supportbot").addHandler(logging.StreamHandler(sys.stdout))  # for the process that started this
    logging.getLogger().addHandler(logging.NullHandler())  # the exporter's chatter
    warnings.simplefilter("ignore")
    try:
        main(sys.argv[1::2], ["encoder" if role == "encoder" else "reranker" for role in sys.argv[2::2]])
    except ModelError as error:
        print(error)
        sys.exit(1)
