import io

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray


@pytest.fixture
def watch(graphmill, tmp_path):
    """Runs `ops` on x, after the default pipeline has had its chance to drop or move them."""

    def run(ops, x, *flags, status=0):
        (tmp_path / "m.mil").write_text(f"input %x: fp32{list(x.shape)}\n{ops}\n%y = neg(%x)\noutput %y")
        np.savez(tmp_path / "x.npz", x=x)
        return graphmill("run", graphmill.convert("m.mil", "o.mil"), "--inputs", "x.npz", *flags, status=status)

    return run


def test_prints_keep_their_order_and_their_twins(watch):
    ops = 'print(message="a")  %e = abs(%x)  print(%e, %x, summarize=1)  print(message="a")'
    lines = watch(ops, np.float32([-1, 2])).stdout.splitlines()
    assert lines[:3] == ["a", "fp32[2] [1.0, ...] fp32[2] [-1.0, ...]", "a"]


def test_a_failed_assertion_shows_three_entries(watch):
    ops = '%ok = greater(%x, 0.0)  assert(%ok, %x, message="x must be positive")'
    watch(ops, np.float32([1, 2, 3, 4]))
    error = watch(ops, np.float32([1, -2, 3, 4]), status=1).stderr
    assert "assertion failed: x must be positive fp32[4] [1.0, -2.0, 3.0, ...]" in error


def test_tensorboard_reads_the_summaries(watch, tmp_path):
    x = np.linspace(0, 1, 24, dtype=np.float32).reshape(1, 3, 2, 4)
    ops = """image_summary(%x, name="picture")  histogram_summary(%x, name="spread")  tensor_summary(%x, name="all")
        for_loop(trips=3) { (%i)  scalar_summary(%i, name="trip")  return bool[] [true] }"""
    assert "--logdir" in watch(ops, x).stderr
    watch(ops, x, "--logdir", "logs")
    events = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("trip")] == [(0, 0), (1, 1), (2, 2)]
    np.testing.assert_array_equal(make_ndarray(events.Tensors("all")[0].tensor_proto), x)
    histogram = events.Histograms("spread")[0].histogram_value
    assert (histogram.min, histogram.max, histogram.num, histogram.sum) == pytest.approx((0, 1, 24, 12))
    assert histogram.bucket == np.histogram(x, 30)[0].tolist()
    picture = Image.open(io.BytesIO(events.Images("picture")[0].encoded_image_string))
    np.testing.assert_array_equal(picture, np.round(x[0].transpose(1, 2, 0) * 255))


@pytest.mark.parametrize(
    ("op", "shape", "message"),
    [
        ('scalar_summary(%x, name="s")', [2], "the shape [] or [1]"),
        ('image_summary(%x, name="s")', [1, 2, 2], "rank 4"),
        ('tensor_summary(%x, name="s")', [], "a rank above 0"),
        ('histogram_summary(%x, name="")', [2], "name cannot be empty"),
        ("assert(%x)", [2], "must be a tensor of bool"),
    ],
)
def test_types_are_checked_at_load(graphmill, tmp_path, op, shape, message):
    (tmp_path / "m.mil").write_text(f"input %x: fp32{shape}\n{op}\noutput %x")
    assert message in graphmill("inspect", "m.mil", status=1).stderr


def test_debug_ops_come_from_an_onnx_domain(graphmill, onnx_model, tmp_path):
    model = onnx_model("""g (float[2] x) => (float[2] y) {
        = ai.graphmill.print<message="seen">(x)
        a = ai.graphmill.hook_backward<function="spy">(x)
        y = Neg(a) }""")
    np.savez(tmp_path / "x.npz", x=np.float32([1, 2]))
    for source in (model, graphmill.convert(model, "again.onnx")):
        assert (
            graphmill("run", source, "--inputs", "x.npz").stdout == "seen fp32[2] [1.0, 2.0]\ny: fp32[2] [-1.0, -2.0]\n"
        )


def test_trace_describes_the_matching_values(watch):
    done = watch("", np.float32([1, np.nan, -3]), "--trace", "y")
    assert done.stdout.splitlines()[0] == "y: fp32[3] min -1 max 3 mean 1 NaN 1"
