"""Telling the weights that PyTorch drew by default from those that someone loaded or set."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

DEFAULT_DRAWS = (nn.init.kaiming_uniform_, nn.init.uniform_)  # of a dense or convolutional layer's weight and bias
SMALL_LAYERS = ("w", "head", "posterior")


class DefaultWeights(TorchFunctionMode):
    """Notes the first weights of the layers that are made inside its `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self._drawn: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func in DEFAULT_DRAWS and id(result) not in self._drawn:
            self._drawn[id(result)] = result, result.detach().clone()
        return result

    def __contains__(self, parameter: Tensor | None) -> bool:
        """Tell whether a weight is still as its layer drew it."""
        return parameter is not None and id(parameter) in self._drawn and torch.equal(*self._drawn[id(parameter)])

    def redraw(self, network: nn.Module) -> None:
        """Give He's first weights to the dense and convolutional layers that still have their default ones.

        He's scale suits layers that feed a ReLU. Outputs start at a tenth of it, so that attention and classes start
        even.
        """
        for name, layer in network.named_modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight in self:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if name.endswith(SMALL_LAYERS):
                    layer.weight.data *= 0.1
                if layer.bias in self:
                    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
