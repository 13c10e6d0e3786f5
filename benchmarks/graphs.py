"""A training step of graph networks on a power-law graph, on a GPU, with and without phi."""

import functools
import os

import torch
from rich import box
from rich.console import Console
from rich.table import Table
from torch import Tensor, nn

from benchmarks.networks import training_step
from benchmarks.training import MODES, cells_for

NODES, EDGES, FEATURES, HEADS = 169_343, 2**21, 128, 4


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
    def __init__(self, aggregation: str, edges: Tensor, features: int, layers: int = 3) -> None:
        super().__init__()
        self.aggregate, self.edges = AGGREGATIONS[aggregation], edges
        self.layers = nn.ModuleList(nn.Linear(features, features) for _ in range(layers))

    def forward(self, h: Tensor) -> Tensor:
        for layer in self.layers:
            h = layer(h)
            h = (h + self.aggregate(h, *self.edges)).relu()
        return h


def main() -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.manual_seed(0)
    edges, batch = power_law_edges(NODES, EDGES).cuda(), torch.randn(NODES, FEATURES).cuda()
    table = Table("ms / peak MiB", *MODES, box=box.MARKDOWN)
    for aggregation in AGGREGATIONS:
        network = GraphNetwork(aggregation, edges, FEATURES).cuda()
        table.add_row(
            aggregation, *cells_for(functools.partial(training_step, network, batch, False))
        )
    Console(width=160, markup=False, highlight=False).print(table)


if __name__ == "__main__":
    main()
