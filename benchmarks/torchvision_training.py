"""The torchvision side of training.py. It prints photos a second for each setting.

It is spared augmentation, which only favours it.
"""

import itertools
import pickle
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

WARM_UP = 2
TO_STRIDE_16 = 8  # Blocks of the backbone, to freeze as much as edge320 does.
# Elsewhere it is emulated, and far slower.
HAS_BFLOAT16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()


def photos_a_second(
    class_count: int, batches: list[Any], frozen: bool, compiled: bool, bfloat16: bool
) -> float:
    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=class_count + 1)
    model = model.to(memory_format=torch.channels_last).train()
    if frozen:
        model.backbone.features[0][:TO_STRIDE_16].requires_grad_(False)
        model.backbone.features.eval()  # Its statistics are frozen too.
    if compiled:
        model.backbone.compile()
        model.head.compile()
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 1e-4, 0.9, fused=True)
    for step, (images, objects) in enumerate([*batches[:WARM_UP], *batches]):
        if step == WARM_UP:
            start = time.perf_counter()
        targets = [
            {
                "boxes": torch.tensor(320 * boxes[labels >= 0]),
                "labels": torch.tensor(labels[labels >= 0] + 1).long(),
            }
            for boxes, labels in zip(objects["boxes"], objects["labels"], strict=True)
        ]
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            losses = model(list(torch.from_numpy(images).permute(0, 3, 1, 2) / 255), targets)
        optimizer.zero_grad()
        (losses["classification"] + losses["bbox_regression"]).backward()
        optimizer.step()
    return sum(len(images) for images, _ in batches) / (time.perf_counter() - start)


if __name__ == "__main__":
    class_count, batches = pickle.loads(Path(sys.argv[1]).read_bytes())
    for flags in itertools.product((False, True), (False, True), {False, HAS_BFLOAT16}):
        words = itertools.compress(("frozen as edge320 is", "compiled", "bfloat16"), flags)
        print(photos_a_second(class_count, batches, *flags), ", ".join(["torchvision", *words]), flush=True)
