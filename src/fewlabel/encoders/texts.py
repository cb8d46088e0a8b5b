"""Encoding texts with a model of sentence-transformers, after its own prompt."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.encoders.base import Encoder
from fewlabel.encoders.hub import files_digest, load_error

BATCH_SIZE = {"cpu": 32, "cuda": 128}
E5 = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)  # only their pages name their prompt


@dataclass(frozen=True)
class TextEncoder(Encoder):
    """An item is a text. One that is longer than the model reads is the mean of its pieces, so none of it is lost."""

    prompt: str

    size_a_step = 100_000

    def compute(self, items: list[str]) -> list[np.ndarray]:
        """Return a vector for each text."""
        try:
            model = _load(str(self.folder), files_digest(self.folder))
        except Exception as error:
            advice = "Text needs a model of sentence-transformers that has no code of its own."
            raise load_error(self.model, error, advice) from error
        pieces = [_pieces(model, text, self.prompt) for text in items]
        with self.running() as device:
            flat = [piece for of_text in pieces for piece in of_text]
            vectors = model.encode(flat, prompt=self.prompt, device=str(device), batch_size=BATCH_SIZE[device.type])
        each = np.split(vectors, np.cumsum([len(of_text) for of_text in pieces])[:-1])
        return [of_text.mean(axis=0, keepdims=True) for of_text in each]


def own_prompt(model: str, folder: Path) -> str:
    """Return what a model was trained to find before a text that is to be classified."""
    path = folder / "config_sentence_transformers.json"
    config = json.loads(path.read_bytes()) if path.is_file() else {}
    prompts = {name.lower(): prompt for name, prompt in (config.get("prompts") or {}).items() if prompt}
    for name in (config.get("default_prompt_name") or "", "classification", "query"):
        if name.lower() in prompts:
            return prompts[name.lower()]
    return "query: " if E5.search(model.replace("_", "-")) else ""


def _pieces(model: Any, text: str, prompt: str) -> list[str]:
    """Cut a text into as few pieces, of equal length, as the model can read."""
    most = model.max_seq_length
    if not most or len((prompt + text).encode()) < most - 2:  # a token is at least one byte
        return [text]
    room = max(most - len(model.tokenizer(prompt).input_ids) - 4, 1)  # a word that is cut may take more tokens
    spans = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False).offset_mapping
    if len(spans) <= room:
        return [text]
    parts = np.array_split(spans, -(-len(spans) // room))
    return [text[part[0, 0] : part[-1, 1]] for part in parts]


@lru_cache(maxsize=1)
def _load(folder: str, digest_of_files: str) -> Any:
    """The digest only keys the cache. Without these arguments, transformers would fetch kernels from the Hub."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    no_kernels = {"use_kernels": False, "attn_implementation": None}
    with torch.random.fork_rng([]):
        return SentenceTransformer(
            folder, device="cpu", trust_remote_code=False, local_files_only=True, model_kwargs=no_kernels
        )
