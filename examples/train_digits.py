"""Trains digits.onnx, and writes its sample input and labels beside this script.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI Machine
Learning Repository, 1998): 1,797 images of 8 by 8 pixels.
"""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

HERE = Path(__file__).parent
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def stage(inputs: int, outputs: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(outputs), relu=nn.ReLU(), pool=nn.MaxPool2d(2)))


def train(images: torch.Tensor, digits: torch.Tensor) -> nn.Module:
    layers = OrderedDict(stem=stage(1, 16), body=stage(16, 32), flatten=nn.Flatten(), head=nn.Linear(32 * 2 * 2, 10))
    model = nn.Sequential(layers)
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), digits[batch]).backward()
            optimiser.step()
    model.add_module("softmax", nn.Softmax(dim=1))
    return model.eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = load_digits()
    images = torch.tensor(data.images[:, None] / 16, dtype=torch.float32)
    train_x, test_x, train_y, test_y = train_test_split(images, torch.tensor(data.target), random_state=0)
    model = train(train_x, train_y)
    print(f"{int((model(test_x).argmax(1) == test_y).sum())} of {len(test_y)} held-out images right")

    sample = torch.stack([test_x[test_y == digit][0] for digit in range(10)])  # held out: a zero, a one, and so on
    np.savez(HERE / "digits.npz", image=sample.numpy())
    (HERE / "digits.labels.txt").write_text("\n".join(LABELS) + "\n")
    torch.onnx.export(
        model,
        (sample,),
        HERE / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        do_constant_folding=False,  # leaves the batch norms for graphmill to fuse
        dynamo=False,
    )


if __name__ == "__main__":
    main()
