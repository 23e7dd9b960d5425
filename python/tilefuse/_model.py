"""Compiling, loading and calling a model."""

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from tilefuse import _native, _request
from tilefuse._array_runs import run_arrays
from tilefuse._errors import ArgumentError, FileError, UnsupportedError
from tilefuse._explanation import Explanation
from tilefuse._files import replace_file
from tilefuse._program import Program
from tilefuse._request import FilePath, Request, Source
from tilefuse._tensors import TensorInfo
from tilefuse._torch_tensors import run_torch


class Model:
    """A compiled graph, from `compile` or `load`. Threads may share it."""

    def __init__(self, program: Program, request: Request | None) -> None:
        self._program, self._request = program, request

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._program.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._program.outputs

    @property
    def device(self) -> str:
        """Where host tensors run: "sim", or such as "cuda:0". CUDA tensors run on their GPU."""
        program = self._program
        return "sim" if program.find_host_kind() == _request.SIM else f"cuda:{program.ordinal}"

    @property
    def target(self) -> str:
        """The code that `device` runs, such as "sm_80"."""
        return self._program.get_host_module().target()

    def __call__(self, /, *by_position: Any, **by_name: Any) -> Any:
        """Run on tensors, or on one mapping of names to them.

        Return the only output, or else a tuple of the outputs.
        """
        if len(by_position) == 1 and isinstance(by_position[0], Mapping) and not by_name:
            outputs = self.run(by_position[0])
        else:
            outputs = self.run(self._arrange(by_position, by_name) if by_name else by_position)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self,
        inputs: Sequence[Any] | Mapping[str, Any],
        *,
        stream: int | None = None,
        like: Any = None,
    ) -> list[Any]:
        """Run on the inputs, and return the outputs in declared order.

        If any input is PyTorch's, so are the outputs. If any is on a GPU, so are the outputs.

        Args:
            stream: The address of a CUDA stream, in place of the framework's current one.
            like: A tensor that counts as an input in choosing the outputs' framework and device.
        """
        if isinstance(inputs, Mapping):
            inputs = self._arrange((), inputs)
        elif not isinstance(inputs, Sequence):
            raise ArgumentError(f"run takes a list of tensors, not {type(inputs).__name__}")
        elif len(inputs) != len(self.inputs):
            inputs = self._arrange(inputs, {})
        if stream is not None and not (isinstance(stream, int) and 0 <= stream < 2**64):
            raise ArgumentError(f"stream must be a CUDA stream's address, not {stream!r}")
        torch = sys.modules.get("torch")
        # Another thread may be part of the way through importing it.
        tensor_type = getattr(torch, "Tensor", ())
        if any(isinstance(value, tensor_type) for value in (*inputs, like)):
            return run_torch(torch, self._program, inputs, stream, like)
        return run_arrays(self._program, inputs, stream, like)

    def _arrange(self, by_position: Sequence[Any], by_name: Mapping[str, Any]) -> list[Any]:
        names = [info.name for info in self.inputs]
        rest = names[len(by_position) :]
        if len(by_position) > len(names):
            cause = f"{len(by_position)} inputs are too many"
        elif unknown := [name for name in by_name if name not in names]:
            cause = f"there is no input {unknown[0]!r}"
        elif repeated := [name for name in by_name if name not in rest]:
            cause = f"input {repeated[0]!r} is given twice"
        elif missing := [name for name in rest if name not in by_name]:
            cause = f"input {missing[0]!r} is missing"
        else:
            return [*by_position, *(by_name[name] for name in rest)]
        raise ArgumentError(f"{cause}; the model takes ({', '.join(map(str, self.inputs))})")

    def explain(
        self, *, at: Mapping[str, int] | None = None, card: str | None = None, show: bool = True
    ) -> Explanation:
        """Say what each launch does and what bounds it. Nothing is run.

        Args:
            at: The sizes at which to look at symbolic dimensions.
            card: The card whose peaks count, such as "A100". By default, the model's GPU.
            show: Whether to print the report or, in a notebook, to draw it.
        """
        if self._request is None:
            raise UnsupportedError(
                "an artifact holds no graph to explain; use tilefuse.compile(model).explain()"
            )
        explanation = Explanation(
            self._request,
            None if card is None else _request.encode(card, "card"),
            _request.read_sizes(at, "at"),
        )
        if show:
            explanation.show()
        return explanation

    def save(self, path: FilePath) -> None:
        """Write a .tfx file, for `load`, the `tilefuse` command or the C runtime."""
        # A loaded artifact maps its file, so a file is replaced and never rewritten.
        file = Path(os.fsdecode(_request.encode_path(path, "path"))).resolve()
        if file.exists() and not file.is_file():
            raise FileError(f"cannot write {path}: it is not a regular file")
        try:
            replace_file(file, self._program.artifact.view_bytes())
        except OSError as error:
            raise FileError(f"cannot write {path}: {error.strerror}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        program = self._program
        contents = bytes(program.artifact.view_bytes())
        return _restore, (contents, program.kind, program.ordinal, self._request)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, side)) for side in (self.inputs, self.outputs))
        return f"<tilefuse.Model ({inputs}) -> ({outputs})>"


def _restore(contents: bytes, kind: int, ordinal: int, request: Request | None) -> Model:
    return Model(Program(_native.Artifact.load_memory(contents), kind, ordinal), request)


def compile(
    source: Source,
    *,
    target: str | Iterable[str] | None = None,
    precision: Literal["f32", "tf32", "f16", "bf16"] = "f32",
    dims: Mapping[str, int] | None = None,
    aliases: Mapping[str, str] | Iterable[str] | None = None,
    capacity: int | None = None,
    schedule: str | None = None,
    device: str = "auto",
    fuse: bool = True,
    data_dir: FilePath | None = None,
    cache: bool = True,
    grad: bool = False,
    wrt: str | Iterable[str] | None = None,
    recompute: bool = True,
    memory_budget: int | None = None,
) -> Model:
    """Compile an ONNX model or a graph.

    Args:
        source: A path, the bytes of such a file, graph text, or an onnx.ModelProto.
        target: Such as "sm_80", several of those, or "all". By default, the best for `device`.
        precision: How f32 contractions run.
        dims: Fixes the sizes of symbolic dimensions.
        aliases: Maps outputs to the inputs whose memory they take over, as in
            {"present.*": "past.*"}. A list of "OUTPUT=INPUT" serves too.
        capacity: The room along the axis on which such an output outgrows its input.
        schedule: Forces parts of each contraction's schedule: "tile=128x256x64,stages=3".
        device: Where host tensors run: "auto", "sim", "cuda" or "cuda:N".
        fuse: If false, each primitive op is a kernel: a baseline for measurements.
        data_dir: The folder of an ONNX model's external data, if not that of its file.
        cache: Whether to use the compile cache on disk.
        grad: Whether the model also takes grad_NAME for each float output, and gives grad_NAME
            for each input in `wrt`.
        wrt: Names of inputs, and of ONNX initializers, which then become inputs. A * matches any
            text. By default, each float input.
        recompute: If false, values are kept even where computing them again is faster.
        memory_budget: Values are computed again until the workspace fits in this many bytes.
    """
    kind, ordinal = _request.read_device(device)
    request = dataclasses.replace(
        _request.read_source(source, dims, data_dir),
        targets=None if target is None else b",".join(_request.read_list(target, "a target")),
        kind=kind,
        ordinal=ordinal,
        precision=_request.read_precision(precision),
        aliases=_request.read_aliases(aliases),
        capacity=0 if capacity is None else _request.read_size(capacity, "capacity"),
        schedule=None if schedule is None else _request.encode(schedule, "schedule"),
        fuse=bool(fuse),
        cache=bool(cache),
        grad=bool(grad),
        wrt=_request.read_wrt(wrt, bool(grad)),
        recompute=bool(recompute),
        memory_budget=_request.read_budget(memory_budget),
    )
    return Model(Program(_native.compile(request), kind, ordinal), request)


def check(
    source: Source, *, dims: Mapping[str, int] | None = None, data_dir: FilePath | None = None
) -> None:
    """Import and verify a model without compiling it. Raise CompileError if it is refused."""
    _native.check(_request.read_source(source, dims, data_dir))


def load(source: FilePath | bytes, *, device: str = "auto") -> Model:
    """Load a .tfx file, or the bytes of one. `device` is as in `compile`."""
    kind, ordinal = _request.read_device(device)
    if isinstance(source, bytes):
        return _restore(source, kind, ordinal, None)
    artifact = _native.Artifact.load_file(_request.encode_path(source, "an artifact"))
    return Model(Program(artifact, kind, ordinal), None)
