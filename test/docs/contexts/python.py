from pathlib import Path

import numpy as np
import onnx
import tilefuse

x = np.load("in/x.npy")
names = {"x": x}
exec(Path("python.py").read_text(), names)
up, down = map(onnx.numpy_helper.to_array, onnx.load("model.onnx").graph.initializer)
np.testing.assert_allclose(names["y"], np.maximum(x @ up, 0) @ down, atol=1e-5)
np.testing.assert_array_equal(tilefuse.load("model.tfx")(x), names["y"])

tokens = np.arange(24, dtype=np.float32).reshape(3, 1, 8)
names |= {"tokens": tokens, "past": np.zeros((0, 8), np.float32)}
exec(Path("caches.py").read_text(), names)
np.testing.assert_array_equal(names["past"], tokens[:, 0])
assert names["logits"] == tokens.sum()
