import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jumpkp_lib.errors import InputError
from jumpkp_lib.io.files import atomic
from jumpkp_lib.io.points_file import points_file
from jumpkp_lib.io.tables import read_table, write_table
from jumpkp_lib.io.user_files import read_boxes, read_phases, read_queries, write_queries
from jumpkp_lib.queries import Queries

CLEAN = "point,part,along,across\nCalf,left_lower_leg,0.25,-1\nknee cap,right_knee,0.5,0.75\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("0.25", '"0,25"').replace("0.5", '"0,5"').replace("0.75", '"0,75"'),
        "My points, March;;;\n\n" + CLEAN.replace(",", ";").replace("\n", "\n;;;\n"),
        CLEAN.replace("across", "across,note").replace("-1", '-1,"widest,\nseen from the side"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Across,Notes,POINT,Along,Part\n\u22121,x,Calf,0.25,Left Lower Leg\n0.75,,knee cap,.5,RIGHT-KNEE",
    ],
)
def test_tables_as_people_save_them_give_the_same_queries(saved, text):
    queries = read_queries(saved(text))
    assert queries.names.tolist() == ["Calf", "knee cap"]
    assert queries.part_names.tolist() == ["left_lower_leg", "right_knee"]
    assert_allclose([queries.along, queries.across], [[0.25, 0.5], [-1, 0.75]])


def test_thousands_that_look_like_decimals_are_refused(saved):
    with pytest.raises(InputError, match=r"row 3: x is '1\.002'"):
        read_table(saved("x;y\n998;5\n1.002;6"), ["x"]).numbers("x", "y")
    assert read_table(saved("X (px);y\n998;5.5\n1.002;6"), ["x"]).numbers("x", "y")[1, 0] == 1.002


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("left_lower_leg", "left_lowr_leg", "row 2: unknown part .* 'left_lower_leg'"),
        ("0.25", "0,25", "row 2: more cells"),
        ("0.5,", "half,", "row 3: along is 'half'"),
        ("0.5,", "inf,", "row 3: along is 'inf'"),
        ("0.5,", "50,", "row 3: along must"),
        ("0.5,", ",", "row 3: give both"),
        ("knee cap", "Calf", "row 3: this point is listed twice"),
        ("across\nCalf,left_lower_leg,0.25,-1", 'across,note\nCalf,torso,0,0,"wide', "row 2: a quotation mark"),
        ("across", "side", "columns across"),
    ],
)
def test_a_bad_table_names_its_file_row_and_cause(saved, old, new, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_queries(saved(CLEAN.replace(old, new)))


@pytest.mark.parametrize("row", ['a.jpg,"1,234",5,6,7', "a.jpg;1.234;5,5;6;7", "a.jpg;1,234;5.5;6;7"])
def test_a_separator_that_could_group_thousands_is_not_guessed(saved, row):
    header = "source,x,y,width,height".replace(",", row[5])
    with pytest.raises(InputError, match=r"row 2: x .* thousands"):
        read_boxes(saved(f"{header}\n{row}"))


def test_text_that_is_not_utf8_says_how_to_save_it(saved):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_queries(saved(CLEAN.replace("Calf", "Wadenhöhe"), "cp1252"))


def test_phases_and_joint_queries(saved):
    assert read_phases(saved("Clip;Frame;Phase\na/1;7;Out of balance")) == {("a/1", 7): "out_of_balance"}
    queries = read_queries(saved("point,part,along,across\nleft_knee,,,\nmine,Neck,,"))
    assert (queries.part == Queries.joints(["left_knee", "neck"]).part).all()
    assert (read_queries(write_queries(saved(""), queries)).part == queries.part).all()


@given(st.text("=+-@'a,;\"<% 1", min_size=1).map(str.strip).filter(bool))
def test_names_stay_text_and_come_back_unchanged(tmp_path_factory, name):
    path = write_table(tmp_path_factory.mktemp("t") / "t.csv", pd.DataFrame({"name": [name], "n": [-1.5]}))
    assert read_table(path, ("name", "n")).text("name") == [name]
    with points_file(path, Queries.on("torso", name=name)) as writer:
        writer.write(name, 0, 0, np.array([[np.nan, np.nan]]), np.zeros(1))
    table = read_table(path, ("source", "point", "x"))
    assert table.text("point") == table.text("source") == [name] and table.columns["x"] == [""]
    assert table.columns["point"][0][0] not in "=+-@"


def test_an_interrupted_write_leaves_the_old_file(saved):
    path = saved("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]
