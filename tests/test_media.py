import hashlib
import struct
import subprocess
import sys
import threading
from fractions import Fraction
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from jumpkp_lib.errors import InputError
from jumpkp_lib.io import assets, photos, video
from jumpkp_lib.io.photos import photo_size, read_photo, write_photo
from jumpkp_lib.io.video import Clip, DamagedClip, write_video

#: Six flat patches, so that any turn or mirroring shows.
CARD = (
    np.array([[[200, 40, 40], [40, 200, 40], [40, 40, 200]], [[220] * 3, [120] * 3, [20] * 3]], np.uint8)
    .repeat(32, 0)
    .repeat(32, 1)
)


def same(picture, expected):
    return (
        picture.shape == expected.shape
        and picture.dtype == np.uint8
        and np.abs(picture - expected.astype(int)).mean() < 5
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations(tmp_path, orientation):
    undo = [
        CARD,
        CARD[:, ::-1],
        CARD[::-1, ::-1],
        CARD[::-1],
        CARD.swapaxes(0, 1),
        np.rot90(CARD),
        CARD[::-1, ::-1].swapaxes(0, 1),
        np.rot90(CARD, 3),
    ]
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(undo[orientation - 1]).save(path := tmp_path / "a.JPG", exif=exif, quality=95)
    assert same(read_photo(path), CARD) and photo_size(path) == (96, 64)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", "png"), ("P", "png"), ("CMYK", "jpg"), ("RGB", "webp"), ("RGB", "HEIC")],
)
def test_kinds_of_photo(tmp_path, mode, suffix):
    Image.fromarray(CARD).convert(mode, palette=Image.Palette.ADAPTIVE).save(
        path := tmp_path / f"a.{suffix}", quality=95
    )
    assert same(read_photo(path), CARD)


@pytest.mark.parametrize("suffix", ["heic", "tif"])
def test_an_iphones_turned_heic_and_a_turned_tiff(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(CARD)).save(path := tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert same(read_photo(path), CARD) and photo_size(path) == (96, 64)


def test_grey_sixteen_bit_and_transparent_photos(tmp_path):
    grey, path = CARD[..., :1].repeat(3, 2), tmp_path / "a.png"
    for stored, expected in (
        (grey[..., 0], grey),
        (grey[..., 0] * np.uint16(257), grey),
        (CARD[..., ::-1] * np.uint16(257), CARD),
    ):
        cv2.imwrite(str(path), stored)
        assert same(read_photo(path), expected)
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(path)
    assert (read_photo(path) == 255).all()


def test_names_in_other_scripts(tmp_path):
    assert same(read_photo(write_photo(tmp_path / "Zwölfer" / "跳 1" / "0_(01944).jpg", CARD)), CARD)


def test_broken_and_huge_photos_are_refused(tmp_path, monkeypatch):
    path = write_photo(tmp_path / "a.jpg", CARD)
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="limit"):
        read_photo(path)
    monkeypatch.undo()
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(InputError, match=r"a\.jpg: not a readable picture"):
        read_photo(path)


def encode(path, pictures, codec="libx264", pixels="yuv420p", rate=30, options=None, prepare=lambda stream: None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.height, stream.width, stream.pix_fmt = *pictures[0].shape[:2], pixels
        prepare(stream)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")))
        container.mux(stream.encode(None))
    return path


def numbered(count):
    return [np.full((64, 96, 3), 4 * index + 10, np.uint8) for index in range(count)]


def number(picture):
    return round((picture.mean() - 9.5) / 4)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_rotation_tag_is_obeyed_and_the_export_is_upright(tmp_path, quarters):
    path = encode(tmp_path / "a.MOV", [np.rot90(CARD, -quarters)] * 2)
    cos, sin = (round(f(quarters * np.pi / 2)) << 16 for f in (np.cos, np.sin))
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, cos, -sin, 0, sin, cos)
    path.write_bytes(content)
    assert same(Clip(path).picture(1), CARD)
    assert same(cv2.VideoCapture(str(path)).read()[1][..., ::-1], CARD)
    assert same(Clip(write_video(tmp_path / "b.mp4", ((f.time, f.picture) for f in Clip(path)))).picture(), CARD)


def test_ten_bit_hevc_and_odd_sizes(tmp_path):
    assert same(
        Clip(
            encode(tmp_path / "a.mp4", [CARD] * 8, "libx265", "yuv420p10le", options={"x265-params": "log-level=none"})
        ).picture(),
        CARD,
    )
    odd = Clip(encode(tmp_path / "a.webm", [CARD[:63, :95]] * 2, "libvpx-vp9", "yuv444p")).picture()
    assert same(odd, CARD[:63, :95]) and same(Clip(write_video(tmp_path / "b.mp4", [(0, odd)])).picture(), CARD)


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    path = encode(
        tmp_path / "a.mp4",
        [CARD[:, ::2]] * 2,
        prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(2)),
    )
    assert same(Clip(path).picture(), CARD)


def test_times_are_the_files_own(tmp_path):
    times = np.concatenate([np.arange(15) / 30, 0.5 + np.arange(15) / 24])
    clip = Clip(write_video(tmp_path / "a.mp4", zip(times, numbered(30), strict=True)))
    assert_allclose([frame.time for frame in clip], times, atol=1e-4)
    assert [number(picture) for _, picture in clip.pictures([22, 3])] == [3, 22]
    ntsc = Clip(encode(tmp_path / "b.mp4", numbered(31), rate=Fraction(30000, 1001)))
    again = Clip(write_video(tmp_path / "c.mp4", ((f.time, f.picture) for f in ntsc), ntsc.rate))
    assert list(again)[30].time == pytest.approx(1.001) and again.rate == Fraction(30000, 1001)


def test_interlaced_frames_lose_their_combs(tmp_path):
    pictures = np.zeros((6, 64, 192, 3), np.uint8)
    for field in range(12):
        pictures[field // 2, field % 2 :: 2, 14 * field : 14 * field + 12] = 255
    frames = list(Clip(encode(tmp_path / "a.ts", pictures, options={"x264-params": "tff=1", "crf": "5"})))
    assert len(frames) == 6 and frames[5].time == pytest.approx(5 / 30)
    assert np.abs(np.diff(frames[3].picture[8:-8].astype(int), axis=0)).mean() < 3


def test_a_header_that_overstates_the_frame_count(tmp_path):
    content = bytearray((path := encode(tmp_path / "a.avi", numbered(10), "mjpeg", "yuvj420p")).read_bytes())
    at = content.index(b"strh") + 40
    content[at : at + 4] = (10**6).to_bytes(4, "little")
    path.write_bytes(content)
    Clip(path).refuse_if_too_long()
    assert Clip(path).expected_frames == 10**6 and [number(frame.picture) for frame in Clip(path)] == list(range(10))


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.mp4", [(0, CARD)])
    data = path.read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", b"caf\xe9"))
    assert same(Clip(path).picture(), CARD)


def test_a_truncated_clip_gives_its_frames_and_says_so(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (30, 64, 96, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", ((i / 30, picture) for i, picture in enumerate(noise)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(DamagedClip):
        assert 8 < len(list(Clip(path))) < 20


def test_playlists_and_overlong_clips_are_refused(tmp_path, monkeypatch):
    real = encode(tmp_path / "real.mp4", numbered(10))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="not a readable video"):
        Clip(tmp_path / "a.mp4")
    monkeypatch.setattr(video, "MAX_FRAMES", 5)
    with pytest.raises(InputError, match="limit"):
        Clip(real).refuse_if_too_long()


def test_a_download_is_checked_kept_and_explained(tmp_path):
    (tmp_path / "good").write_bytes(b"weights")
    (tmp_path / "bad").write_bytes(b"a login page")
    digest = hashlib.sha256(b"weights").hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        gone, bad, good = (
            partial(assets.download, f"http://127.0.0.1:{server.server_port}/{n}") for n in ("gone", "bad", "good")
        )
        with pytest.raises(InputError, match=r"404.*SHA-256.*Get the thing and save it as .*thing\.bin"):
            assets.fetch("thing.bin", digest, [gone, bad], "the thing")
        assert assets.fetch("thing.bin", digest, [bad, good], "").read_bytes() == b"weights"
        server.shutdown()
    assert assets.fetch("thing.bin", digest, [], "").exists()


def test_openvino_is_loaded_without_its_telemetry():
    code = "import sys, jumpkp_lib.models.default; assert not [n for n in sys.modules if 'openvino_telemetry.' in n]"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
