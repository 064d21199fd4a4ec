import pytest

from blendednet.tables import NotATable, Row, read_table
from hub.errors import DataError


def test_each_section_is_a_geometry():
    text = "Planforms\n; in mm\n[DEFAULT]\nC1 = 1000\n"
    text += "[007]\nB1 =  1.829e+02 ; span\nname = x\n\n[g2]\nb1: 1,5\nS1=40"
    table = read_table(text.encode(), "geom_params.ini")
    assert table.text_columns == ("geometry",)
    assert table.rows == [
        Row(5, {"geometry": "007"}, {"c1": 1000, "b1": 182.9, "s1": None}, {}),
        Row(9, {"geometry": "g2"}, {"c1": 1000, "b1": 1.5, "s1": 40}, {}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nB1 = 1\nb1 = 2", "line 3: 'b1' is set twice"),
        ("[a]\nB1 = 1\nB2 2", "line 3: 'B2 2' is neither"),
        ("B1 = 1\n[a]\nB2 = 2", "line 1: 'B1 = 1' is neither"),
    ],
)
def test_a_broken_file_is_reported_by_line(text, message):
    with pytest.raises(DataError, match=f"g.ini, {message}"):
        read_table(text.encode(), "g.ini")


def test_a_programs_settings_are_not_a_table():
    with pytest.raises(NotATable):
        read_table(b"[.ShellClassInfo]\nIconIndex=0\n", "desktop.ini")
