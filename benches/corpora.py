"""Labelled conversations as memories and queries, embedded with all-MiniLM-L6-v2.

It reads QMSum's meetings (JSON Lines) or LoCoMo's chats (one JSON array), and needs numpy, onnxruntime,
tokenizers and huggingface_hub. Embeddings are kept under `target/embeddings`.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 32


@dataclass
class Conversation:
    turns: list[str]
    queries: list[str]
    answers: list[set[int]]
    """For each query, the positions of the turns that the data's annotators marked."""

    def tokens(self, positions: set[int]) -> int:
        return sum(max(len(self.turns[position]) // 4, 1) for position in positions)

    def recall(self, query: int, selected: set[int]) -> float:
        return self.tokens(selected & self.answers[query]) / self.tokens(self.answers[query])


def meetings(path: Path) -> Iterator[Conversation]:
    for line in path.read_text(encoding="utf-8").splitlines():
        meeting = json.loads(line)
        turns = [f"{turn['speaker']}: {turn['content']}" for turn in meeting["meeting_transcripts"]]
        queries = meeting["specific_query_list"]
        spans = [query["relevant_text_span"] for query in queries]
        answers = [{at for start, end in span for at in range(int(start), int(end) + 1)} for span in spans]
        yield Conversation(turns, [query["query"] for query in queries], answers)


def chats(path: Path) -> Iterator[Conversation]:
    for chat in json.loads(path.read_text(encoding="utf-8")):
        turns = [turn for part in chat["conversation"].values() if isinstance(part, list) for turn in part]
        positions = {turn["dia_id"]: position for position, turn in enumerate(turns)}
        asked = [
            (qa["question"], {positions[id] for id in qa["evidence"] if id in positions}) for qa in chat["qa"]
        ]
        asked = [(question, evidence) for question, evidence in asked if evidence]
        texts = [f"{turn['speaker']}: {turn['text']}" for turn in turns]
        yield Conversation(texts, [question for question, _ in asked], [evidence for _, evidence in asked])


def read(path: Path) -> list[Conversation]:
    return list(meetings(path) if path.suffix == ".jsonl" else chats(path))


@cache
def model() -> tuple[Any, Any]:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()
    return tokenizer, InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(texts: list[str]) -> NDArray[np.float32]:
    kept = ROOT / "target/embeddings" / f"{hashlib.sha256(json.dumps(texts).encode()).hexdigest()}.npy"
    if not kept.exists():
        tokenizer, session = model()
        vectors = np.zeros((len(texts), 384), np.float32)
        by_length = np.argsort([len(text) for text in texts])
        for start in range(0, len(texts), BATCH):
            batch = by_length[start : start + BATCH]
            encoded = tokenizer.encode_batch([texts[position] for position in batch])
            ids, mask = np.array([it.ids for it in encoded]), np.array([it.attention_mask for it in encoded])
            hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[
                0
            ]
            vectors[batch] = (hidden * mask[:, :, None]).sum(axis=1)
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    loaded: NDArray[np.float32] = np.load(kept)
    return loaded
