import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from figures import drawn_samples
from numpy.testing import assert_allclose

from jumpkp_lib.cli import main
from jumpkp_lib.data.jump_broadcast import write_jump_broadcast
from jumpkp_lib.masks.reviews import read_reviews
from jumpkp_lib.models.loading import load_model
from jumpkp_lib.models.stored import read_model
from jumpkp_lib.models.tokenpose.network import TokenPose
from jumpkp_lib.queries import Queries
from jumpkp_lib.studies.ablation import PAPER, findings, run_ablation
from jumpkp_lib.track import Track
from jumpkp_lib.training.default import SHIPPED_SCHEDULE, train_head
from jumpkp_lib.training.loop import Schedule, Trainer, fit
from jumpkp_lib.training.tokenpose import HeatmapTask, photo_examples, train_tokenpose

STORED = Path(__file__).parent / "stored"
TINY = {"backbone": "patches", "width": 32, "depth": 1}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return drawn_samples(tmp_path_factory.mktemp("samples"))


def test_an_interrupted_run_resumes_to_the_same_weights(samples):
    examples = photo_examples(samples, "angle")

    class Draw:
        key, count, limit = "examples", 0, 0

        def __call__(self, rng):
            self.count += 1
            if self.count > self.limit:
                raise KeyboardInterrupt
            return examples(rng)

    def run(key, limit=99):
        draw = Draw()
        draw.limit = limit
        torch.manual_seed(0)
        task = HeatmapTask(TokenPose(depth=1))
        return fit(task, draw, Schedule(4, batch=2), key, save_every=2), task.state_dict(), draw.count

    with pytest.raises(KeyboardInterrupt):
        run("stopped", limit=6)
    (history, weights, count), (straight_history, straight, _) = run("stopped"), run("straight")
    assert count == 4 and history.equals(straight_history)
    assert all(torch.equal(weights[name], straight[name]) for name in straight)


def test_train_refuses_to_replace_a_model_or_to_ignore_a_backbone(tmp_path, capsys):
    (kept := tmp_path / "mine.safetensors").write_bytes(b"hours of work")
    assert main(["train", str(tmp_path), "--out", str(kept)]) == 1
    assert "would be overwritten" in capsys.readouterr().err and kept.read_bytes() == b"hours of work"
    assert main(["train", str(tmp_path), "--backbone", "patches", "--out", str(tmp_path / "new.safetensors")]) == 1
    assert "its own trunk" in capsys.readouterr().err


def test_two_processes_match_one_on_the_joined_batch(samples, tmp_path, monkeypatch):
    monkeypatch.setenv("JUMPKP_PRECISION", "fp32")
    data = write_jump_broadcast(samples, tmp_path / "data")
    words = ["train", str(data), "--model", "V-A 2 1", "--backbone", "patches", "--steps", "3", "--batch", "2", "--out"]
    assert main([*words, str(tmp_path / "one.safetensors")]) == 0
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29617",
    ]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "CUDA_VISIBLE_DEVICES": "",
    }
    subprocess.run(
        [*torchrun, "-m", "jumpkp_lib", *words, tmp_path / "two.safetensors"], check=True, env=environment, timeout=300
    )
    one, two = (read_model(tmp_path / f"{name}.safetensors")[1] for name in ("one", "two"))
    assert np.abs(one["head.3.weight"]).mean() > 1e-4
    assert max(np.abs(one[name] - two[name]).mean() for name in one) < 1e-6


@pytest.mark.parametrize("backbone", ["patches", "trunk"])
def test_tokenpose_learns_and_fine_tunes_from_its_own_file(samples, tmp_path, backbone):
    config, first = TINY | {"backbone": backbone}, tmp_path / "first.safetensors"
    history = train_tokenpose(samples, first, Schedule(40, batch=2), config, views=2)
    assert history["heatmaps"].tail(10).mean() < history["heatmaps"].head(3).mean()
    train_tokenpose(
        samples, tmp_path / "second.safetensors", Schedule(1, 2, rate=0), config | {"encoding": "extension"}, first, 2
    )
    assert_allclose(
        read_model(tmp_path / "second.safetensors")[1]["patches.weight"],
        read_model(first)[1]["patches.weight"],
        atol=1e-7,
    )
    assert (
        np.isfinite(load_model(first).encode(samples[0].picture(), samples[0].box).points(Queries.grid()).xy).mean()
        > 0.9
    )


def test_the_default_head_learns_and_becomes_a_model(samples, tmp_path):
    def last_losses(rate):
        schedule = replace(SHIPPED_SCHEDULE, steps=40, batch=4, rate=rate)
        history = train_head(samples, tmp_path / "head.safetensors", schedule, 3, [samples[0].mask.path])
        return history["outlines"].dropna().tail(10).mean()

    # Batches differ widely, so the loss is compared with that of a head which stands still, on the same batches.
    still, learnt = last_losses(0), last_losses(SHIPPED_SCHEDULE.rate)
    assert learnt < 0.8 * still
    assert load_model(tmp_path / "head.safetensors").header["training"]["photos"] == 2


def test_the_ablation_trains_every_row_and_its_findings_read_the_papers_table(samples):
    table = run_ablation(samples, samples[:1], steps=1)
    assert table.index.unique("model").tolist() == PAPER.index.tolist() and len(table.loc["V-A 2 1"]) == 3
    table[list(PAPER)] = PAPER.loc[table.index.get_level_values("model")].to_numpy()
    assert findings(table)["holds"].all()
    table.loc[("V-A 2 1", 2), "head"] = 40
    assert findings(table)["holds"].tolist() == [False, True, True, True]


class Line(torch.nn.Linear):
    def forward(self, batch):
        return {"loss": (super().forward(batch["x"]) - 1).square().mean()}


def test_files_of_format_1_open(frames, monkeypatch):
    monkeypatch.setenv("JUMPKP_PRECISION", "fp32")  # One step gains less than bf16 resolves.
    assert read_reviews(STORED / "reviews_1.json") == {"a" * 32: True, "b" * 32: False}
    track = Track.load(STORED / "track_1.npz")
    assert track.times.tolist() == [0, 0.01] and track.points(Queries.on("torso", 1, 0)).xy[1, 0].tolist() == [10, 20]
    model = load_model(STORED / "model_1.safetensors")
    assert model.encode(frames[20], np.array([247.0, 2, 122, 228])).points(Queries.grid()).xy.shape == (2250, 2)
    trainer = Trainer(Line(2, 1), Schedule(4))
    trainer.resume(STORED / "checkpoint_1.pt")
    trainer.step({"x": torch.ones(1, 2)})
    assert len(trainer.history) == 3 and trainer.history[2]["loss"] < trainer.history[1]["loss"]
