"""What all the torch models share."""

import torch


def best_device() -> torch.device:
    """CUDA or MPS where there is one, else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def normalise(pictures: torch.Tensor) -> torch.Tensor:
    """RGB bytes (batch, height, width, 3) as ImageNet-normalised floats (batch, 3, height, width)."""
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=pictures.device)
    return ((pictures / 255 - mean) / deviation).permute(0, 3, 1, 2)
