"""Where a model trains, and what makes it repeat there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ..errors import VpdmError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise VpdmError(f'device = "{name}", but PyTorch finds no such GPU here. Set device = "auto" or "cpu".')
    return device


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for the block, and leave the caller's generators and settings as they were."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if not on_gpu:
            yield
            return
        # A GPU's scatters add in any order unless told otherwise; a CPU's already repeat.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        before = torch.get_deterministic_debug_mode()
        torch.set_deterministic_debug_mode("warn")
        try:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
                yield
        finally:
            torch.set_deterministic_debug_mode(before)


def to_tensor(array: np.ndarray, device: torch.device | str = "cpu") -> torch.Tensor:
    """Shares memory with the array where it can. Torch has no read-only tensors, so such an array is copied."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
