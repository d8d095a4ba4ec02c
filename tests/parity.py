"""The synthetic weights and picture from which the authors' reference outputs were made."""

import json
import zlib

import numpy as np
import torch

from jumpkp_lib.models.tokenpose.network import sine_table


def noise(name, shape):
    return 2 * np.random.default_rng(zlib.crc32(name.encode())).random(shape) - 1


def _value(key, shape):
    u = noise(key, shape)
    if key.endswith("running_var"):
        return 1 + 0.3 * u
    if key.endswith(("running_mean", "bias")):
        return (0.003 if "token_embedding" in key else 0.1) * u
    if len(shape) == 1:
        small = key.endswith("bn3.weight") or "fuse_layers" in key or ("branches" in key and key.endswith("bn2.weight"))
        return (0.3 if small else 1) * (1 + 0.2 * u)
    gains = {"cnn.stem.conv1.weight": 8, "token_embedding": 2, "patch_embed": 2, "qkv": 3, "attn.proj": 0.2, "fc2": 0.5}
    return next((gain for part, gain in gains.items() if part in key), 1) * np.sqrt(3 / np.prod(shape[1:])) * u


def weights(shared, variant):
    state = {}
    for entry in json.loads((shared / "parity" / f"{variant}.keys.json").read_text()):
        key = entry["key"]
        if key.endswith(("pos_encoding", "num_batches_tracked")):
            state[key] = sine_table(192) if key.endswith("encoding") else torch.tensor(0.0)
        else:
            state[key] = torch.tensor(_value(key, entry["shape"]), dtype=torch.float32)
    return state


def picture():
    coarse = noise("image.coarse", (3, 8, 6)).repeat(32, 1).repeat(32, 2)
    return torch.tensor(1.5 * coarse + 0.5 * noise("image.fine", (3, 256, 192)), dtype=torch.float32)[None]
