from pathlib import Path

import numpy as np
import tilefuse

random = np.random.default_rng(0)
x, weight, grad_y = (random.random(s, np.float32) for s in [(3, 32), (32, 16), (3, 16)])
names = {"tilefuse": tilefuse, "x": x, "weight": weight, "grad_y": grad_y}
exec(Path("gradients.py").read_text(), names)
for name, value in {
    "y": x @ weight,
    "grad_x": grad_y @ weight.T,
    "grad_weight": x.T @ grad_y,
}.items():
    np.testing.assert_allclose(names[name], value, rtol=1e-5)
