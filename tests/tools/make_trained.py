#!/usr/bin/env python3
"""Write cases of trained models from the Hugging Face hub, with real sentences, photographs and speech as inputs.

Usage: make_trained.py OUT [NAME...]. About 1.3 GB. Expected outputs are onnxruntime's. The photographs are those that
scikit-image ships. Random weights and inputs hide what these show: overflow, outliers, and the cost of compression.
It downloads the models, so no test runs it, and it needs scikit-image beside the packages of tests/environment.yml.
"""

import argparse
import json
import shutil
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from PIL import Image
from scipy.signal import resample_poly
from skimage import data as photographs

Feed = dict[str, np.ndarray]
MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
PHOTOS = ("chelsea", "coffee", "rocket", "astronaut", "camera", "coins", "clock")
SENTENCES = (
    "How do I reset my password?",
    "I forgot my login credentials and cannot sign in.",
    "The weather in Lisbon is lovely in spring.",
    "Core ML runs models on the Neural Engine, the GPU or the CPU, whichever suits each layer best.",
)


def crops(count: int, size: int, seed: int = 0) -> np.ndarray:
    """Random square parts of the photographs, as pixels in [count, 3, size, size]."""
    rng, parts = np.random.default_rng(seed), []
    for index in range(count):
        photo = Image.fromarray(getattr(photographs, PHOTOS[index % len(PHOTOS)])()).convert("RGB")
        side = int(min(photo.size) * rng.uniform(0.7, 1))
        x, y = (int(rng.integers(0, extent - side + 1)) for extent in photo.size)
        parts.append(np.asarray(photo.crop((x, y, x + side, y + side)).resize((size, size))))
    return np.stack(parts).transpose(0, 3, 1, 2).astype(np.float32)


def normalised(pixels: np.ndarray) -> np.ndarray:
    return (pixels / 255 - MEAN[:, None, None]) / STD[:, None, None]


def session(model: Path | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options)


def write_data(model: Path, feeds: Iterable[Feed], flags: str = "") -> None:
    runner = session(model)
    for k, feed in enumerate(feeds):
        folder = model.with_name(f"test_data_set_{k}")
        folder.mkdir(exist_ok=True)
        inputs = [feed[port.name] for port in runner.get_inputs()]
        for kind, arrays in (("input", inputs), ("output", runner.run(None, feed))):
            for i, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), folder / f"{kind}_{i}.pb")
    model.with_name("case.json").write_text(json.dumps({"flags": flags.split()}))


class Wrapped(torch.nn.Module):
    """Some named modules, and a function that runs them."""

    def __init__(self, function: Callable[..., Any], **modules: torch.nn.Module) -> None:
        super().__init__()
        self.function = function
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


def export(module: torch.nn.Module, feed: Feed, model: Path, outputs: list[str], **options: Any) -> None:
    inputs = tuple(map(torch.from_numpy, feed.values()))
    torch.onnx.export(
        module.eval(), inputs, model, input_names=list(feed), output_names=outputs, verbose=False, **options
    )


def minilm(model: Path, file: str = "model") -> None:
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"), model)
    tokenizer = transformers.AutoTokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    feeds = (dict(tokenizer([text], padding="max_length", max_length=32, return_tensors="np")) for text in SENTENCES)
    write_data(model, feeds, "--dim batch_size=1 --dim sequence_length=32")


def minilm_quantized(model: Path) -> None:
    minilm(model, "model_quantized")


def resnet18(model: Path) -> None:
    feeds = [{"image": image[None]} for image in normalised(crops(42, 224))]
    export(
        timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True), feeds[0], model, ["logits"], dynamo=False
    )
    write_data(model, feeds)


def detector(model: Path) -> None:
    """ResNet-18's classifier on each cell and a random box head, in YOLOv8's layout: [1, 4 + classes, cells]."""
    torch.manual_seed(0)
    net, box = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True), torch.nn.Conv2d(512, 4, 1)
    centres = (torch.cartesian_prod(torch.arange(10.0), torch.arange(10.0)).flip(1).T + 0.5) * 32

    def detect(images: torch.Tensor) -> torch.Tensor:
        features = net.forward_features((images - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[:, None, None])
        offsets, scores = box(features).flatten(2), net.fc(features.flatten(2).transpose(1, 2)).softmax(-1)
        return torch.cat(
            [centres + offsets[:, :2].tanh() * 16, offsets[:, 2:].sigmoid() * 256, scores.transpose(1, 2)], 1
        )

    feeds = [{"images": image[None] / 255} for image in crops(4, 320)]
    export(Wrapped(detect, net=net, box=box), feeds[0], model, ["output0"], dynamo=False)
    write_data(model, feeds)


def speech() -> np.ndarray:
    """A sentence spoken by a Piper voice, at 16 kHz."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ids = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_text())["phoneme_id_map"]
    phonemes = "^ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."
    text = np.array([[i for phoneme in phonemes for i in ids[phoneme] + ids["_"]] + ids["$"]])
    feed = {"input": text, "input_lengths": np.array([text.size]), "scales": np.array([0, 1, 0], np.float32)}
    return resample_poly(session(hf_hub_download("rhasspy/piper-voices", voice)).run(None, feed)[0].ravel(), 320, 441)


def whisper() -> tuple[Any, np.ndarray]:
    extract = transformers.WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    features = extract(speech(), sampling_rate=16000, return_tensors="np").input_features
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny"), features


def whisper_encoder(model: Path) -> None:
    net, features = whisper()
    encoder, feed = net.model.encoder, {"input_features": features}
    export(Wrapped(lambda x: encoder(x).last_hidden_state, encoder=encoder), feed, model, ["hidden"], dynamo=True)
    write_data(model, [feed])


def whisper_decoder(model: Path) -> None:
    """Its embedding and its last layer are one tensor."""
    net, features = whisper()
    decoder, head = net.model.decoder, net.proj_out

    def decode(ids: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        return head(decoder(input_ids=ids, encoder_hidden_states=hidden, use_cache=False).last_hidden_state)

    hidden = net.model.encoder(torch.from_numpy(features)).last_hidden_state.numpy()
    feed = {"input_ids": np.array([[50258, 50259, 50359, 50363]]), "hidden": hidden}
    export(Wrapped(decode, decoder=decoder, proj_out=head), feed, model, ["logits"], dynamo=True)
    write_data(model, [feed])


def smollm(model: Path) -> None:
    """A chat model with the inputs and outputs that optimum gives it. prompt.npy holds the tokens of a question."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    net = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def step(ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, index)
            cache.layers[index].keys, cache.layers[index].values = keys, values
        causal = torch.arange(mask.shape[1]) <= torch.arange(ids.shape[1])[:, None] + past[0].shape[2]
        bias = torch.where(causal & mask[:, None, None, :].bool(), 0.0, torch.finfo(torch.float32).min)
        hidden = net.model(input_ids=ids, attention_mask=bias, position_ids=positions, past_key_values=cache)[0]
        return [net.lm_head(hidden), *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))]

    def feed_of(ids: np.ndarray, past: list[np.ndarray]) -> Feed:
        start, end = past[0].shape[2], past[0].shape[2] + ids.shape[1]
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        return feed | {f"past_key_values.{slot}": array for slot, array in zip(slots, past, strict=True)}

    slots = [f"{layer}.{kind}" for layer in range(30) for kind in ("key", "value")]
    axes = {port: {1: "sequence_length"} for port in ("input_ids", "position_ids", "logits")}
    axes |= {"attention_mask": {1: "total_sequence_length"}}
    axes |= {f"past_key_values.{slot}": {2: "past_sequence_length"} for slot in slots}
    axes |= {f"present.{slot}": {2: "total_sequence_length"} for slot in slots}
    example = feed_of(np.ones((1, 4), np.int64), [np.zeros((1, 3, 3, 64), np.float32) for _ in slots])
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    export(
        Wrapped(step, model=net.model, lm_head=net.lm_head), example, model, outputs, dynamo=False, dynamic_axes=axes
    )

    question = [{"role": "user", "content": "What is the capital of France, and why is it famous?"}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="np")["input_ids"]
    np.save(model.with_name("prompt.npy"), prompt)
    _, *past = session(model).run(None, feed_of(prompt[:, :8], [np.zeros((1, 3, 0, 64), np.float32) for _ in slots]))
    write_data(model, [feed_of(prompt[:, 8:], past)])


def main() -> None:
    makers = (minilm, minilm_quantized, resnet18, detector, whisper_encoder, whisper_decoder, smollm)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    for make in makers:
        folder = args.out / make.__name__
        if (make.__name__ in args.names or not args.names) and not (folder / "case.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            make(folder / "model.onnx")
            print(make.__name__, flush=True)


if __name__ == "__main__":
    main()
