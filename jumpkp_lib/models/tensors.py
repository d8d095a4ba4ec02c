"""What all the torch models share."""

import os

import torch

from ..errors import InputError, index_of

DEVICES = ("auto", "cpu", "cuda", "mps")


def best_device() -> torch.device:
    """The device that ``JUMPKP_DEVICE`` names: "cpu", "cuda" or "mps". By default, a GPU where there is one."""
    found = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    wanted = DEVICES[index_of(os.environ.get("JUMPKP_DEVICE") or "auto", DEVICES, "device")]
    if wanted not in ("auto", "cpu", found.type):
        raise InputError(f"the device {wanted!r} was asked for, but torch finds none on this machine")
    return torch.device("cpu") if wanted == "cpu" else found


def normalise(pictures: torch.Tensor) -> torch.Tensor:
    """RGB bytes (batch, height, width, 3) as ImageNet-normalised floats (batch, 3, height, width)."""
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=pictures.device)
    return ((pictures / 255 - mean) / deviation).permute(0, 3, 1, 2)
