"""Tables that are damaged stop with their file and row; those that are merely saved differently read the same."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from figures import drawn_samples
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jumpkp_lib as jk
from jumpkp_lib.cli import main
from jumpkp_lib.data.jump_broadcast import write_jump_broadcast
from jumpkp_lib.io import tables
from jumpkp_lib.io.user_files import read_boxes
from jumpkp_lib.tracking.candidates_file import read_candidates

TRAIN, BOXES = "keypoints/train.csv", "bboxes_segmentations.csv"


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Reads a data set of three frames with one of its tables changed."""
    folder = tmp_path_factory.mktemp("set")
    samples = [
        replace(sample, athlete="Zoë M", subset="train", slow_motion=index == 0, model_labelled=np.arange(20) == 3)
        for index, sample in enumerate(drawn_samples(folder, 3))
    ]
    root = write_jump_broadcast(samples, folder / "set")

    def read(name=TRAIN, edit=str):
        text = (root / name).read_text(encoding="utf-8")
        (root / name).write_text(edit(text), encoding="utf-8")
        try:
            return jk.read_dataset(root)
        finally:
            (root / name).write_text(text, encoding="utf-8")

    return read


@given(st.integers(2, 4), st.integers(0, 63))
def test_any_missing_cell_stops_at_its_row(edited, row, cell):
    def edit(text):
        rows = [line.split(";") for line in text.splitlines()]
        del rows[row][cell]
        return "\n".join(map(";".join, rows))

    with pytest.raises(jk.InputError, match=rf"train\.csv, row {row + 1}: 63 cells"):
        edited(TRAIN, edit)


@given(st.floats(0, 1))
def test_a_file_cut_anywhere_is_refused(edited, share):
    with pytest.raises(jk.InputError, match=r"train\.csv"):
        edited(TRAIN, lambda text: text[: round(share * (len(text) - 2))])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (BOXES, "0_(00001)", "0_(0001)", r"bboxes_segmentations\.csv, row 3: '0_\(0001\)' is no frame"),
        (BOXES, "\n0_(00001)", "\n0_(00010)", r"bboxes_segmentations\.csv, row 3"),
        (BOXES, "image_id,min_x,min_y,width,height\n", "", "row 1: there is no header"),
        ("model_labelled.csv", "0_(00002)", "0_00002", r"model_labelled\.csv, row 4"),
        (TRAIN, "M;1;", "M;perhaps;", "row 3: slowmotion is 'perhaps'"),
        (TRAIN, ";200;50;1;", ";;50;1;", "row 3: head lacks"),
        (TRAIN, "#3", "#4", "row 1: it announces 4 rows, but 3"),
    ],
)
def test_a_wrong_name_or_value_stops_at_its_row(edited, name, old, new, message):
    with pytest.raises(jk.InputError, match=message):
        edited(name, lambda text: text.replace(old, new))


def test_a_mask_whose_box_row_is_lost_is_not_dropped(edited):
    with pytest.raises(jk.InputError, match=r"no row for 0_\(00002\)"):
        edited(BOXES, lambda text: text[: text.index("0_(00002)")])


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("True", ""), ("1,0", "0.0")])
def test_a_spreadsheets_flags_numbers_and_spaces(edited, yes, no):
    def edit(text):
        text = text.replace("M;1;", f"M;{yes};").replace("M;0;", f"M;{no};").replace("\n0;", "\n0.0;")
        return text.replace("Zoë M", "Zoe\u0308\u00a0M", 1)

    found = [(sample.name, sample.athlete, sample.slow_motion, bool(sample.mask)) for sample in edited(TRAIN, edit)]
    assert found == [(f"0_(0000{i})", "Zoë M", i == 0, True) for i in range(3)]


def saved(folder, text):
    (path := folder / "t.csv").write_text(text, encoding="utf-8")
    return path


def test_boxes_by_frame_without_their_units_and_totals(tmp_path):
    rows = "-,-,px,px,px,px\na.mp4,40,1 200,2,3,4\na.mp4,7,5,6,7,8\nb.jpg,,1,1,1,1\nTotal,47,1206,9,11,13\n"
    boxes = read_boxes(saved(tmp_path, "source,Frame no,x_px,y,width,height\n" + rows))
    assert [(key, frame, box[0]) for key in boxes for frame, box in boxes[key].items()] == [
        (("a.mp4",), 7, 5),
        (("a.mp4",), 40, 1200),
        (("b.jpg",), 0, 1),
    ]
    with pytest.raises(jk.InputError, match="row 3: this source and frame is listed twice"):
        read_boxes(saved(tmp_path, "source,frame,x,y,width,height\n" + "a,1,1,1,1,1\n" * 2))
    with pytest.raises(jk.InputError, match="row 3: 5 cells"):
        read_boxes(saved(tmp_path, "source,x,y,width,height,frame\na,1,2,3,4,5\nb,1,3,4,5\n"))


def candidates(folder, column, stamps, frames=(0, 1, 2)):
    rows = "".join(f"{frame},p,0,1,2,0.5,{stamp}\n" for frame, stamp in zip(frames, stamps, strict=True))
    return saved(folder, f"frame,point,rotation,x,y,confidence,{column}\n{rows}")


@pytest.mark.parametrize(
    ("column", "unit"),
    [("time", 1), ("time_s", 1), ("Time [s]", 1), ("t", 1), ("timestamp", 1), ("time (ms)", 1e3), ("time_in_us", 1e6)],
)
def test_a_time_column_by_any_usual_name(tmp_path, column, unit):
    times = np.array([0, 0.04, 0.5])
    assert_allclose(read_candidates(candidates(tmp_path, column, times * unit)).times, times)


def test_times_that_cannot_be_used_are_refused_and_other_columns_are_no_times(tmp_path):
    with pytest.raises(jk.InputError, match="unit of the column"):
        read_candidates(candidates(tmp_path, "time (ticks)", (0, 1, 5)))
    with pytest.raises(jk.InputError, match="row 3: this frame has no time"):
        read_candidates(candidates(tmp_path, "time", (0, "", 5)))
    for column in ("inference_time", "track"):
        assert read_candidates(candidates(tmp_path, column, (3, 1, 5))).times.tolist() == [0, 1, 2]


def test_refine_refuses_a_date_for_a_frame_and_a_file_past_the_limit(tmp_path, capsys, monkeypatch):
    command = ["refine", str(candidates(tmp_path, "note", "abc", (0, 1, 20270104))), "--out", str(tmp_path / "o.csv")]
    assert main(command) != 0 and "t.csv, row 4: frame 20270104" in capsys.readouterr().err
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    assert main(command) != 0 and "larger than the limit" in capsys.readouterr().err


def test_candidates_take_a_small_multiple_of_their_files_size(tmp_path):
    rows = (f"{i // 360},point_{i % 10},{i // 10 % 36 * 10},{i % 997}.25,{i % 499}.75,0.875\n" for i in range(108_000))
    path = saved(tmp_path, "frame,point,rotation,x,y,confidence\n" + "".join(rows))
    code = (
        "import sys, tracemalloc; from jumpkp_lib.tracking.candidates_file import read_candidates; tracemalloc.start();"
        "print(read_candidates(sys.argv[1]).values.size, tracemalloc.get_traced_memory()[1])"
    )
    size, peak = map(int, subprocess.check_output([sys.executable, "-c", code, path]).split())
    assert size == 108_000 * 3 and peak < 8 * path.stat().st_size
