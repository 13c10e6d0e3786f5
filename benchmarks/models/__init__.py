"""Unchanged models with random weights. Each is made at a size for a large GPU, or `tiny`."""

import functools
from collections.abc import Callable

import torch

from benchmarks.models import graphs, own, published
from benchmarks.models.job import Job

# With the package that each needs beside PyTorch.
JOBS: dict[str, tuple[Callable[[bool], Job], str]] = {
    "ResNet-50": (functools.partial(published.backbone, "resnet50", 224), "timm"),
    "Inception v3": (functools.partial(published.backbone, "inception_v3", 299), "timm"),
    "DINOv2 at 280": (published.dinov2, "transformers"),
    "UperNet": (published.upernet, "transformers"),
    "SegFormer": (published.segformer, "transformers"),
    "DPT": (published.dpt, "transformers"),
    "Deformable DETR": (published.deformable_detr, "transformers"),
    "RT-DETR": (functools.partial(published.rt_detr, "RTDetr"), "transformers"),
    "RT-DETRv2": (functools.partial(published.rt_detr, "RTDetrV2"), "transformers"),
    "D-FINE": (published.d_fine, "transformers"),
    "Mask2Former": (published.mask2former, "transformers"),
    "Mask R-CNN": (published.mask_rcnn, "torchvision"),
    "3-D U-Net": (own.unet, "torch"),
    "registration": (own.registration, "torch"),
    "image generator": (own.generator, "torch"),
    "vocoder": (own.vocoder, "torch"),
    **{
        f"graph, {name}": (functools.partial(graphs.network, name), "torch")
        for name in graphs.AGGREGATIONS
    },
}


def make_job(name: str, device: str, tiny: bool = False) -> Job:
    """Always the same one. Its weights are shaken a little, as by some training.

    Fresh ones put samples exactly on cells, where a gradient jumps, and tie a detector's scores.
    """
    torch.manual_seed(0)
    job = JOBS[name][0](tiny)
    for weights in job.model.parameters():
        size = weights.data.std(correction=0).item() or 0.1
        weights.data += 0.1 * size * torch.randn_like(weights)
    return job.on(device)
