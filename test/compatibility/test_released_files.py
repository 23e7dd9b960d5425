"""Artifacts, graph text and tuning records of version 0.1 still give the right results."""

import json

import numpy as np
import pytest
import released_models
from released import RELEASED, tilefuse

# Of an output's largest element. These models round to f16 or TF32, and the rest only to f32.
TOLERANCES = {"attention": 2e-3, "gradients": 2e-3, "tuned": 1e-3}


def check(file, folder, *flags, **sizes):
    """A file's name starts with its model's."""
    model = file.name.partition(".")[0]
    inputs, expected = getattr(released_models, model)(np.random.default_rng(0), **sizes)
    np.savez(folder / "in.npz", **inputs)
    tensors = ["--inputs", folder / "in.npz", "--outputs", folder / "out"]
    tilefuse("run", file, "--device", "sim", *tensors, *flags)
    outputs = {path.stem: np.load(path) for path in (folder / "out").iterdir()}
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        assert outputs[name].shape == values.shape, name
        if values.dtype.kind == "f":
            limit = TOLERANCES.get(model, 1e-6) * np.abs(values).max(initial=0)
            np.testing.assert_allclose(outputs[name], values, rtol=0, atol=limit, err_msg=name)
        else:
            np.testing.assert_array_equal(outputs[name], values, strict=True, err_msg=name)


@pytest.mark.parametrize(
    ("name", "size", "values"),
    [
        ("linear.sm_80", "rows", [0, 1, 150]),
        ("linear.sm_90a", "rows", [1, 150]),
        # Each depth takes another variant.
        ("products.sm_86", "depth", [72, 37]),
        ("cache.all", "length", [0, 15]),
    ],
)
def test_artifact(name, size, values, tmp_path):
    for value in values:
        check(RELEASED / f"artifacts/{name}.tfx", tmp_path, **{size: value})


@pytest.mark.parametrize("file", sorted(RELEASED.glob("graphs/*.mlir")), ids=lambda file: file.stem)
def test_graph_text(file, tmp_path):
    check(file, tmp_path, "--target", "sm_90a" if file.stem == "linear.fused" else "sm_80")


@pytest.mark.parametrize(
    ("line", "flags"), [(1, ["--at", "rows=600"]), (2, ["--dim", "rows=700"])], ids=["at", "dim"]
)
def test_tuning_record_is_followed(line, flags, tmp_path):
    records, model = RELEASED / "tuning.jsonl", RELEASED / "graphs/tuned.graph.mlir"
    record = json.loads(records.read_text().splitlines()[line])
    options = ["--tuning", records, "--target", record["target"]]
    (kernel,) = json.loads(tilefuse("explain", model, *options, *flags, "--json"))["kernels"]
    assert kernel["schedule"] == record["schedule"]
    assert kernel["tuned"]["device"] == record["device"]
    fixed = flags if "--dim" in flags else []
    check(model, tmp_path, *options, *fixed, rows=int(flags[1].removeprefix("rows=")))
