"""Where a model trains, and what makes it repeat there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ...errors import VpdmError
from ...messages import progress


def choose_device(name: str) -> torch.device:
    """`auto` is the first GPU that works, else the CPU."""
    if name == "auto":
        return next(usable_gpus(), torch.device("cpu"))
    if name == "cpu":
        return torch.device(name)
    device = torch.device("cuda", torch.device(name).index or 0)
    if fault := "PyTorch finds no such GPU here" if device.index >= torch.cuda.device_count() else _fault(device):
        raise VpdmError(f'device = "{name}", but {fault}. Set device = "auto" or "cpu".')
    return device


def usable_gpus() -> Iterator[torch.device]:
    """A card is tried only when it is asked for, since trying one holds some of its memory."""
    for device in (torch.device("cuda", index) for index in range(torch.cuda.device_count())):
        if fault := _fault(device):
            progress.warning("warning: %s, so it is not used.", fault)
        else:
            yield device


def _fault(device: torch.device) -> str | None:
    """PyTorch counts a card that is too old for its build, or is full, as available. Only running on it tells."""
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError) as error:  # the second from a build without CUDA
        return f"{device} cannot run a kernel ({str(error).strip().splitlines()[0]})"
    return None


def describe_device(device: torch.device) -> dict[str, str]:
    return {"device": str(device)} | ({"gpu": torch.cuda.get_device_name(device)} if device.type == "cuda" else {})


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


@contextmanager
def one_thread(wanted: bool = True) -> Iterator[None]:
    """For small tensors, on which waking a second thread costs more than it saves."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if wanted else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def to_tensor(array: np.ndarray, device: torch.device | str = "cpu") -> torch.Tensor:
    """Shares memory with the array where it can. Torch has no read-only tensors, so such an array is copied."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
