import contextlib
import os
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from harness import BINARY, EXAMPLES, ROOT

DIGITS, XOR = EXAMPLES / "digits.onnx", EXAMPLES / "xor.json"


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refused(graphmill, *words, status=2, **options):
    """The message of a conversion that fails and changes nothing."""
    before = contents(graphmill.folder)
    message = graphmill("convert", *words, status=status, **options).stderr
    assert contents(graphmill.folder) == before
    return message


def in_own_mounts(folder, script):
    """Runs a script in which mounts are its own, and in which even root obeys a read-only one."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if not shutil.which("unshare") or subprocess.run([*command, "mount -t tmpfs none ."], cwd=folder).returncode != 0:
        pytest.skip("this system has no private mounts")
    (folder / "disk").mkdir()
    done = subprocess.run([*command, script, BINARY, XOR, DIGITS], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_an_input_is_replaced_only_by_force(graphmill):
    graphmill.convert(DIGITS, "m.json")
    os.link(graphmill.folder / "m.json", graphmill.folder / "twin.json")
    for flags in (["--to", "json"], ["-o", "x/../m.json"], ["-o", "twin.json"], ["--report", "m.json"]):
        assert "is an input" in refused(graphmill, "m.json", *flags)
    assert "is an input" in refused(graphmill, "m.json", "--to", "mil", "-o", "m.json.safetensors")
    graphmill.convert("m.json", "m.json", "--force")
    probabilities = graphmill.run("m.json", dict(np.load(EXAMPLES / "digits.npz")))["probabilities"]
    assert probabilities.argmax(1).tolist() == list(range(10))


def test_a_side_file_does_not_replace_an_input(graphmill):
    graphmill.convert(DIGITS, "m.json").rename(graphmill.folder / "renamed.json")
    assert "m.json.safetensors is an input" in refused(graphmill, "renamed.json", "-o", "m.json")


def test_a_foreign_folder_is_replaced_only_by_force(graphmill):
    (graphmill.folder / "work").mkdir()
    shutil.copy(XOR, graphmill.folder / "work")
    assert "--force" in refused(graphmill, XOR, "-o", "work")
    assert "holds the input" in refused(graphmill, "work/xor.json", "-o", "work", "--force")
    assert "holds the current folder" in refused(graphmill, XOR, "-o", ".", "--force")
    assert (graphmill.convert(XOR, "work", "--force") / "Manifest.json").exists()
    graphmill.convert(DIGITS, "work")
    (graphmill.folder / "work/notes.txt").write_text("mine")
    assert "--force" in refused(graphmill, XOR, "-o", "work")


def test_a_link_or_a_pipe_is_left_alone(graphmill):
    os.mkfifo(graphmill.folder / "pipe.mil")
    (graphmill.folder / "link.mil").symlink_to("pipe.mil")
    for name in ("pipe.mil", "link.mil"):
        assert "a link or a device" in refused(graphmill, XOR, "-o", name)


@pytest.mark.parametrize("name", ["model.py", "train.py"])
def test_an_edited_code_package_is_replaced_only_by_force(graphmill, name):
    package = graphmill.convert(XOR, "package", "--to", "pytorch")
    (package / "__pycache__").mkdir()
    (package / "__pycache__/model.pyc").touch()
    graphmill.convert(DIGITS, "package", "--to", "pytorch")
    with (package / name).open("a") as file:
        file.write("# mine\n")
    assert f"{name} was " in refused(graphmill, XOR, "--to", "pytorch", "-o", "package")
    graphmill.convert(XOR, "package", "--to", "pytorch", "--force")


@pytest.mark.parametrize("output", ["m.mlpackage", "m.json", "m.onnx"])
def test_a_write_that_fails_spares_the_old_output(graphmill, output):
    graphmill.convert(XOR, output)
    small_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))}
    assert "cannot write" in refused(graphmill, DIGITS, "-o", output, status=1, **small_files)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("cat /dev/zero > disk/filler || :", "No space left"), ("mount -o remount,ro disk", "Read-only")],
)
def test_a_full_or_read_only_disk_spares_the_old_output(tmp_path, trouble, cause):
    script = f"""mount -t tmpfs -o size=256k none disk
        "$0" convert "$1" -o disk/m.mlpackage
        {trouble}
        cp -R disk before
        "$0" convert "$2" -o disk/m.mlpackage && exit 9
        diff -r before disk"""
    assert cause in in_own_mounts(tmp_path, script).stderr.splitlines()[-1]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_spares_the_old_output(graphmill, how):
    graphmill.convert(XOR, "m.mil")
    before = contents(graphmill.folder)
    command = [BINARY, "convert", ROOT / "tests/data/endless.json", "-o", graphmill.folder / "m.mil", "--verify"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            while not list(graphmill.folder.glob(".graphmill-*/m.mil")):
                assert process.poll() is None
                time.sleep(0.02)
            graphmill.convert(XOR, "m.mil")  # which must not sweep a stage that is in use
            assert list(graphmill.folder.glob(".graphmill-*/m.mil"))
        finally:
            process.send_signal(how)
    assert process.returncode == -how
    if how == signal.SIGKILL:
        assert (graphmill.folder / "m.mil").read_bytes() == before["m.mil"]
        graphmill.convert(XOR, "m.mil")
    assert contents(graphmill.folder) == before


def test_an_interrupt_during_the_work_always_ends_as_an_interrupt(graphmill):
    command = [BINARY, "convert", DIGITS, "-o", graphmill.folder / "m.mlpackage", "--verify"]
    for _ in range(40):
        with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
            while process.poll() is None and not list(graphmill.folder.glob(".graphmill*")):
                time.sleep(0.001)
            process.send_signal(signal.SIGINT)
        assert process.returncode in (0, -signal.SIGINT)
        assert not list(graphmill.folder.glob(".graphmill*"))


@pytest.mark.parametrize(("output", "mode"), [("m.json", 0o600), ("m.onnx", 0o640), ("m.mlpackage", 0o700)])
def test_a_replaced_output_keeps_its_permissions(graphmill, output, mode):
    graphmill.convert(XOR, output).chmod(mode)
    graphmill.convert(DIGITS, output)
    assert {path.stat().st_mode & 0o777 for path in graphmill.folder.iterdir()} == {mode}


def test_a_model_may_have_more_weight_files_than_a_process_may_open(graphmill, onnx_model):
    import onnx

    weights = {f"w{i}": np.full(64, i, np.float32) for i in range(300)}
    text = f"g (float[64] x) => (float[64] y) {{ y = Sum(x, {', '.join(weights)}) }}"
    model = onnx.load(onnx_model(text, **weights))
    path = graphmill.folder / "scattered.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
    graphmill("convert", path, "-o", "m.json", **few_files)
    assert graphmill.run("m.json", {"x": np.zeros(64, np.float32)})["y"].tolist() == [sum(range(300))] * 64


def test_an_input_cut_short_while_it_is_read_spares_the_old_output(graphmill):
    graphmill.convert(DIGITS, "m.json", "--pipeline", "empty")
    old = graphmill.convert(XOR, "out/m.mil").read_bytes()
    # A log that nobody reads holds the conversion at its first message, after loading and before the weights stream.
    (graphmill.folder / "rule.json").write_text('{"rules": [{"match": {"op": "relu"}, "replace": {"op": "silu"}}]}')
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b".")
    os.set_blocking(writer, True)
    command = [BINARY, "convert", "m.json", "-o", "out/m.mil", "--pipeline", "rule.json", "--dump-ir", "dump"]
    process = subprocess.Popen(command, cwd=graphmill.folder, stderr=writer)
    os.close(writer)
    while not list(graphmill.folder.glob("dump/*")):
        assert process.poll() is None
        time.sleep(0.02)
    os.truncate(graphmill.folder / "m.json.safetensors", 100)
    with os.fdopen(reader) as log:
        assert "was it changed while being read?" in log.read()
    assert process.wait() == 1
    assert contents(graphmill.folder / "out") == {"m.mil": old}


@pytest.mark.parametrize("output", ["m.json", "m.mlpackage"])
def test_of_two_conversions_to_one_path_one_wins_whole(graphmill, output):
    variants = [["--precision", "float16"], ["--precision", "float32"]]
    alone = [contents(graphmill.convert(DIGITS, f"{i}/{output}", *flags).parent) for i, flags in enumerate(variants)]
    for _ in range(3):
        command = [BINARY, "convert", DIGITS, "-o", graphmill.folder / "both" / output]
        processes = [subprocess.Popen([*command, *flags]) for flags in variants * 2]
        assert [process.wait() for process in processes] == [0] * 4
        assert contents(graphmill.folder / "both") in alone
