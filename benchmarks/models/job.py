"""A model with a batch and its loss, and a step of training on that."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Inputs = dict[str, Any]


class Job(NamedTuple):
    """`loss` takes what the model returns for these `inputs`, and the `labels`."""

    model: nn.Module
    inputs: Inputs
    loss: Callable[[Any, Any], Tensor] = lambda result, labels: result.loss
    labels: Any = None

    def on(self, device: str) -> "Job":
        inputs, labels = (_moved(each, device) for each in (self.inputs, self.labels))
        return Job(self.model.to(device).train(), inputs, self.loss, labels)

    def compiled(self, **options: Any) -> "Job":
        model: Any = torch.compile(self.model, **options)
        return self._replace(model=model)

    def step(self, autocast: bool = False, rate: float = 1e-5) -> Tensor:
        """Forward, backward, and plain gradient descent. It returns the loss."""
        optimiser = torch.optim.SGD(self.model.parameters(), rate)
        optimiser.zero_grad()
        device = next(self.model.parameters()).device.type
        with torch.autocast(device, torch.bfloat16, enabled=autocast):
            loss = self.loss(self.model(**self.inputs), self.labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    def gradients(self) -> Tensor:
        found = (
            0 * each.data if each.grad is None else each.grad for each in self.model.parameters()
        )
        return torch.cat([each.flatten() for each in found])


def mean_square(result: Any, labels: None) -> Tensor:
    """The loss of a backbone, which has none of its own."""
    first: Tensor = result if isinstance(result, Tensor) else result[0]
    return first.float().square().mean()


def pixel_labels(classes: int, *shape: int) -> Tensor:
    """Some are 255, which a loss ignores."""
    return torch.randint(classes, shape).masked_fill(torch.rand(shape) < 0.05, 255)


def objects(count: int, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Boxes as centres and sizes from 0 to 1, and the masks that fill them."""
    centres, sizes = 0.3 + 0.4 * torch.rand(count, 2), 0.15 + 0.3 * torch.rand(count, 2)
    across, down = (
        (torch.linspace(0, 1, length) - centres[:, axis, None]).abs() < sizes[:, axis, None] / 2
        for axis, length in enumerate((width, height))
    )
    return torch.cat([centres, sizes], 1), down[:, :, None] & across[:, None]


def _moved(value: Any, device: str) -> Any:
    if isinstance(value, dict):
        return {name: _moved(each, device) for name, each in value.items()}
    if isinstance(value, list):
        return [_moved(each, device) for each in value]
    return value.to(device) if isinstance(value, Tensor) else value
