"""Models from timm, transformers and torchvision. At full size each has its default settings."""

import importlib
from typing import Any

import torch

from benchmarks.models.job import Job, mean_square, objects, pixel_labels

CLASSES = 21
TINY_DETECTOR = {
    "d_model": 32, "num_queries": 10, "encoder_layers": 1, "decoder_layers": 2,
    "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
}  # fmt: skip
TINY_VIT = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 4}


def _config(name: str, **settings: Any) -> Any:
    return getattr(importlib.import_module("transformers"), f"{name}Config")(**settings)


def _model(name: str, head: str, tiny: Any, **settings: Any) -> Any:
    """`tiny` has the settings that make it so, or is False."""
    config = _config(name, **settings | (tiny or {}))
    return getattr(importlib.import_module("transformers"), name + head)(config)


def _resnet(tiny: bool, first_stage: int, name: str = "ResNet") -> Any:
    small = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4}
    return _config(name, out_indices=list(range(first_stage, 5)), **small if tiny else {})


def backbone(name: str, size: int, tiny: bool) -> Job:
    model = importlib.import_module("timm").create_model(name)
    return Job(model, {"x": torch.randn(2 if tiny else 128, 3, size, size)}, mean_square)


def dinov2(tiny: bool) -> Job:
    """At another size than its own, it resizes its position embeddings."""
    model = _model("Dinov2", "Model", tiny and TINY_VIT, image_size=518, patch_size=14)
    shape = (2, 3, 56, 56) if tiny else (32, 3, 280, 280)
    return Job(model, {"pixel_values": torch.randn(shape)}, mean_square)


def _segmentation(name: str, tiny: Any, batch: int, size: int, **settings: Any) -> Job:
    batch, size = (2, 64) if tiny else (batch, size)
    model = _model(name, "ForSemanticSegmentation", tiny, num_labels=CLASSES, **settings)
    labels = pixel_labels(CLASSES, batch, size, size)
    return Job(model, {"pixel_values": torch.randn(batch, 3, size, size), "labels": labels})


def upernet(tiny: bool) -> Job:
    settings = {"backbone_config": _resnet(tiny, 1), "use_auxiliary_head": False}
    return _segmentation("UperNet", tiny and {"hidden_size": 16}, 8, 512, **settings)


def segformer(tiny: bool) -> Job:
    small = {"depths": [1] * 4, "hidden_sizes": [8, 16, 20, 32], "decoder_hidden_size": 16}
    return _segmentation("Segformer", tiny and small, 32, 512)


def dpt(tiny: bool) -> Job:
    small = TINY_VIT | {"intermediate_size": 16, "image_size": 96, "fusion_hidden_size": 8}
    small |= {"backbone_out_indices": [0, 1, 2, 3], "neck_hidden_sizes": [8] * 4}  # type: ignore[dict-item]
    return _segmentation("DPT", tiny and small, 8, 480)


def _detection(name: str, tiny: Any, shape: tuple[int, int, int], **settings: Any) -> Job:
    batch, *sizes = (2, 96, 128) if tiny else shape
    labels = [
        {"class_labels": torch.randint(CLASSES, (count,)), "boxes": objects(count, *sizes)[0]}
        for count in range(2, 2 + batch)
    ]
    model = _model(name, "ForObjectDetection", tiny, num_labels=CLASSES, **settings)
    return Job(model, {"pixel_values": torch.randn(batch, 3, *sizes), "labels": labels})


def deformable_detr(tiny: bool) -> Job:
    settings = {"backbone_config": _resnet(tiny, 2), "auxiliary_loss": True}
    return _detection("DeformableDetr", tiny and TINY_DETECTOR, (4, 800, 1333), **settings)


def _tiny_hybrid(backbone: Any) -> dict[str, Any]:
    channels = {"encoder_in_channels": [16, 24, 32], "decoder_in_channels": [32] * 3}
    sizes = {"encoder_hidden_dim": 32, "num_denoising": 6, "freeze_backbone_batch_norms": False}
    return TINY_DETECTOR | channels | sizes | {"backbone_config": backbone}


def rt_detr(name: str, tiny: bool) -> Job:
    return _detection(name, tiny and _tiny_hybrid(_resnet(True, 2, "RTDetrResNet")), (16, 640, 640))


def d_fine(tiny: bool) -> Job:
    stages = {
        "stem_channels": [3, 8, 8], "stage_in_channels": [8, 8, 16, 24],
        "stage_out_channels": [8, 16, 24, 32], "hidden_sizes": [8, 16, 24, 32],
        "stage_mid_channels": [8] * 4, "stage_num_blocks": [1] * 4, "stage_numb_of_layers": [1] * 4,
    }  # fmt: skip
    small = _tiny_hybrid(_config("HGNetV2", out_indices=[2, 3, 4], **stages))
    return _detection("DFine", tiny and small, (16, 640, 640), decoder_n_points=[3, 6, 3])


def mask2former(tiny: bool) -> Job:
    batch, size = (2, 64) if tiny else (4, 1024)
    small = dict.fromkeys(
        ("feature_size", "mask_feature_size", "hidden_dim", "dim_feedforward"), 32
    )
    small |= {"encoder_feedforward_dim": 32, "encoder_layers": 1, "decoder_layers": 3}
    small |= {"num_attention_heads": 2, "num_queries": 8, "train_num_points": 64}
    settings = {"num_labels": CLASSES} | ({"backbone_config": _resnet(True, 1)} if tiny else {})
    counts = range(2, 2 + batch)
    inputs = {
        "pixel_values": torch.randn(batch, 3, size, size),
        "mask_labels": [objects(count, size, size)[1].float() for count in counts],
        "class_labels": [torch.randint(CLASSES, (count,)) for count in counts],
    }
    return Job(
        _model("Mask2Former", "ForUniversalSegmentation", tiny and small, **settings), inputs
    )


def mask_rcnn(tiny: bool) -> Job:
    detection = importlib.import_module("torchvision.models.detection")
    batch, height, width = (2, 64, 96) if tiny else (4, 800, 1216)
    sizes = {"min_size": height, "max_size": width}
    model = detection.maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=CLASSES, **sizes)
    targets = []
    for count in range(2, 2 + batch):
        boxes, masks = objects(count, height, width)
        centres, extents = (part * torch.tensor([width, height]) for part in boxes.split(2, 1))
        corners = torch.cat([centres - extents / 2, centres + extents / 2], 1)
        classes = torch.randint(1, CLASSES, (count,))
        targets.append({"boxes": corners, "labels": classes, "masks": masks.byte()})
    inputs = {"images": list(torch.rand(batch, 3, height, width)), "targets": targets}
    return Job(model, inputs, lambda losses, labels: torch.stack(list(losses.values())).sum())
