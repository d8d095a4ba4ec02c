"""One training loop for every model: EMA, mixed precision, DistributedDataParallel and exact resumption."""

import copy
import math
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, distributed, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset
from tqdm.auto import tqdm

from ..errors import InputError
from ..io.files import atomic, cache_folder, content_key
from ..models.tensors import best_device

FORMAT = 1
Batch = dict[str, Tensor]
#: Draws one training example from a generator.
Draw = Callable[[np.random.Generator], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Schedule:
    """``batch`` counts the examples of all processes together. ``anneal`` adds a warm-up and a cosine decay."""

    steps: int
    batch: int = 32
    rate: float = 1e-3
    weight_decay: float = 0.0
    ema: float = 0.99
    anneal: bool = True
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """The learning rate of a step."""
        if not self.anneal:
            return self.rate
        return self.rate * min(1, (step + 1) / (0.03 * self.steps)) * (1 + math.cos(math.pi * step / self.steps)) / 2


def collate(examples: list[dict[str, np.ndarray]]) -> Batch:
    """Examples as one batch."""
    return {name: torch.from_numpy(np.stack([example[name] for example in examples])) for name in examples[0]}


class _Batches(Dataset[Batch]):
    """A batch depends on the seed and the step alone, so neither a restart nor more processes change it."""

    def __init__(self, draw: Draw, seed: int, rows: range) -> None:
        self.draw, self.seed, self.rows = draw, seed, rows

    def __getitem__(self, step: int) -> Batch:
        return collate([self.draw(np.random.default_rng([self.seed, step, row])) for row in self.rows])


def process() -> tuple[int, int]:
    """This process's rank and the number of processes, as ``torchrun`` sets them."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def read_checkpoint(path: Path) -> dict:
    """A training checkpoint, which holds only tensors and plain values."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        raise InputError(f"{path} is cut short or not a training checkpoint; delete it to start again") from None
    if state["format"] > FORMAT:
        raise InputError(f"{path} has format {state['format']}, which needs a newer jumpkp")
    return state


def fit(task: nn.Module, draw: Draw, schedule: Schedule, data_key: str, save_every: int = 200) -> pd.DataFrame:
    """Train ``task``, whose forward turns a batch into named losses, and leave its EMA weights in it.

    The checkpoint is kept in the cache under a hash of the data, schedule and starting weights: the same call
    continues an interrupted run. Returns the losses of every step.
    """
    rank, processes = process()
    if schedule.batch % processes:
        raise InputError(f"a batch of {schedule.batch} cannot be shared by {processes} processes")
    starting = (tensor.cpu().numpy() for tensor in task.state_dict().values())
    path = cache_folder() / "checkpoints" / f"{content_key(data_key, schedule, processes, *starting)}.pt"
    device = best_device()
    cuda = device.type == "cuda"
    if cuda:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if processes > 1 and not distributed.is_initialized():
        distributed.init_process_group("nccl" if cuda else "gloo")
    if processes > 1 and cuda:
        task = nn.SyncBatchNorm.convert_sync_batchnorm(task)
    task.to(device).train()
    average = copy.deepcopy(task.state_dict())
    optimiser = torch.optim.AdamW(task.parameters(), weight_decay=schedule.weight_decay, fused=True)
    scaler = torch.amp.GradScaler(device.type, enabled=cuda)
    parts = {"task": task, "optimiser": optimiser, "scaler": scaler}
    history: list[dict[str, float]] = []
    if path.exists():
        state = read_checkpoint(path)
        for name, part in parts.items():
            part.load_state_dict(state[name])  # type: ignore[attr-defined]
        average, history = {name: value.to(device) for name, value in state["average"].items()}, state["history"]
    runner = nn.parallel.DistributedDataParallel(task) if processes > 1 else task
    batches = _Batches(draw, schedule.seed, range(rank, schedule.batch, processes))
    steps = range(len(history), schedule.steps)
    loader = DataLoader(batches, None, sampler=steps, num_workers=min(8, os.cpu_count() or 1) * cuda, pin_memory=cuda)
    live = {name: value for name, value in task.state_dict().items() if value.is_floating_point()}
    bar = tqdm(loader, "training", total=schedule.steps, initial=len(history), disable=rank > 0 or None, leave=False)
    for step, batch in zip(steps, bar, strict=False):
        torch.manual_seed(hash((schedule.seed, step, rank)))
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        with torch.autocast(device.type, enabled=cuda):
            losses = runner({name: value.to(device, non_blocking=True) for name, value in batch.items()})
        optimiser.zero_grad()
        scaler.scale(sum(losses.values())).backward()
        scaler.step(optimiser)
        scaler.update()
        decay = min(schedule.ema, (step + 1) / (step + 10))
        get_ema_multi_avg_fn(decay)([average[name] for name in live], list(live.values()), None)
        history.append({name: loss.item() for name, loss in losses.items()})
        if rank == 0 and (len(history) % save_every == 0 or len(history) == schedule.steps):
            state = {name: part.state_dict() for name, part in parts.items()}  # type: ignore[attr-defined]
            with atomic(path) as scratch:
                torch.save({"format": FORMAT, "average": average, "history": history, **state}, scratch)
    task.load_state_dict(average)
    task.cpu().eval()
    return pd.DataFrame(history).rename_axis("step")
