"""Clips are shown and timed as FFmpeg's own tools show and time them."""

import json
import shutil
import subprocess
import sys
import warnings
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

import jumpkp_lib as jk
from jumpkp_lib.cli import main
from jumpkp_lib.io import streams, video
from jumpkp_lib.io.video import DamagedClip, kind_of

SOUND = "-f lavfi -i sine=d=1.3"
DROPS = r"-vf select=not(between(n\,10\,15)) -fps_mode passthrough"
FORMS = {
    "a.mp4": f"{SOUND} -movflags faststart",
    "bt709.mp4": "-vf scale=out_color_matrix=bt709:out_range=pc -colorspace bt709 -movflags frag_keyframe -g 5",
    "a.mkv": SOUND,
    "live.webm": "-live 1 -deadline realtime",
    "a.ts": f"{SOUND} -c:v libx264",
    "a.m2ts": "",
    "drops.avi": f"{DROPS} -c:v mjpeg",
    "drops_h264.avi": f"{DROPS} -c:v libx264",
    "drops.gif": DROPS,
    "a.apng": "",
    "a.3gp": "-movflags faststart",
    "a.flv": SOUND,
    "a.wmv": "",
}


def run(tool, *arguments):
    if not (program := shutil.which(tool, path=Path(sys.executable).parent) or shutil.which(tool)):
        pytest.skip(f"{tool}, the reference for these tests, is not installed")
    return subprocess.run([program, "-v", "error", *map(str, arguments)], capture_output=True, check=True).stdout


def made(path, options="", rate=30):
    run("ffmpeg", "-f", "lavfi", "-i", f"testsrc2=s=128x96:r={rate}:d=1", *options.split(), path)
    return path


def shown(path):
    """The first frame as ffmpeg shows it."""
    run("ffmpeg", "-y", "-i", path, "-frames:v", 1, "-pix_fmt", "rgb24", still := path.with_name("shown.png"))
    return jk.read_photo(still).astype(int)


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    return {name: made(folder / name, options) for name, options in FORMS.items()}


@pytest.mark.parametrize("name", FORMS)
def test_pictures_and_times_are_ffmpegs(forms, name):
    entries = ("-select_streams", "v", "-show_entries", "frame=best_effort_timestamp_time", "-of", "json")
    listed = json.loads(run("ffprobe", *entries, forms[name]))["frames"]
    # ffprobe leaves out the time of an AVI's last delayed frames.
    times = np.array([time for frame in listed if (time := frame.get("best_effort_timestamp_time"))], float)
    with warnings.catch_warnings(action="error", category=DamagedClip):
        frames = list(jk.Clip(forms[name]))
    assert kind_of(forms[name]) == ("clip", "") and len(frames) == len(listed)
    assert_allclose([frame.time for frame in frames][: len(times)], times - times[0], atol=1e-3)
    assert np.abs(frames[0].picture - shown(forms[name])).mean() < 2


@pytest.mark.parametrize("name", FORMS)
def test_a_clip_cut_anywhere_says_so(forms, tmp_path, name):
    content, whole = forms[name].read_bytes(), len(list(jk.Clip(forms[name])))
    for share in (0.5, 0.61, 0.72, 0.83):
        (path := tmp_path / name).write_bytes(content[: int(share * len(content)) | 1])
        with pytest.warns(DamagedClip):
            assert 0 < len(list(jk.Clip(path))) <= whole


@pytest.mark.parametrize(
    ("turn", "flip"), [*product((0, 90, 180, 270), ("", "-display_hflip", "-display_vflip")), (30, "")]
)
def test_the_whole_display_matrix_is_applied(forms, tmp_path, turn, flip):
    run(
        "ffmpeg",
        "-display_rotation",
        turn,
        *flip.split(),
        "-i",
        forms["a.mp4"],
        "-c",
        "copy",
        path := tmp_path / "b.mp4",
    )
    # Pixels that a slanted turn interpolates differ at the edges of the test card's colours.
    assert np.abs(jk.Clip(path).picture() - shown(path)).mean() < (8 if turn == 30 else 2)


def test_joined_recordings_run_on_at_the_first_ones_size(forms, tmp_path):
    later = made(tmp_path / "b.ts", "-s 64x48 -c:v libx264 -output_ts_offset 500")
    first = made(tmp_path / "a.ts", "-c:v libx264")
    (path := tmp_path / "c.ts").write_bytes(first.read_bytes() + later.read_bytes() + first.read_bytes())
    with warnings.catch_warnings(action="ignore", category=DamagedClip):
        frames = list(jk.Clip(path))
    assert_allclose([frame.time for frame in frames], np.arange(90) / 30, atol=1e-3)
    assert {frame.picture.shape for frame in frames} == {(96, 128, 3)}


@pytest.mark.parametrize(
    ("name", "plays", "tag", "factor"),
    [
        ("a.mp4", 30, "240.000000", 8),
        ("a.mkv", "30000/1001", "120", 4),
        ("a.mp4", 240, "240", 1),
        ("a.mp4", 24, "30", 1),
        ("a.mp4", 30, "2", 1 / 15),
        ("a.mp4", 30, "fast", 1),
    ],
)
def test_a_capture_rate_gives_the_slow_motion(tmp_path, name, plays, tag, factor):
    options = f"{DROPS} -metadata com.android.capture.fps={tag} -movflags use_metadata_tags"
    assert jk.Clip(made(tmp_path / name, options, plays)).slow_motion == pytest.approx(factor)


def test_a_stream_without_a_length_is_counted_before_it_is_decoded(forms, monkeypatch):
    clip = jk.Clip(forms["live.webm"])
    monkeypatch.setattr(video, "MAX_FRAMES", 30)
    clip.refuse_if_too_long()
    monkeypatch.setattr(video, "MAX_FRAMES", 29)
    with pytest.raises(jk.InputError, match="limit"):
        clip.refuse_if_too_long()
    assert clip.expected_frames == 0


def test_a_bare_stream_takes_the_given_rate_and_a_timed_file_keeps_its_own(forms, tmp_path):
    path = made(tmp_path / "a.mjpeg")
    assert kind_of(path)[0] == "clip" and list(jk.Clip(path, 100))[29].time == pytest.approx(0.29)
    assert list(jk.Clip(forms["a.mp4"], 100))[15].time == pytest.approx(0.5)


def greys(count):
    return [Image.new("RGB", (16, 12), (20 * index,) * 3) for index in range(count)]


def levels(clip):
    return [round(frame.picture.mean() / 20) for frame in clip]


@pytest.mark.parametrize("suffix", ["webp", "png", "gif", "avif"])
def test_an_animation_is_a_clip_with_its_own_times(tmp_path, suffix):
    first, *rest = greys(4)
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=[40, 100, 20, 40])
    assert kind_of(path)[0] == "clip" and levels(jk.Clip(path)) == [0, 1, 2, 3]
    assert_allclose([frame.time for frame in jk.Clip(path)], [0, 0.04, 0.14, 0.16])
    with pytest.raises(jk.InputError, match="4 frames"):
        jk.read_photo(path)


def test_a_tiffs_pages_need_a_rate_and_previews_are_no_frames(tmp_path):
    first, *rest = greys(3)
    first.save(path := tmp_path / "a.tif", save_all=True, append_images=rest)
    with pytest.raises(jk.InputError, match="no frame rate"):
        jk.Clip(path)
    assert levels(jk.Clip(path, 50)) == [0, 1, 2] and list(jk.Clip(path, 50))[2].time == pytest.approx(0.04)
    first.save(path, save_all=True, append_images=rest, description="ImageJ=1.54\nfinterval=0.002\n")
    assert jk.Clip(path).rate == 500
    for name in ("b.tif", "b.mpo"):
        first.save(tmp_path / name, save_all=True, append_images=[first.resize((4, 3))])
        assert kind_of(tmp_path / name)[0] == "photo" and jk.read_photo(tmp_path / name).shape == (12, 16, 3)
    first.save(path := tmp_path / "raw.dng", "TIFF", tiffinfo={254: 1})
    assert "raw file" in kind_of(path)[1]


@given(st.sampled_from(["{}.png", "cam2_{:04d}.png", "Frame {} of 99.png"]), st.integers(0, 120), st.integers(1, 9))
def test_numbered_frames_in_natural_order_with_a_dropped_one(tmp_path_factory, name, start, step):
    folder, places = tmp_path_factory.mktemp("frames"), [0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11]
    for place in places:
        greys(12)[place].save(folder / name.format(start + step * place))
    (folder / "notes.txt").write_text("windy")
    clip = jk.Clip(folder, rate=50)
    assert levels(clip) == places and clip.files[-1].name == name.format(start + step * 11)
    assert_allclose([frame.time for frame in clip], np.array(places) / 50)


@pytest.mark.parametrize(
    ("other", "rate", "message"),
    [
        ("a_3.png", None, "give their rate"),
        ("a_3.png", 0, "above 0"),
        ("a_3.png", 30, "same size"),
        ("b_1.png", 30, "one series"),
        ("a_2_overlay.png", 30, "same number"),
    ],
)
def test_a_folder_that_is_no_clip_is_refused(tmp_path, other, rate, message):
    for name in ("a_1.png", "a_2.png"):
        greys(1)[0].save(tmp_path / name)
    Image.new("RGB", (8, 8)).save(tmp_path / other)
    with pytest.raises(jk.InputError, match=message):
        levels(jk.Clip(tmp_path, rate))


def test_files_are_known_by_content_and_the_rest_named(forms, tmp_path):
    shutil.copy(forms["a.mp4"], tmp_path / "clip.jpg")
    shutil.copy(forms["a.ts"], tmp_path / "clip")
    greys(1)[0].save(tmp_path / "photo.mp4", "JPEG")
    greys(1)[0].save(tmp_path / "still.gif")
    (tmp_path / "empty.mov").touch()
    (tmp_path / "broken.jpg").write_bytes((tmp_path / "photo.mp4").read_bytes()[:100])
    (tmp_path / "notes.txt").write_text("a line of notes\n" * 999)
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n")
    (tmp_path / "list.txt").write_text("ffconcat version 1.0\nfile a.ts\n")
    shutil.copy(forms["a.ts"], tmp_path)
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        for index in range(20):
            archive.write(tmp_path / "photo.mp4", f"{index}.jpg")
    song = "-map 0 -map 1 -c:v mjpeg -disposition:v attached_pic"
    run("ffmpeg", *SOUND.split(), "-i", tmp_path / "still.gif", *song.split(), tmp_path / "song.m4a")
    kinds = {path.name: kind_of(path) for path in tmp_path.iterdir()}
    assert {name: kind for name, (kind, _) in kinds.items()} == {
        **dict.fromkeys(["clip.jpg", "clip", "a.ts"], "clip"),
        **dict.fromkeys(["photo.mp4", "still.gif"], "photo"),
        **dict.fromkeys(["empty.mov", "broken.jpg"], "damaged"),
        **dict.fromkeys(["notes.txt", "list.m3u8", "list.txt", "photos.zip", "song.m4a"], "other"),
    }
    assert all(name in reason for name, (kind, reason) in kinds.items() if kind in ("damaged", "other"))
    for name in ("list.m3u8", "list.txt", "notes.txt"):
        with pytest.raises(jk.InputError, match="not a readable video"):
            jk.Clip(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options", "seeks"),
    [
        ("a.mp4", f"{DROPS} -x264-params keyint=6:open-gop=1", True),
        ("a.mkv", f"{SOUND} -c:v libx265 -x265-params keyint=6:log-level=none", True),
        ("a.webm", "-g 6 -deadline realtime", True),
        ("a.mov", "-g 6 -flags +ildct -vf setfield=tff", False),
        ("a.ts", "-g 6", False),
    ],
)
def test_going_back_gives_the_same_frames(tmp_path, monkeypatch, name, options, seeks):
    clip, sought, viewed = jk.Clip(made(tmp_path / name, options)), [], streams._deinterlaced
    frames = [(frame.index, frame.time, frame.picture.tobytes()) for frame in clip]
    monkeypatch.setattr(streams, "_deinterlaced", lambda *given: (sought.append(0) or f for f in viewed(*given)))
    for start in range(0, len(frames) + 3, 2):
        sought.clear()
        assert [(frame.index, frame.time, frame.picture.tobytes()) for frame in clip.frames(start)] == frames[start:]
    assert (len(sought) < 14) == seeks


def test_predict_reads_a_mixed_folder_and_numbered_frames(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    first, *rest = greys(3)
    first.save(folder / "a.webp", save_all=True, append_images=rest, duration=50)
    content = made(folder / "half.mkv", rate=6).read_bytes()
    (folder / "half.mkv").write_bytes(content[: len(content) * 3 // 4])
    (folder / "notes.txt").write_text("windy")
    options = ["--out", str(tmp_path / "out"), "--no-overlay"]
    assert main(["predict", str(folder), *options]) == 1
    said = "".join(capsys.readouterr())
    assert "notes.txt" in said and "half.mkv is cut short" in said
    for number, picture in zip((9, 10, 11), greys(3), strict=True):
        jk.write_photo(tmp_path / "run" / f"{number}.png", np.asarray(picture))
    assert main(["predict", str(tmp_path / "run"), "--frames", "50", *options]) == 0
    times = pd.read_csv(tmp_path / "out/points.csv").groupby("source")["time"].unique()
    assert_allclose([times["a.webp"], times["run"]], [[0, 0.05, 0.1], [0, 0.02, 0.04]])
