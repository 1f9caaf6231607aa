"""Faster equivalents of the operations that dominate the CPU time of RecBole's models."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

RANDOM_RANGE = 1 << 16
MIN_CONVOLUTION_WORK = 1 << 20


class FastCpuOperations(TorchFunctionMode):
    """A context manager that replaces these operations on the current thread."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self._bit_generator = np.random.SFC64(seed)
        self._replacements: dict[Any, Callable[..., Tensor | None]] = {
            functional.linear: _apply_linear,
            functional.embedding: _look_up_embedding,
            functional.dropout: self._apply_dropout,
            torch.matmul: _multiply_matrices,
            torch.tanh: _apply_tanh,
        }

    def __torch_function__(
        self,
        function: Any,
        types: Any,
        arguments: Sequence[Any] = (),
        options: Mapping[str, Any] | None = None,
    ) -> Any:
        """A replacement returns None to fall back to torch's implementation."""
        replacement, options = self._replacements.get(function), options or {}
        result = replacement(*arguments, **options) if replacement and arguments[0].is_cpu else None
        return function(*arguments, **options) if result is None else result

    def _apply_dropout(
        self, values: Tensor, p: float, training: bool, inplace: bool
    ) -> Tensor | None:
        """torch draws 64 bits for each value, on one thread; 16 are sufficient."""
        if not training or not (threshold := min(round(p * RANDOM_RANGE), RANDOM_RANGE - 1)):
            return None
        size = values.numel()
        is_kept = self._bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size] >= threshold
        scales = np.multiply(
            is_kept, np.float32(RANDOM_RANGE / (RANDOM_RANGE - threshold)), dtype=np.float32
        )
        return values * torch.from_numpy(scales).view(values.shape)


def _apply_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    """Use a 1 × 1 convolution, which runs in oneDNN. The default, MKL, is half as fast on AMD."""
    output_size, input_size = weight.shape
    if (
        values.numel() * output_size < MIN_CONVOLUTION_WORK
        or not torch.backends.mkldnn.is_available()
    ):
        return None
    image = values.reshape(1, -1, 1, input_size).permute(0, 3, 1, 2)
    result = functional.conv2d(image, weight.reshape(output_size, input_size, 1, 1), bias)
    return result.permute(0, 2, 3, 1).reshape(*values.shape[:-1], output_size)


def _multiply_matrices(left: Tensor, right: Tensor) -> Tensor | None:
    """CrossNet multiplies a matrix with a batch of columns."""
    is_columns = left.ndim == 2 and right.ndim == 3 and right.shape[2] == 1
    result = _apply_linear(right.squeeze(2), left) if is_columns else None
    return None if result is None else result.unsqueeze(2)


def _look_up_embedding(ids: Tensor, table: Tensor, **options: Any) -> Tensor | None:
    """The gradient of `index_select` is one call, not one for each id."""
    if options["padding_idx"] is not None:
        return None
    return table.index_select(0, ids.reshape(-1)).view(*ids.shape, -1)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        result = torch.from_numpy(np.tanh(values.detach().numpy()))
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.tanh_backward(gradient, *context.saved_tensors)


def _apply_tanh(values: Tensor) -> Any:
    """Use NumPy's tanh, which is faster than MKL's on AMD."""
    return _Tanh.apply(values)
