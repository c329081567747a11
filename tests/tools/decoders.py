"""Decoders with a cache as people export them, and the loops that an app runs over a source and over a package."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from harness import Arrays

VOCABULARY = 300
SIZES = {"vocab_size": VOCABULARY, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0, "initializer_range": 0.1}
LLAMA = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 4, "num_attention_heads": 4}


def tiny(kind: str, attention: str = "sdpa") -> Any:
    torch.manual_seed(0)
    if kind == "llama":
        config = transformers.LlamaConfig(**LLAMA, num_key_value_heads=2, tie_word_embeddings=True, **SIZES)
    elif kind == "mistral":
        config = transformers.MistralConfig(**LLAMA, num_key_value_heads=2, sliding_window=6, **SIZES)
    else:
        config = transformers.GPT2Config(n_embd=64, n_layer=2, n_head=4, n_positions=32, **SIZES)
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()


class Step(torch.nn.Module):
    """(ids, [mask], caches...) to (logits, caches...). Positions follow from the length of the caches."""

    def __init__(self, net: Any, has_mask: bool) -> None:
        super().__init__()
        self.net, self.has_mask = net, has_mask

    def forward(self, ids: torch.Tensor, *rest: torch.Tensor) -> tuple[torch.Tensor, ...]:
        mask, past = (rest[0], rest[1:]) if self.has_mask else (None, rest)
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.net(ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(net: Any, path: Path, has_mask: bool = True) -> Path:
    """To ONNX or to a .pt2. The caches have names that say nothing of what they are."""
    layers, heads = net.config.num_hidden_layers, getattr(net.config, "num_key_value_heads", 4)
    mask = {"attention_mask": (torch.ones(1, 7, dtype=torch.long), {1: "total"})} if has_mask else {}
    inputs = {"input_ids": (torch.ones(1, 4, dtype=torch.long), {1: "length"})} | mask
    inputs |= {f"a{i}": (torch.zeros(1, heads, 3, 16), {2: "past"}) for i in range(2 * layers)}
    step, example = Step(net, has_mask).eval(), tuple(tensor for tensor, _ in inputs.values())
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        if path.suffix == ".pt2":
            first, *rest = ({axis: torch.export.Dim.DYNAMIC for axis in axes} for _, axes in inputs.values())
            torch.export.save(torch.export.export(step, example, dynamic_shapes=(first, tuple(rest))), path)
        else:
            names = {"input_names": list(inputs), "output_names": ["logits", *(f"b{i}" for i in range(2 * layers))]}
            axes = {name: axes for name, (_, axes) in inputs.items()}
            torch.onnx.export(step, example, path, dynamo=False, dynamic_axes=axes, **names)
    return path


class App:
    """Feeds tokens to the functions of a package in the judge, as the manual tells an app to."""

    def __init__(self, *chunks: Any) -> None:
        self.chunks, self.position = chunks, 0
        self.states = [chunk.make_state() for chunk in chunks]

    def call(self, function: str | None, tokens: np.ndarray, **others: np.ndarray) -> np.ndarray:
        start, self.position = self.position, self.position + tokens.shape[1]
        values: Arrays = dict(others)
        for chunk, state in zip(self.chunks, self.states):
            model = chunk.function(function) if function else chunk
            for port in model.inputs:
                if "position" in port.name:
                    values[port.name] = np.arange(start, self.position)[None]
                elif port.name in ("attention_mask", "rest_0"):
                    values[port.name] = (np.arange(port.shape[1] or self.position) < self.position)[None].astype(int)
                elif port.name.endswith("ids"):
                    values[port.name] = tokens
            results = model.predict({port.name: values[port.name] for port in model.inputs}, state)
            values |= results
        return next(iter(results.values()))


def greedy(call: Callable[[np.ndarray], np.ndarray], prompt: np.ndarray) -> Iterator[int]:
    """`call` adds tokens to a cache, and gives their logits."""
    logits = call(prompt)
    while True:
        yield (token := int(logits[0, -1].argmax()))
        logits = call(np.array([[token]]))
