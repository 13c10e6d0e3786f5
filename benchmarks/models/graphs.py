"""Graph networks on a power-law graph, which label its nodes."""

import torch
from torch import Tensor, nn

from benchmarks.models.job import Job

HEADS = 4


def power_law_edges(nodes: int, edges: int) -> Tensor:
    """Sources and targets. The degree of the node of rank r goes as r ** -0.75."""
    ranks = (torch.rand(2, edges, dtype=torch.float64) ** 4 * nodes).long()
    return torch.randperm(nodes)[ranks]


def mean_of_neighbours(h: Tensor, source: Tensor, target: Tensor) -> Tensor:
    degrees = h.new_zeros(len(h)).index_add_(0, target, h.new_ones(len(target)))
    sums = torch.zeros_like(h).index_add_(0, target, h.index_select(0, source))
    return sums / degrees.clamp(min=1)[:, None]


def max_of_neighbours(h: Tensor, source: Tensor, target: Tensor) -> Tensor:
    spread = target[:, None].expand(-1, h.shape[1])
    return torch.zeros_like(h).scatter_reduce(0, spread, h[source], "amax", include_self=False)


def attention(h: Tensor, source: Tensor, target: Tensor) -> Tensor:
    heads = h.view(len(h), HEADS, -1)
    logits = nn.functional.leaky_relu(heads[source, :, 0] + heads[target, :, 1])
    spread, blank = target[:, None].expand_as(logits), logits.new_zeros(len(h), HEADS)
    peaks = blank.scatter_reduce(0, spread, logits.detach(), "amax", include_self=False)
    weights = (logits - peaks.gather(0, spread)).exp().to(h.dtype)
    weights = weights / blank.scatter_add(0, spread, weights).index_select(0, target)
    messages = heads.index_select(0, source) * weights[..., None]
    return torch.zeros_like(heads).index_add(0, target, messages).flatten(1)


AGGREGATIONS = {"mean": mean_of_neighbours, "max": max_of_neighbours, "attention": attention}


class GraphNetwork(nn.Module):
    def __init__(self, aggregation: str, features: int, layers: int = 3) -> None:
        super().__init__()
        self.aggregate = AGGREGATIONS[aggregation]
        self.layers = nn.ModuleList(nn.Linear(features, features) for _ in range(layers))

    def forward(self, h: Tensor, edges: Tensor) -> Tensor:
        for layer in self.layers:
            h = layer(h)
            h = (h + self.aggregate(h, edges[0], edges[1])).relu()
        return h


def network(aggregation: str, tiny: bool) -> Job:
    nodes, edges, features = (500, 20_000, 16) if tiny else (169_343, 2**21, 128)
    inputs = {"h": torch.randn(nodes, features), "edges": power_law_edges(nodes, edges)}
    classes = torch.randint(features, (nodes,))
    return Job(GraphNetwork(aggregation, features), inputs, nn.functional.cross_entropy, classes)
