"""Part masks the paper's way: the model zoo's ``densepose_rcnn_R_50_FPN_s1x``, given the athlete's box.

detectron2 supplies the backbone. The layers after it are named as in the weight file; the surface
coordinates (U and V), which masks do not need, are left out.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.coco import DENSEPOSE_LABELS
from ..data.sample import Sample
from ..io.files import PathLike, file_hash
from ..models.rcnn import build_rcnn, load_zoo_weights, rcnn_input

#: Our mask label for the background and each of DensePose's 24 fine labels.
FINE_LABELS = DENSEPOSE_LABELS[[0, 1, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9, 8, 9, 10, 11, 10, 11, 12, 13, 12, 13, 14, 14]]


def _double(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2, mode="bilinear")


class DensePoseNetwork(nn.Module):
    """A BGR picture and one box (x1, y1, x2, y2) in; foreground and fine-label logits, 112 x 112, out."""

    def __init__(self) -> None:
        super().__init__()
        rcnn = build_rcnn()
        self.backbone, self.mean = rcnn.backbone, rcnn.pixel_mean
        levels = {
            f"p{level}": nn.ModuleDict(
                {str(2 * i): nn.Conv2d(256, 256, 3, padding=1) for i in range(max(1, level - 2))}
            )
            for level in range(2, 6)
        }
        self.roi_heads: nn.ModuleDict = nn.ModuleDict(
            {
                "decoder": nn.ModuleDict({**levels, "predictor": nn.Conv2d(256, 256, 1)}),
                "densepose_head": nn.ModuleDict(
                    {f"body_conv_fcn{i + 1}": nn.Conv2d(512 if i else 256, 512, 3, padding=1) for i in range(8)}
                ),
                "densepose_predictor": nn.ModuleDict(
                    {
                        name: nn.ConvTranspose2d(512, labels, 4, stride=2, padding=1)
                        for name, labels in (("ann_index_lowres", 2), ("index_uv_lowres", len(FINE_LABELS)))
                    }
                ),
            }
        )

    def forward(self, picture: Tensor, box: Tensor) -> list[Tensor]:
        from detectron2.layers import ROIAlign

        height, width = picture.shape[1:]
        pyramid = self.backbone(
            functional.pad(picture - self.mean.to(picture), (0, -width % 32, 0, -height % 32))[None]
        )
        decoder, head, predictor = (dict(module.named_children()) for module in self.roi_heads.values())
        merge, levels = decoder.pop("predictor"), []
        for name, convolutions in decoder.items():
            x = pyramid[name]
            for convolution in convolutions.children():
                x = convolution(x).relu()
                x = x if name == "p2" else _double(x)
            levels.append(x)
        x = ROIAlign(28, 1 / 4, 2, aligned=False)(merge(sum(levels)), functional.pad(box, (1, 0))[None])
        for convolution in head.values():
            x = convolution(x).relu()
        return [_double(layer(x)) for layer in predictor.values()]


class DensePose:
    """A `Segmenter`. ``short_side`` is the size to which photos are scaled."""

    def __init__(self, weights: PathLike, short_side: int = 800) -> None:
        self.weights, self.short_side = weights, short_side
        #: The weights count by their hash, so that the file is read only once.
        self.key = f"{file_hash(weights)} {short_side}"

    @cached_property
    def network(self) -> DensePoseNetwork:
        """The network with the file's weights."""
        return load_zoo_weights(DensePoseNetwork(), self.weights)

    @torch.inference_mode()
    def __call__(self, sample: Sample) -> np.ndarray:
        """The part mask, as large as the photo."""
        picture = sample.picture()
        size = np.array(picture.shape[1::-1])
        low = np.clip(sample.box[:2], 0, size - 1).astype(int)
        high = np.clip(sample.box[:2] + sample.box[2:], low + 1, size).astype(int)
        network = self.network
        inputs = rcnn_input(picture, self.short_side).to(next(network.parameters()))
        box = torch.tensor(np.array([low, high]) * inputs.shape[:0:-1] / size).flatten().to(inputs)
        shape = (high - low)[::-1].tolist()
        foreground, fine = (
            functional.interpolate(x, shape, mode="bilinear")[0].argmax(0) for x in network(inputs, box)
        )
        mask = np.zeros(picture.shape[:2], np.uint8)
        mask[low[1] : high[1], low[0] : high[0]] = FINE_LABELS[(fine * foreground).cpu().numpy()]
        return mask
