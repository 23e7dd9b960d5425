from pathlib import Path

import torch

eager, x = torch.nn.Linear(32, 8), torch.randn(3, 32)
names = {"torch": torch, "model": eager}
exec(Path("torchcompile.py").read_text(), names)
assert names["model"] is not eager
with torch.no_grad():
    torch.testing.assert_close(names["model"](x), eager(x))
