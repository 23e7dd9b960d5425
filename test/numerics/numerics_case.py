"""A case is a graph, the flags to compile it with, and what its kernels promise."""

import itertools
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from error_bounds import BF16, E4M3, E5M2, F16, F32, TYPE_NAMES, is_float
from graph_builder import Graph
from numerics_tool import run_tool

TARGETS = ["sm_80", "sm_86", "sm_89"]

# The simulator completes asynchronous work late, early and in between.
SEEDS = (0, 1, 2)

# Relative L2 error, by the coarsest type that a graph rounds to.
TOLERANCES = {"f32": 3e-6, "tf32": 1e-3, "f16": 3e-3, "bf16": 2e-2, "e4m3": 0, "e5m2": 0}


@dataclass
class Case:
    name: str
    define: Callable[[Graph], None]
    # Without a target, the name picks one.
    target: str | None = None
    schedule: str | None = None
    precision: str | None = None
    aliases: Sequence[str] = ()
    capacity: int | None = None
    # The most launches. One launch must also need no workspace.
    launches: int | None = 1
    tensor_cores: bool = False
    conflict_free: bool = False
    splits_depth: bool = False
    uses_tma: bool = False
    # The most bytes read, over the size of the inputs.
    read_ratio: float | None = None
    max_artifact_bytes: int | None = None
    # False if an intermediate tensor is too large for the reference evaluator.
    fits_in_memory: bool = True

    def build(self, seed=None):
        graph = Graph(self.name, seed)
        graph.precision = self.precision
        self.define(graph)
        assert graph.outputs
        return graph

    def options(self):
        flags = [("--schedule", self.schedule), ("--precision", self.precision)]
        flags += [("--capacity", self.capacity), *(("--alias", rule) for rule in self.aliases)]
        return [word for flag, value in flags if value for word in (flag, str(value))]

    def on_hopper(self):
        """The same case for sm_90a, with TMA wherever that and its own schedule allow."""
        schedule = self.schedule
        if "tile" not in (schedule or ""):
            schedule = ",".join(filter(None, [schedule, "copy=tma"]))
        return replace(self, target="sm_90a", schedule=schedule)

    def choose_target(self):
        return self.target or TARGETS[zlib.crc32(self.name.encode()) % len(TARGETS)]

    def compile(self, model, destination, *flags):
        words = ["-o", destination, "--target", self.choose_target(), *self.options(), *flags]
        run_tool("tilefuse", "compile", model, *words)
        return destination


def add_case(cases, name, define, *arguments, **promises):
    cases.append(Case(name, lambda graph: define(graph, *arguments), **promises))


def case_in(cases, *dtypes, **promises):
    """Decorates a function of a graph, or of a graph and each of `dtypes`."""

    def register(define):
        for dtype in dtypes:
            add_case(cases, f"{define.__name__}_{TYPE_NAMES[dtype]}", define, dtype, **promises)
        if not dtypes:
            add_case(cases, define.__name__, define, **promises)
        return define

    return register


def stored_type(dtype):
    return F32 if dtype in (BF16, E4M3, E5M2) else dtype


def write_graph(graph, folder):
    """Returns the model's path, and the folder of each run's inputs."""
    folder.mkdir(parents=True, exist_ok=True)
    model = folder / ("model.mlir" if graph.text else "model.onnx")
    model.write_bytes(graph.text.encode() if graph.text else graph.model().SerializeToString())
    folders = [folder / f"inputs{run or ''}" for run in range(len(graph.sizes))]
    for run, inputs in enumerate(folders):
        inputs.mkdir(exist_ok=True)
        for name, arrays in graph.inputs.items():
            array = arrays[run]
            np.save(inputs / f"{name}.npy", array.astype(stored_type(array.dtype), order="C"))
    return model, folders


def execute(program, inputs, device="sim", seed=0):
    """Returns the outputs by name, and on the simulator its counters."""
    outputs = inputs.with_name(f"outputs_of_{inputs.name}")
    stats = inputs.with_suffix(".json")
    flags = ["--inputs", inputs, "--outputs", outputs, "--device", device]
    flags += ["--stats", stats] if device == "sim" else []
    run_tool("tilefuse", "run", program, *flags, TILEFUSE_SIM_SEED=str(seed))
    results = {path.stem: np.load(path) for path in outputs.glob("*.npy")}
    return results, json.loads(stats.read_text()) if device == "sim" else None


def tolerance_of(graph, tensor):
    """The L2 tolerance of the coarsest type that `tensor` may have been rounded to."""
    names = {graph.precision or "f32", TYPE_NAMES[tensor.dtype]}
    if graph.text is None:
        types = [arrays[0].dtype for arrays in graph.inputs.values()]
        types += [output.dtype for output in graph.outputs.values()]
        names |= {TYPE_NAMES[dtype] for dtype in types if dtype in (F16, BF16)}
    return max(TOLERANCES[name] for name in names)


def assert_all(holds, name, got, expected):
    wrong = np.argwhere(~holds)
    if len(wrong):
        first = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{name}{list(first)} is {got[first]}, not {expected.value[first]} within "
            f"{expected.bound[first]:.3g}; {len(wrong)} of {holds.size} elements are wrong"
        )


def check_outputs(graph, run, results):
    assert results.keys() == graph.outputs.keys()
    for name, tensor in graph.outputs.items():
        got, expected = results[name], tensor.runs[run]
        want = expected.value
        assert (got.dtype, got.shape) == (stored_type(tensor.dtype), want.shape), name
        if not is_float(tensor.dtype):
            assert_all(got == want, name, got, expected)
            continue
        assert np.array_equal(got.astype(tensor.dtype).astype(got.dtype), got, equal_nan=True), name
        finite = np.isfinite(want)
        with np.errstate(invalid="ignore"):
            error = np.abs(got - want)
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        assert_all(np.where(finite, error <= expected.bound, same), name, got, expected)
        # The bounds allow for the worst case everywhere, so a small bias would pass them. A few
        # elements say nothing of bias, and their sum may cancel.
        if finite.sum() >= 16:
            limit = tolerance_of(graph, tensor) * np.linalg.norm(want[finite])
            assert np.linalg.norm(error[finite]) <= limit, f"{name} is over its L2 tolerance"


def check_promises(case, stats, input_bytes):
    kernels = stats["kernels"]

    def total(counter):
        return sum(kernel[counter] for kernel in kernels)

    if case.launches is not None:
        assert len(kernels) <= case.launches, [kernel["name"] for kernel in kernels]
    if case.launches == 1:
        assert stats["workspace_bytes"] == 0
    if case.tensor_cores:
        assert total("tensor_instructions") > 0
    if case.conflict_free:
        assert total("shared_bank_conflicts") == 0
    if case.splits_depth:
        # Sums in a fixed order have to meet in memory.
        assert stats["workspace_bytes"] > 0
    if case.read_ratio:
        assert total("global_bytes_read") <= case.read_ratio * input_bytes


def check_on_simulator(case, folder):
    graph = case.build()
    model, input_folders = write_graph(graph, folder)
    artifact = case.compile(model, folder / "model.tfx")
    if case.max_artifact_bytes:
        assert artifact.stat().st_size <= case.max_artifact_bytes
    if case.uses_tma:
        assert b"wgmma" in artifact.read_bytes()
    for (run, inputs), seed in itertools.product(enumerate(input_folders), SEEDS):
        results, stats = execute(artifact, inputs, seed=seed)
        check_outputs(graph, run, results)
        check_promises(case, stats, sum(arrays[run].nbytes for arrays in graph.inputs.values()))
        if graph.scores:
            score_bytes = graph.scores.runs[run].value.size * F32.itemsize
            assert stats["workspace_bytes"] < max(score_bytes, 1)
