"""Adds two folders to the `resnet18` and `smollm` cases of make_trained.py: `calibration`, and `held_out` to test on.

Usage: make_held_out.py TRAINED. The two share no photograph and no text. The photographs are scikit-image's, and the
text is the Python language reference.
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import transformers
from PIL import Image
from skimage import data as photographs

from make_trained import crops, normalised

OTHER_PHOTOS = ("motorcycle_left.png", "hubble_deep_field.jpg", "retina.jpg", "ihc.png", "brick.png", "page.png")
TOKENS = 512


def other_crops(count, size=224):
    rng = np.random.default_rng(0)
    for index in range(count):
        photo = Image.open(Path(photographs.__file__).with_name(OTHER_PHOTOS[index % len(OTHER_PHOTOS)])).convert("RGB")
        side = int(min(photo.size) * rng.uniform(0.7, 1))
        x, y = (int(rng.integers(0, extent - side + 1)) for extent in photo.size)
        yield np.float32(photo.crop((x, y, x + side, y + side)).resize((size, size))).transpose(2, 0, 1)


def passages(names):
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    past = {f"past_key_values.{i}.{kind}": np.zeros((1, 3, 0, 64)) for i in range(30) for kind in ("key", "value")}
    for name in names.split():
        ids = tokenizer([" ".join(topics[name].split())], return_tensors="np")["input_ids"][:, :TOKENS]
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": [np.arange(ids.size)]} | past


def main():
    folders = {
        "resnet18/calibration": [{"image": normalised(crops(42, 224))}],
        "resnet18/held_out": [{"image": normalised(np.stack(list(other_crops(300))))}],
        "smollm/calibration": passages("objects naming import calls class debugger strings try"),
        "smollm/held_out": passages("assignment binary exceptions formatstrings"),
    }
    for name, feeds in folders.items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(exist_ok=True)
        for index, feed in enumerate(feeds):
            np.savez(folder / f"{index}.npz", **feed)


if __name__ == "__main__":
    main()
