"""Write a large exported program: make_torch_large.py OUT heavy-M, a stack of M megabytes of float32 layers."""

import sys
from pathlib import Path

import torch
from torch import nn

WIDTH = 2500  # 25 MB in each layer


def main() -> None:
    out, name = Path(sys.argv[1]), sys.argv[2]
    count = int(name.removeprefix("heavy-")) * 10**6 // (4 * WIDTH * WIDTH)
    layers = (nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(count))
    program = torch.export.export(nn.Sequential(*layers).eval(), (torch.zeros(1, 16, WIDTH),))
    (out / name).mkdir(parents=True)
    torch.export.save(program, out / name / "model.pt2")


if __name__ == "__main__":
    main()
