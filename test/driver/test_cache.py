"""The compile cache gives what a compile would, or misses."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from driver_support import BUILD_DIR, fail, save_matmul, save_sum, succeed, tensor
from onnx import helper, numpy_helper

FOLDER = Path("cache/compiled")
READING = "tilefuse: reading the model"
IMPORTING = "tilefuse: importing the model"


@pytest.fixture(autouse=True)
def with_own_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TILEFUSE_CACHE")
    monkeypatch.delenv("TILEFUSE_CACHE_SIZE", raising=False)
    monkeypatch.setenv("TILEFUSE_CACHE_DIR", str(tmp_path / "cache"))


class Compile:
    def __init__(self, model, *flags, **options):
        target = () if "--target" in flags else ("--target", "sm_80")
        done = succeed("compile", model, "-o", "out.tfx", "--verbose", *target, *flags, **options)
        lines = done.stderr.splitlines()
        self.steps = [line for line in lines if line.startswith("tilefuse: ")]
        self.table = [line for line in lines if line not in self.steps]
        self.artifact = Path("out.tfx").read_bytes()
        self.hit = self.steps == [READING]


def entries():
    return sorted(FOLDER.glob("*.entry"))


def save_shift(weights, path="model.onnx", where="initializer", external=True):
    """`y = x + weights`, with the weights in the file `weights.bin` beside the model."""
    Path(path).parent.mkdir(exist_ok=True)
    value = numpy_helper.from_array(np.float32(weights), "w")
    if external:
        Path(path).with_name("weights.bin").write_bytes(value.raw_data)
        onnx.external_data_helper.set_external_data(value, "weights.bin")
        value.ClearField("raw_data")
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]
    constant = helper.make_node("Constant", [], ["w"], value=value)
    function = helper.make_function("own", "Weights", [], ["w"], [constant], opsets[:1])
    nodes = {
        "initializer": [],
        "constant": [constant],
        "function": [helper.make_node("Weights", [], ["w"], domain="own")],
    }[where] + [helper.make_node("Add", ["x", "w"], ["y"])]
    ports = ([tensor(name, [len(weights)])] for name in "xy")
    graph = helper.make_graph(nodes, "g", *ports, [value] if where == "initializer" else [])
    functions = [function] if where == "function" else []
    model = helper.make_model(graph, opset_imports=opsets, functions=functions)
    Path(path).write_bytes(model.SerializeToString())
    return path


def test_second_compile_imports_nothing_and_runs_no_pass():
    first, second = Compile(save_matmul()), Compile("model.onnx")
    assert first.steps[:2] == [READING, IMPORTING] and len(first.steps) > 3
    assert second.steps == [READING]
    assert second.table == first.table and "matmul" in first.table[1]
    assert second.artifact == first.artifact == Compile("model.onnx", "--no-cache").artifact


def test_run_shares_entries_with_compile():
    def run(folder, *flags):
        done = succeed("run", "model.onnx", "--verbose", "--outputs", folder, *flags)
        return IMPORTING in done.stderr, done.stdout, Path(folder, "sum.npy").read_bytes()

    Compile(save_sum(), "--dim", "n=5")
    imported, *cached = run("a", "--dim", "n=5")
    assert not imported and [True, *cached] == list(run("b", "--dim", "n=5", "--no-cache"))
    assert "ok" in run("c", "--dim", "n=5", "--check")[1] and len(entries()) == 1
    imported, *fresh = run("d")
    assert imported and [False, *fresh] == list(run("e"))
    assert Compile("model.onnx").hit


def test_each_option_has_its_own_entry():
    save_sum()
    variants = [
        [],
        ["--target", "sm_86"],
        ["--target", "sm_80,sm_86"],
        ["--target", "sm_86,sm_80"],
        ["--precision", "tf32"],
        ["--dim", "n=4"],
        ["--dim", "n=5"],
        ["--schedule", "stages=3"],
        ["--no-fusion"],
        ["--alias", "sum=a"],
        ["--alias", "sum=b"],
        ["--grad"],
        ["--grad", "--wrt", "a"],
        ["--grad", "--no-recompute"],
        ["--dim", "n=4", "--memory-budget", "1K"],
    ]
    first = [Compile("model.onnx", *flags) for flags in variants]
    assert not any(compile.hit for compile in first)
    for flags, earlier in zip(variants, first, strict=True):
        again = Compile("model.onnx", *flags)
        assert again.hit and again.artifact == earlier.artifact


def test_key_is_the_contents_and_not_the_path():
    first = Compile(save_shift([1, 2, 3], "a/model.onnx"))
    moved = save_shift([1, 2, 3], "b/other.onnx")
    assert Compile(moved).hit and Compile(moved, "--no-cache").artifact == first.artifact


@pytest.mark.parametrize(
    ("where", "external"),
    [("initializer", False), ("initializer", True), ("constant", True), ("function", True)],
)
def test_new_weights_miss_even_with_the_old_size_and_time(where, external):
    old = Compile(save_shift([1, 2, 3], where=where, external=external))
    times = {path: path.stat().st_mtime_ns for path in Path().glob("*.*")}
    save_shift([1, 2, 4], where=where, external=external)
    for path, nanoseconds in times.items():
        os.utime(path, ns=(nanoseconds, nanoseconds))
    new = Compile("model.onnx")
    assert not new.hit and np.float32([1, 2, 4]).tobytes() in new.artifact
    assert Compile(save_shift([1, 2, 3], where=where, external=external)).hit
    assert Path("out.tfx").read_bytes() == old.artifact


def test_missing_weights_are_an_error_and_not_a_hit():
    Compile(save_shift([1, 2, 3]))
    Path("weights.bin").unlink()
    assert "weights.bin" in fail("compile", "model.onnx", "-o", "out.tfx", "--target", "sm_80")


def test_weights_that_change_during_a_compile_are_not_stored():
    # The run waits for its input after it has made its key and imported the model.
    os.mkfifo("x.npy")
    np.save("ready.npy", np.float32([0, 0, 0]))
    command = [BUILD_DIR / "bin/tilefuse", "run", save_shift([1, 2, 3]), "--input", "x=x.npy"]
    with subprocess.Popen([*command, "--device", "sim"]) as run, open("x.npy", "wb") as pipe:
        save_shift([1, 2, 4])
        pipe.write(Path("ready.npy").read_bytes())
    assert run.returncode == 0 and not entries()


def test_another_build_misses():
    Compile(save_sum())
    notes = subprocess.check_output(["readelf", "-n", BUILD_DIR / "bin/tilefuse"], text=True)
    build_id = bytes.fromhex(notes.partition("Build ID:")[2].split()[0])
    for replacement, misses in [(build_id, False), (build_id[::-1], True)]:
        tool = Path(shutil.copy(BUILD_DIR / "bin/tilefuse", "copy")).resolve()
        tool.write_bytes(tool.read_bytes().replace(build_id, replacement))
        steps = subprocess.check_output(
            [tool, "compile", "model.onnx", "-o", "out.tfx", "--target", "sm_80", "--verbose"],
            env=os.environ | {"LD_LIBRARY_PATH": str(BUILD_DIR / "lib")},
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (IMPORTING in steps) == misses


def test_damaged_entry_is_a_miss_and_is_mended():
    Compile(save_shift([1, 2, 4]))
    (path,) = entries()
    foreign = path.read_bytes()
    path.unlink()
    good = Compile(save_shift([1, 2, 3]))
    (path,) = entries()
    whole = path.read_bytes()
    # Each word of the header, the table, the PTX and the weights.
    places = [0, 8, 15, 16, 24, 31, 32, 44, whole.index(b".entry"), len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :] for at in places]
    for damaged in [
        *flipped,
        b"",
        whole[:20],
        whole[:-1],
        whole + b"\0",
        bytes(len(whole)),
        foreign,
    ]:
        path.write_bytes(damaged)
        again = Compile("model.onnx")
        assert not again.hit and (again.artifact, again.table) == (good.artifact, good.table)
        assert path.read_bytes() == whole
    for make in (os.mkfifo, os.mkdir):
        path.unlink()
        make(path)
        assert Compile("model.onnx").artifact == good.artifact
    assert list(FOLDER.iterdir()) == [path]


def test_least_recently_used_entries_make_room(monkeypatch):
    def compile_number(number):
        return Compile(save_shift(np.arange(1000) + number))

    compile_number(0)
    size = entries()[0].stat().st_size
    bystanders = [FOLDER / "notes.entry", FOLDER / ("0" * 64), Path("cache/notes")]
    for path in bystanders:
        path.write_bytes(bytes(10 * size))
    monkeypatch.setenv("TILEFUSE_CACHE_SIZE", f"{int(2.5 * size) // 1024}K")
    hits = [compile_number(number).hit for number in (1, 0, 2, 0, 2, 1)]
    assert hits == [False, True, False, True, True, False]
    kept = entries()
    assert len(kept) == 2 + 1 and all(path.exists() for path in bystanders)
    # What could never fit evicts nothing.
    Compile(save_shift(np.arange(size)))
    assert entries() == kept


def test_folder_that_cannot_be_written_is_no_error():
    expected = Compile(save_sum(), "--no-cache")
    Path("file").touch()
    # Not even root can write to these.
    for folder in ("file", "file/below", "/proc/self/absent"):
        done = Compile("model.onnx", env={"TILEFUSE_CACHE_DIR": folder})
        assert (done.artifact, done.table) == (expected.artifact, expected.table)
        assert set(done.steps) == set(expected.steps)


def test_limit_on_file_sizes_is_no_error():
    size = len(Compile(save_sum(), "--no-cache").artifact)
    Compile(
        "model.onnx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    )
    assert not entries()


@pytest.mark.parametrize(("flags", "env"), [(["--no-cache"], {}), ([], {"TILEFUSE_CACHE": "off"})])
def test_off_neither_writes_nor_reads(flags, env):
    Compile(save_sum(), *flags, env=env)
    assert not Path("cache").exists()
    Compile("model.onnx")
    assert not Compile("model.onnx", *flags, env=env).hit


@pytest.mark.parametrize(("xdg", "folder"), [("/xdg", "xdg"), (None, "home/.cache")])
def test_default_folder(xdg, folder, tmp_path):
    env = {"HOME": f"{tmp_path}/home", "XDG_CACHE_HOME": f"{tmp_path}{xdg}" if xdg else ""}
    Compile(save_sum(), env=env | {"TILEFUSE_CACHE_DIR": ""})
    assert len(list(Path(folder, "tilefuse/compiled").iterdir())) == 1


@pytest.mark.parametrize("setting", ["TILEFUSE_CACHE=maybe", "TILEFUSE_CACHE_SIZE=-1G"])
def test_bad_setting_is_named(setting):
    name, value = setting.split("=")
    message = fail("compile", save_sum(), "-o", "out.tfx", env={name: value}, status=2)
    assert name in message and value in message


def is_writing_entry(process):
    def is_unfinished(fd):
        file = fd.readlink()
        has_no_name = file.parent == FOLDER.resolve() and fd.stat().st_nlink == 0
        return has_no_name or ".partial-" in file.name

    try:
        return any(map(is_unfinished, Path(f"/proc/{process.pid}/fd").iterdir()))
    except OSError:
        return False


def race(models):
    """Eight compiles of four models. Returns how many were killed while writing an entry."""
    command = [BUILD_DIR / "bin/tilefuse", "compile", "--target=sm_80", "--verbose"]
    processes = [
        subprocess.Popen(
            [*command, model, "-o", f"{number}.tfx"],
            stderr=subprocess.PIPE,
            text=True,
        )
        for number, model in enumerate([*models[:2], *models[:2], *models[:2], *models[2:]])
    ]
    survivors, compiling, writing = processes[:4], processes[4:6], processes[6:]
    for process in compiling:
        # The third step is the first pass.
        for _ in range(3):
            process.stderr.readline()
        process.kill()
    caught = 0
    while waiting := [process for process in writing if process.poll() is None]:
        for process in filter(is_writing_entry, waiting):
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            caught += is_writing_entry(process)
            process.kill()
            process.wait()
        time.sleep(0.0005)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in survivors] == [0] * 4
    return caught


def test_eight_processes_fill_one_cache_while_some_are_killed():
    count = 4 << 20
    models = [save_shift(np.arange(count) + n, f"{n}/model.onnx") for n in range(4)]
    expected = [Compile(model, "--no-cache").artifact for model in models]
    for _ in range(20):
        shutil.rmtree("cache", ignore_errors=True)
        if race(models):
            break
    else:
        pytest.fail("no process was caught writing")

    assert all(Path(f"{n}.tfx").read_bytes() == expected[n % 2] for n in range(4))
    later = [Compile(model) for model in models]
    assert [compile.artifact for compile in later] == expected
    assert later[0].hit and later[1].hit and not (later[2].hit and later[3].hit)
    assert all(Compile(model).hit for model in models)
    # What the killed writers left is gone.
    assert sorted(FOLDER.iterdir()) == entries() and len(entries()) == 4
