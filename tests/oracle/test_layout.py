"""A convolutional network with its channels last keeps a transpose for each image-shaped input and output, at most."""

import re
from collections import Counter

import pytest

from cases import find_cases
from harness import case_folder

# For each network: how many of its inputs and outputs are images, and ops that its exports spell out.
NETWORKS = {
    "classifier": (1, {"batch_norm", "channel_norm", "gelu"}),
    "decoder": (2, {"group_norm", "resize", "silu"}),
    "temporal": (1, set()),
}
CASES = [case for case in find_cases([case_folder("tf_keras")]) if case.name.startswith(tuple(NETWORKS))]


def ops_in(model):
    return Counter(re.findall(r" = (\w+)\(", model.read_text()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_no_transpose_is_left_inside(graphmill, case):
    images, recognised = NETWORKS[re.split("[-_]", case.name)[0]]
    ops = ops_in(graphmill.convert(case.model, "out.mil", *case.settings["flags"]))
    assert ops["transpose"] <= images
    assert "space_to_batch" not in ops
    assert "int8" in case.name or recognised <= set(ops)  # quantisers between its steps are part of a formula


def test_every_network_is_there_in_several_formats():
    assert len(CASES) == 10


@pytest.mark.parametrize("case", [case for case in CASES if "classifier" in case.name], ids=lambda case: case.name)
def test_an_image_needs_no_layout_and_no_transpose(graphmill, case):
    package = graphmill.convert(case.model, "out.mlpackage", "--image", "image", "--target", "iOS17", "--verify")
    assert "transpose" not in graphmill("inspect", package).stdout
