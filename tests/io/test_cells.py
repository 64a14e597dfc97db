"""Separators, headers, numbers and labels as spreadsheets and other programs write them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.cells import as_labels
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import find_column
from tsgen_lightning.io.reading import read_table
from tsgen_lightning.timeaxis.panel import read_panel


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2000\n-0.25,3\n",
        "a,b\r\n1.5,2000\r\n-0.25,3",
        "a,b\r1.5,2000\r-0.25,3\r",
        "a;b\n1,5;2.000\n-0,25;3\n",
        "a;b\n1.5;2'000\n-0.25;3\n",
        "a\tb\n1,5\t2 000\n\N{MINUS SIGN}0,25\t3\n",
        "a|b\n+1.5|2000\n(0.25)|3\n",
        'a,b\n1.5,"2,000"\n-.25,3\n',
        'a,b\n"1,5",2000\n"0,25-",3\n',
        '"a", "b"\n" 1.5", "2000"\n"-2.5e-1", "  3"\n',
        "   a     b\n 1.5  2000\n-0.25    3\n",
        "sep=;\na;b\n1,5;2000\n-0,25;3\n",
        "Monthly report\n\na,b\n1.5,2000\n\n,\n-0.25,3\n\nSource: a logger\n",
        "Report,final\n\na,b\n1.5,2000\n-0.25,3\n",
        "Report,\n,\na,b\n1.5,2000\n-0.25,3\n",
        "Station:;Bern\na;b\n1,5;2000\n-0,25;3\n",
        "# exported\na,b\n1.5,2000\n# restarted\n-0.25,3\n",
        "a,b,,\n1.5,2000,,\n-0.25,3,,\n",
        "a,b\n1.5,2000,\n-0.25,3,\n",
        "a,b,\n1.5,2000\n-0.25,3\n",
        "a,b\n1.5,2000\na,b\n-0.25,3\n",
        ",a,b\n0,1.5,2000\n1,-0.25,3\n",
        'a,b\n1.5%,"$2,000"\n-0.25%,$3\n',
    ],
)
def test_every_dialect_gives_the_same_numbers(save, text):
    table = read_table(save(text))
    assert cells(table) == {"a": [1.5, -0.25], "b": [2000, 3]}
    assert table.dtypes.astype(str).tolist() == ["float64", "Int64"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Zürich", "é", "µg/m³", "€", "ÄÖÜ", "±"])
def test_encodings_keep_their_accents(save, encoding, word):
    table = read_table(save(f"°C,site\n1,{word}\n2,{word}\n", encoding))
    assert cells(table) == {"°C": [1, 2], "site": [word, word]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("flow\n1,5\n2\n3,25\n", {"flow": [1.5, 2, 3.25]}),
        ("air temperature\n1.5\n\n3\n\n", {"air temperature": [1.5, None, 3]}),
        ("1.5,2\n3,4\n", {"column_1": [1.5, 3], "column_2": [2, 4]}),
        ("0,1\n3,4\n", {"0": [3], "1": [4]}),
        ("x,y\n1e-300,9007199254740993\n1e300,\n", {"x": [1e-300, 1e300], "y": [2**53 + 1, None]}),
        ("x,y\nNA,\n-,\n4,\n#N/A,\n", {"x": [None, None, 4, None], "y": [None] * 4}),
        ("x,y\nTRUE,None\nfalse,rain\nNA,NA\n", {"x": ["True", "False", None]}),
        ("x,y\nTRUE,None\nfalse,rain\nNA,NA\n", {"y": ["None", "rain", "NA"]}),
        ("x,y\n1.234,1\n5.678,2\n", {"x": [1.234, 5.678]}),
        ("x,y\n0x10,1\n0x11,2\n", {"x": ["0x10", "0x11"]}),
    ],
)
def test_shapes_and_markers(save, text, expected):
    assert cells(read_table(save(text))[list(expected)]) == expected


def test_extra_markers_match_however_the_number_is_spelled(save):
    path = save("x;y;z\n-200,0;-200;gone\n1,5;kaputt;fog\n2;7;fog\n")
    table = read_table(path, Layout(missing=[-200, "kaputt", "gone"]))
    assert cells(table) == {"x": [None, 1.5, 2], "y": [None, None, 7], "z": [None, "fog", "fog"]}


def test_an_open_decimal_mark_is_refused_until_it_is_named(save):
    path = save("x;y\n1.234;1\n5.678;2\n")
    with pytest.raises(InputError, match=r"line 2, column 'x': '1.234'.*`decimal`"):
        read_table(path)
    assert read_panel(path, Layout(decimal=",")).frame.x.tolist() == [1234, 5678]
    assert read_panel(path, Layout(decimal=".")).frame.x.tolist() == [1.234, 5.678]


def test_the_training_decimal_mark_does_not_spoil_a_plain_table_of_conditions(save):
    assert read_table(save("x,y\n46.491,2\n"), Layout(decimal=",")).x.tolist() == [46.491]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nx,y\n1,2\n\n3,oops\n5,6\n", r"table.csv, line 6, column 'y': 'oops'"),
        ("x,y\n1,2\n3,oops\n", r"line 3, column 'y': 'oops'"),
        ('x,y\n"two\nlines",2\nb,3\nc,#DIV/0!\n', r"line 5, column 'y': '#DIV/0!'"),
        ("x;y\n1,5;1\n2,5;1\n3.5;1\n", r"line 4, column 'x': '3.5'"),
        ("x,y\n1.5,2\ninf,3\n", r"line 3, column 'x': 'inf'"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", r"line 3 has 2 cells"),
        ("x,y\n1,2\n4,5,6\n7,8\n", r"line 3 has 3 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", r"the header has 2 names"),
        ('x,y\n1,a\n2,"b\n3,c\n4,d\n', r"line 3: a quotation mark"),
        ("x,y\n900 W,1\n950 W,1\n1.2 kW,1\n", r"line 4.*'1.2 kW' has another unit than.* W"),
        ("x,y\n900,1\n1.2k,1\n", r"line 3.*'1.2k' is not a number"),
        ("x,x\n1,2\n", r"two columns called 'x'"),
        ("x,y\n", r"no rows"),
        ("", r"is empty"),
        ("\0\1\2", r"not a text table"),
    ],
)
def test_a_fault_is_named_with_its_place(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


def test_ids_and_forced_labels_stay_text(save):
    path = save("site,zip,season\n007,0123,1.0\nNA,4500,2.0\n7,4500,\n")
    assert cells(read_table(path, Layout(id="site"), text=["zip", "season"])) == {
        "site": ["007", "NA", "7"],
        "zip": ["0123", "4500", "4500"],
        "season": ["1", "2", None],
    }


def test_a_column_that_must_be_numbers_is_not_taken_for_labels(save):
    with pytest.raises(InputError, match="column 'x': 'high' is not a number"):
        read_table(save("x,y\nhigh,1\n"), numeric=["x"])


def test_names_match_apart_from_case_and_padding(save):
    table = read_table(save(" ALTITUDE ,t,T,junk\n1,2,3,4\n"), columns=["altitude", "T"])
    assert cells(table) == {"altitude": [1], "T": [3]}
    with pytest.raises(InputError, match=r"no column 'altitud'\. Did you mean 'altitude'"):
        find_column("altitud", ["altitude"], "sites.csv")


def test_the_types_of_a_dataframe_are_kept():
    frame = pd.DataFrame(
        {
            "single": np.array([0.1, 23.7], "float32"),
            "flag": [True, False],
            "count": pd.array([1, None], "Int16"),
            "mixed": [1, "2.5"],
            3: pd.Categorical(["b", "a"]),
        }
    )
    assert cells(read_table(frame)) == {
        "single": [0.1, 23.7],
        "flag": ["True", "False"],
        "count": [1, None],
        "mixed": [1, 2.5],
        "3": ["b", "a"],
    }


@pytest.mark.parametrize("ones", [[1], [1.0], ["1"], pd.Categorical([1]), [1, 1.0, "1"]])
def test_one_is_the_same_label_in_any_type(ones):
    column = pd.Series(ones, dtype=object if len(ones) > 1 else None)
    assert set(as_labels(column)) == {"1"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    st.sampled_from([("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ",")]),
    st.sampled_from(",;\t"),
)
def test_numbers_read_back_in_any_locale(tmp_path_factory, cents, marks, delimiter):
    spell = str.maketrans(dict(zip(",.", marks, strict=True)))
    texts = [f"{cent / 100:,.2f}".translate(spell) for cent in cents]
    path = tmp_path_factory.getbasetemp() / "locale.csv"
    pd.DataFrame({"x": texts, "y": "a"}).to_csv(path, sep=delimiter, index=False)
    assert read_table(path).x.tolist() == [cent / 100 for cent in cents]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["21.3 °C", "-2.0 °C", ""], [21.3, -2, None]),
        (["21,3°C", "2°C"], [21.3, 2]),
        (["400 W", "0", "1 200 W"], [400, 0, 1200]),
        (["1.5 m3/s", "2 m3/s"], [1.5, 2]),
        (["1.5kWh", "2kWh"], [1.5, 2]),
        (["1.5e3", "2.5e3"], [1500, 2500]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["0100 UTC", "1200 UTC"], ["0100 UTC", "1200 UTC"]),
        (["4G", "5G"], ["4G", "5G"]),
        (["1 day", "2 weeks"], ["1 day", "2 weeks"]),
    ],
)
def test_a_columns_one_unit_is_removed_and_labels_keep_theirs(save, texts, expected):
    assert cells(read_table(save("x;y\n" + "".join(f"{t};1\n" for t in texts))))["x"] == expected


def test_a_value_with_a_flag_is_not_taken_for_a_decimal(save):
    path = save('x,y\n"+0050,1",1\n"+9999,9",2\n')
    with pytest.raises(InputError, match=r"line 2.*'\+0050,1' could be a value and a flag"):
        read_table(path)
    assert read_table(path, Layout(decimal=",")).x.tolist() == [50.1, 9999.9]
    assert read_table(save("x;y\n005,1;1\n012,7;2\n")).x.tolist() == [5.1, 12.7]
