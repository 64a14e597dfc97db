"""What lies above, below and between a table's rows."""

from pathlib import Path

import pandas as pd
import pytest

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.timeaxis.panel import read_panel

DAYS = pd.date_range("2021-01-01", periods=20)
VALUES = [day + 0.5 for day in range(20)]


def rows(form="{time},{x}", days=slice(None)):
    pairs = zip(DAYS.strftime("%Y-%m-%d")[days], VALUES[days], strict=True)
    return "".join(form.format(time=time, x=x) + "\n" for time, x in pairs)


def read(text, time="time", **options):
    Path("table.csv").write_text(text, encoding="utf-8")
    return read_panel("table.csv", Layout(time=time, **options))


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("# gauge\n#\nsite\ttime\tx\n5s\t20d\t14n\n" + rows("A\t{time}\t{x}"), "3 lines above"),
        ("# a, remark\n" * 300 + "time;x\n" + rows("{time};{x}"), "300 lines above"),
        ("time,x\nTS,m\n,Avg\nheight,10\n" + rows(), "3 lines above"),
        ("time,x\nTotal,200\n" + rows(), "'Total,200'"),
        ("time,x\n" + rows() + "Total,200\n", "1 line below the table in table.csv: 'Total,200'"),
        ("time,x\n" + rows() + "\n,200\n", "',200'"),
        ("time,x\n" + rows() + "Summe 2021,200\nMittel,10\n\nQuelle: Amt\n", "3 lines below"),
        ("time,x\n" + rows() + "(20 rows)\nMade on 2021-03-04, by us, for you\n", "2 lines below"),
        ("site,time,x\n" + rows("A,{time},{x}") + "Total,,200\nSource: us\n", "2 lines below"),
        (",time,x\n" + rows(",{time},{x}") + "Source: us\n", "1 line below"),
        ("Price,x\nTicker,ABC\ntime,\n" + rows(), "2 lines above"),
        ("time,x,zone A\n" + rows(), "Dropped 'zone A' from the header"),
        ("A title\n  time  x\n" + rows("{time}  {x}") + "The very end\n", "1 line below"),
        (
            "time,x\n" + rows(days=slice(9)) + "#type,double\ntime,x\n" + rows(days=slice(9, None)),
            "1 line inside",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_rows_that_are_not_data_are_dropped_and_noted(text, noted):
    panel = read(text)
    assert panel.frame.x.tolist() == VALUES
    assert list(panel.axis.times(panel.steps)) == list(DAYS)
    assert noted in " ".join(panel.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rows() + "2021-01-32,1\n", "line 22.*is not a date"),
        (rows() + "2021-01-2l,1\n", "line 22.*is not a date"),
        (rows() + "2021-01-21,oops\n", "line 22.*is not a number"),
        (rows() + "2021-01-2", "line 22 has 1 cell"),
        (rows() + "2021-01-21,1,2\n", "line 22 has 3 cells"),
        (rows() + ",1\n" * 13, "line 22.*an empty cell"),
        (",1\n" + rows(), "line 2,.*an empty cell"),
        (rows(days=slice(9)) + "Total,3\n" + rows(days=slice(9, None)), "line 11.*'Total'"),
        (rows(days=slice(9)) + "Restart\n" + rows(days=slice(9, None)), "line 11 has 1 cell"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_faulty_row_of_data_is_not_taken_for_a_footer(text, message):
    with pytest.raises(InputError, match=message):
        read("time,x\n" + text)


def test_a_last_time_in_another_spelling_is_data():
    assert len(read("time,x\n" + rows() + "21 Jan 2021,1\n").frame) == 21


def test_a_table_without_a_header_may_follow_records_of_other_widths():
    preamble = "LOCATION,Town,50.0,5.0\nGROUND,1,.5,,,8.0,8.0,8.0,8.0\nCOMMENTS 1,none\nDATA,1,1\n"
    body = "".join(f"2021,1,1,{hour + 1},A7,{hour}.5\n" for hour in range(20))
    panel = read(preamble + body, [f"column_{n}" for n in (1, 2, 3, 4)])
    assert panel.frame.column_6.tolist() == VALUES
    assert "4 lines above" in panel.notes[1]


def test_a_second_row_of_names_tells_equal_names_apart():
    panel = read("Price,Close,Close\nTicker,A,B\nDate,,\n" + rows("{time},{x},7"), "Date")
    assert panel.frame.to_dict("list") == {"Close A": VALUES, "Close B": [7] * 20}


def test_every_file_of_a_folder_has_its_own_ends(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("time,x\n,m/s\n" + rows() + "Total,200\n")
    assert read_panel(tmp_path, Layout(time="time")).frame.x.tolist() == VALUES * 2
