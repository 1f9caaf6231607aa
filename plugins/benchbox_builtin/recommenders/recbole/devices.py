"""Selection of the torch device. Importing this module does not import torch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from benchbox import InputError

if TYPE_CHECKING:
    import torch


def resolve_device(name: str) -> torch.device:
    """Return the device for "auto", "cpu", "cuda" or "cuda:N"."""
    import torch

    gpu_count = 0 if name == "cpu" or not torch.cuda.is_available() else torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not gpu_count):
        return torch.device("cpu")
    if (index := int(name.partition(":")[2] or 0)) >= gpu_count:
        raise InputError(
            f'device = "{name}" is not available: torch finds {gpu_count} CUDA devices. '
            'Set device = "auto" or "cpu".'
        )
    return torch.device("cuda", index)


def describe_device(options: Mapping[str, Any]) -> str:
    """Return "cpu", or "cuda: " and the GPU's model, for the cache key and the run record."""
    if (name := options.get("device", "auto")) == "cpu":
        return "cpu"
    import torch

    device = resolve_device(name)
    return "cpu" if device.type == "cpu" else f"cuda: {torch.cuda.get_device_name(device)}"


@contextmanager
def seed_device(device: torch.device, seed: int) -> Iterator[None]:
    """Seed the generators of the CPU and of `device`, and restore their states on exit."""
    import torch

    gpu_indices = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpu_indices, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for index in gpu_indices:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield
