import contextlib
import json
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


def copy_examples(folder):
    for name in ("digits.onnx", "digits.npz", "digits.labels.txt"):
        shutil.copy(EXAMPLES / name, folder)


@pytest.mark.parametrize(
    "command",
    [
        "verify digits.onnx m.mlpackage --report digits.onnx",
        "verify digits.onnx m.mlpackage --data digits.npz --report digits.npz",
        "verify digits.onnx m.mlpackage --report m.mlpackage/Manifest.json",
        "verify m.onnx digits.onnx --report m.onnx.data",
        "convert m.onnx -o new.mil --report m.onnx.data",
        "convert m.onnx -o new.mil --report m.onnx --force",
        "convert digits.onnx -o new.onnx --external-data --report new.onnx.data",
        "convert digits.onnx --to mil -o digits.npz --verify --data digits.npz",
        "convert digits.onnx --to mil -o digits.npz --precision float16 --calibrate digits.npz",
        "convert digits.onnx -o digits.labels.txt --labels digits.labels.txt",
        "convert digits.onnx --to mil -o base.json --pipeline team.json",
        "convert m.mlpackage --to onnx -o m.mlpackage/Data/com.apple.CoreML/weights/weight.bin",
        "convert digits.onnx -o m.mlpackage --dump-ir m.mlpackage/steps",
        "convert digits.onnx -o m.mlpackage --report m.mlpackage/report.json",
        "convert digits.onnx -o m.mlpackage --report .",
        "run digits.onnx --inputs digits.npz -o digits.npz",
        "run m.mlpackage --inputs digits.npz -o m.mlpackage",
    ],
)
def test_no_command_writes_over_what_it_reads_or_writes(graphmill, tmp_path, command):
    copy_examples(tmp_path)
    (tmp_path / "base.json").write_text("{}")
    (tmp_path / "team.json").write_text('{"extends": "base.json"}')
    graphmill.convert(DIGITS, "m.mlpackage")
    graphmill.convert(DIGITS, "m.onnx", "--external-data")
    before = contents(tmp_path)
    graphmill(*command.split(), status=2)
    assert contents(tmp_path) == before


def test_a_flags_value_is_no_input_just_because_a_file_has_its_name(graphmill):
    for _ in range(2):
        package = graphmill.convert(DIGITS, "int8", "--compress", "int8")
    assert (package / "Manifest.json").exists()


def test_a_report_tells_of_a_refusal_and_spares_files_that_a_broken_model_may_own(graphmill, tmp_path):
    (tmp_path / "broken.onnx").write_bytes(DIGITS.read_bytes()[:999])
    (tmp_path / "broken.onnx.data").write_bytes(b"weights")
    for report in ("report.json", "report.json", "broken.onnx.data"):
        error = graphmill("convert", "broken.onnx", "--report", report, status=1).stderr
    assert json.loads((tmp_path / "report.json").read_text())["error"] in error
    assert (tmp_path / "broken.onnx.data").read_bytes() == b"weights"


def test_a_report_that_cannot_be_written_stops_the_conversion_first(graphmill):
    (graphmill.folder / "file").touch()
    assert "cannot write" in refused(graphmill, XOR, "--report", "file/report.json", status=1)


def test_the_weights_of_the_old_output_go_with_it_but_not_those_of_another_model(graphmill, tmp_path):
    graphmill.convert(DIGITS, "m.onnx", "--external-data")
    graphmill.convert(DIGITS, "m.onnx")
    assert not (tmp_path / "m.onnx.data").exists()
    graphmill.convert(DIGITS, "m.onnx", "--external-data").rename(tmp_path / "renamed.onnx")
    for _ in range(2):
        graphmill.convert(XOR, "m.onnx")
    graphmill("verify", DIGITS, "renamed.onnx")


def test_weights_may_be_linked_as_in_a_hubs_cache_but_not_elsewhere(graphmill, tmp_path):
    graphmill.convert(DIGITS, "blobs/m.onnx", "--external-data")
    for folder in ("snapshot", "download"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.onnx.data").symlink_to("../blobs/m.onnx.data")
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/m.onnx")
    shutil.copy(tmp_path / "blobs/m.onnx", tmp_path / "download")
    graphmill("verify", DIGITS, "snapshot/m.onnx")
    assert "leads outside the model's folder" in refused(graphmill, "download/m.onnx", status=1)
