"""What is written is plain, whole, and reads back equal."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.writing import check_output, write_table
from tsgen_lightning.timeaxis.panel import read_panel

WORDS = st.text("ab=+-@'\",;|\t\n# é北", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=150)
@example(header="'=", rows=[("'=", 0.0, 1), ("=", 1.0, 2)], suffix=".parquet", step="D", zone=None)
@given(
    header=WORDS,
    rows=st.lists(
        st.tuples(WORDS, st.floats(allow_infinity=False), st.none() | st.integers(-(2**62), 2**62)),
        min_size=2,
        max_size=5,
    ),
    suffix=st.sampled_from([".csv", ".csv.gz", ".parquet"]),
    step=st.sampled_from(["250ms", "h", "D", "ME"]),
    zone=st.sampled_from([None, "Europe/Zurich"]),
)
def test_a_written_table_reads_back_equal(tmp_path_factory, header, rows, suffix, step, zone):
    labels, floats, integers = zip(*rows, strict=True)
    times = pd.date_range("2021-10-31", periods=len(rows), freq=step, tz=zone)
    values = pd.DataFrame(
        {header: pd.Categorical(labels), "x": floats, "n": pd.array(integers, "Int64")}
    )
    table, path = values.assign(time=times), tmp_path_factory.getbasetemp() / f"out{suffix}"
    assert write_table([table[:1], table[1:]], path, {"time": [times]}) == len(rows)
    panel = read_panel(path, Layout(time="time", timezone=zone), text=[header])
    assert list(panel.axis.times(panel.steps)) == list(times)
    assert panel.frame[header].tolist() == list(labels)
    assert panel.frame.n.dropna().tolist() == values.n.dropna().tolist()
    np.testing.assert_array_equal(panel.frame.x.astype(float), floats)


def test_separators_inside_quoted_text_do_not_split_the_file(tmp_path):
    write_table([pd.DataFrame({";\n;": [";\n;"] * 2, "x": [1, 2]})], path := tmp_path / "out.csv")
    assert read_panel(path, Layout()).frame.to_dict("list") == {";\n;": [";\n;"] * 2, "x": [1, 2]}


def test_csv_is_plain_and_runs_no_formula(tmp_path):
    table = pd.DataFrame(
        {
            "day": pd.date_range("2030-01-01", periods=2),
            "=name": pd.Categorical(["=1+1", "-1"]),
            "x": np.round([0.1 + 0.2, -0.001], 1),
        }
    )
    write_table([table], path := tmp_path / "new" / "out.csv")
    assert path.read_text() == "day,'=name,x\n2030-01-01,'=1+1,0.3\n2030-01-02,-1,0\n"


def test_timestamps_are_uniform_even_if_the_first_rows_are_midnights(tmp_path):
    table = pd.DataFrame({"t": pd.date_range("2030-01-01", periods=2, freq="h", tz="-03:30")})
    write_table(
        [table[:0], table[:1], table[1:]],
        path := tmp_path / "out.csv.gz",
        {"t": [pd.Index(table.t)]},
    )
    assert gzip.decompress(path.read_bytes()).decode().splitlines() == [
        "t",
        "2030-01-01 00:00:00-03:30",
        "2030-01-01 01:00:00-03:30",
    ]


def test_parquet_takes_frames_with_different_labels(tmp_path):
    few, many = ["a"], [f"site {i}" for i in range(300)]
    frames = (pd.DataFrame({"site": pd.Categorical(labels)}) for labels in (few, many))
    write_table(frames, path := tmp_path / "out.parquet")
    assert pd.read_parquet(path).site.tolist() == few + many


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_file_alone(tmp_path, name):
    def frames():
        yield pd.DataFrame({"x": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize("name", ["out.xlsx", "folder.csv", "file/out.csv"])
def test_an_impossible_output_is_refused(tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="The output"):
        check_output(tmp_path / name)
