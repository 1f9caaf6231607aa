"""Adam through torch's functional API.

`torch.optim.Adam` imports torch's compiler, which takes seconds in every worker.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float
    ) -> None:
        self._learning_rate, self._weight_decay = learning_rate, weight_decay
        #: Each tensor, with its first and second moments and its step count.
        self._states = [
            (tensor, torch.zeros_like(tensor), torch.zeros_like(tensor), tensor.new_zeros(()))
            for tensor in parameters
        ]

    def step(self, loss: Tensor) -> None:
        """Update the parameters on which `loss` depends."""
        all_gradients = torch.autograd.grad(loss, [s[0] for s in self._states], allow_unused=True)
        updates = [
            (*state, gradient.contiguous())
            for state, gradient in zip(self._states, all_gradients, strict=True)
            if gradient is not None
        ]
        parameters, means, squares, step_counts, gradients = map(list, zip(*updates, strict=True))
        with torch.no_grad():
            adam(
                parameters,
                gradients,
                means,
                squares,
                [],
                step_counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._learning_rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )
