from pathlib import Path

import numpy as np
import onnx
import tilefuse
import torch

model, x = torch.nn.Linear(32, 8), torch.randn(3, 32)
names = {"torch": torch, "tilefuse": tilefuse, "model": model, "x": x}
exec(Path("tilefuse.py").read_text(), names)

with torch.no_grad():
    torch.testing.assert_close(names["fast"](x), model(x))
up, down = map(onnx.numpy_helper.to_array, onnx.load("model.onnx").graph.initializer)
np.testing.assert_allclose(names["y"], np.maximum(x.numpy() @ up, 0) @ down, atol=1e-5)
