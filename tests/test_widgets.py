import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from figures import drawn_samples
from numpy.testing import assert_allclose

from jumpkp_lib import InputError, Queries, find_athlete, find_people, read_queries, write_photo
from jumpkp_lib.masks.generate import generate_masks
from jumpkp_lib.masks.reviews import read_reviews
from jumpkp_lib.reports.runner import NOTEBOOKS
from jumpkp_lib.widgets.clips import Marker
from jumpkp_lib.widgets.labels import MaskReview, TruthProbe
from jumpkp_lib.widgets.probe import Probe, query_at


def test_a_click_finds_its_query_and_saved_points_add_up(frames, tmp_path):
    probe = Probe({"one": frames[20], "two": frames[100]}, find_people, find_athlete, saved=tmp_path / "q.csv")
    found = query_at(probe.athlete, probe.athlete.points(Queries.on("left_lower_leg", 0.6, -0.5)).xy[0])
    assert found.names.tolist() == ["left_lower_leg:0.6:-0.5"]
    for name in ("first", "<b>second", "first"):
        probe.name.value = name
        probe.guarded(lambda _: probe.save())(None)
    assert read_queries(tmp_path / "q.csv").names.tolist() == ["first", "<b>second"] and "not yet in" in probe.text
    probe.photo.value = "two"
    before = probe.athlete
    probe.person.value = 1
    assert np.abs(before.joints - probe.athlete.joints).max() > 100


def test_reviews_and_truth_sliders(tmp_path):
    samples = drawn_samples(tmp_path)
    review = MaskReview(generate_masks(samples, None), tmp_path / "reviews.json")
    review.decide(False)
    review.decide(True)
    assert list(read_reviews(tmp_path / "reviews.json").values()) == [False, True] and "by your review" in review.text
    truth = TruthProbe(samples[0])
    for part in truth.part.options:
        before, truth.part.value = truth.image.value, part
        assert truth.image.value != before and truth.text.endswith("made")


def test_marks_are_in_the_frames_own_pixels(frames):
    marker = Marker(frames[20])
    marker.tool.value = "bar"
    for shown in ((0, 0), (639, 180)):
        marker.click(np.array(shown, float))
    assert_allclose(marker.bar, [0, 0, 883, 249], atol=1)
    with pytest.raises(InputError, match="bar takes four numbers"):
        Marker(frames[20], bar=[100, 400])


@pytest.fixture
def lab(tmp_path):
    shutil.copy(NOTEBOOKS / "00_probe.ipynb", tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex(8)
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--IdentityProvider.token={token}",
        "--expose-app-in-browser",
    ]
    options += [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | {
        "JUPYTER_CONFIG_DIR": str(tmp_path / ".config"),
        "JUPYTER_DATA_DIR": str(tmp_path / ".data"),
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment) as server:
        for _ in range(120):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/lab/tree/00_probe.ipynb?token={token}"
        server.terminate()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_probe_in_a_browser(lab, frames, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 3200})
        page.goto(lab)
        expect(page.get_by_text(re.compile(r"\| Idle"))).to_be_visible()
        page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
        caption = page.locator(".widget-html-content", has_text="keypoint vector")
        expect(caption).to_contain_text("left_thigh:0.5:-1")
        expect(page.get_by_text("data hash", exact=True)).to_be_attached()
        expect.set_options(timeout=30_000)

        picture = page.locator("img.widget-image")
        before = picture.screenshot()
        page.locator(".noUi-handle").first.press("ArrowRight")
        expect(caption).to_contain_text("left_thigh:0.51:-1")
        assert picture.screenshot() != before

        picture.click(position={"x": 280, "y": 260})
        expect(caption).to_contain_text("torso:")
        page.get_by_placeholder("a name for this point").fill("belly")
        page.get_by_role("button", name="Save point").click()
        expect(page.get_by_text("Saved belly")).to_be_visible()

        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Upload a photo").click()
        chooser.value.set_files(write_photo(tmp_path / "trees.jpg", frames[20][:300, 420:]))
        expect(page.get_by_text("There is nobody in this picture.")).to_be_visible()
        browser.close()
    assert read_queries(tmp_path / "my_points.csv").part_names.tolist() == ["torso"]
