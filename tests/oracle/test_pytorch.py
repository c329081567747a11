import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision

from harness import onnxruntime_outputs, random_floats
from oracle.code_packages import WATCHED, CodePackageTests

# Sizes, new tensors and casts: all that must follow the inputs' shape, device and type.
MASKED = """g (int64[batch, length] ids) => (float[batch, length, 4] y) {
    vectors = Gather("embed.weight", ids)
    zero = Constant<value = int64 {0}>()
    one = Constant<value = int64 {1}>()
    sizes = Shape(ids)
    length = Gather(sizes, one)
    positions = Range(zero, length, one)
    is_early = Less(positions, ids)
    steps = Cast<to = 1>(positions)
    lowest = Constant<value = float {-3.4028234663852886e38}>()
    scores = Where(is_early, steps, lowest)
    weights = Softmax(scores)
    last = Constant<value = int64[1] {-1}>()
    column = Unsqueeze(weights, last)
    y = Mul(vectors, column)
}"""


class TestPyTorch(CodePackageTests):
    target = "pytorch"
    module = torch.nn.Module

    def tensor(self, array, trains=False):
        return torch.from_numpy(array).requires_grad_(trains)

    @pytest.mark.filterwarnings("ignore")
    def test_resnet_trains_as_the_original(self, package, tmp_path):
        torch.manual_seed(0)
        original = torchvision.models.resnet18(num_classes=10).eval()
        images, labels = torch.randn(4, 3, 32, 32), torch.tensor([0, 1, 2, 3])
        unfolded = {"do_constant_folding": False, "training": torch.onnx.TrainingMode.PRESERVE}
        torch.onnx.export(original, (images,), tmp_path / "resnet.onnx", dynamo=False, **unfolded)
        model = package(tmp_path / "resnet.onnx").load().train()
        assert model.state_dict().keys() == original.state_dict().keys()

        for net in (model, original.train()):
            F.cross_entropy(net(images), labels).backward()
        gradients = [{name: weight.grad for name, weight in net.named_parameters()} for net in (model, original)]
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(model.state_dict(), original.state_dict())

        optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.003), []
        for _ in range(4):
            optimiser.zero_grad()
            loss = F.cross_entropy(model(images), labels)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        assert losses[-1] < losses[0] / 2

    def test_half_device_and_export(self, package, onnx_model):
        path = onnx_model(MASKED, **{"embed.weight": random_floats(9, 4)})
        model = package(path).load()
        ids, longer = torch.tensor([[3, 8, 1], [2, 0, 5]]), torch.arange(20).reshape(4, 5) % 8 + 1
        expected = torch.from_numpy(onnxruntime_outputs(path, {"ids": longer.numpy()})["y"])

        torch.testing.assert_close(copy.deepcopy(model).half()(longer), expected.half(), rtol=1e-2, atol=1e-3)
        assert copy.deepcopy(model).to("meta")(ids.to("meta")).device.type == "meta"
        shapes = [{0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}]
        exported = torch.export.export(model, (ids,), dynamic_shapes=shapes)
        torch.testing.assert_close(exported.module()(longer), expected)

    def test_a_shared_weight_is_one_parameter_and_equal_ones_are_two(self, package, onnx_model):
        table = random_floats(40, 40)
        path = onnx_model(
            """g (int64[3] ids) => (float[3, 40] y) {
                a = Gather("embed.weight", ids)
                b = Gemm<transB = 1>(a, "twin.weight")
                y = Gemm<transB = 1>(b, "embed.weight")
            }""",
            **{"embed.weight": table, "twin.weight": table},
        )
        model = package(path).load()
        assert list(model.state_dict()) == ["embed.weight", "twin.weight"]
        self.assert_like_onnxruntime(model, path, ids=np.array([0, 7, 39]))

    def test_tensorboard_reads_the_summaries(self, package, tmp_path):
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(tmp_path / "logs") as writer:
            package(WATCHED).load(writer=writer)(torch.ones(1, 3, 2, 2))
        events = EventAccumulator(str(tmp_path / "logs")).Reload()
        assert events.Scalars("total")[0].value == 12
        assert [events.Tags()[kind] for kind in ("images", "tensors", "histograms")] == [
            ["image"],
            ["tensor"],
            ["spread"],
        ]
