"""Times as periods, across columns and in the header; and advice that fits the table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.timeaxis.panel import load_request, read_panel

HOURS = pd.date_range("2021-03-14", periods=60, freq="h")
DAYS = pd.date_range("2020-12-01", periods=90)
WEEKS = pd.date_range("2020-06-01", periods=60, freq="W-MON")
ISO = WEEKS.isocalendar()


def read(columns, **options):
    return read_panel(pd.DataFrame({**columns, "x": 1}), Layout(time=list(columns), **options))


def times_of(panel):
    return list(panel.axis.times(panel.steps))


def spans(start, between, end):
    return HOURS.strftime(start) + between + HOURS.shift(1).strftime(end)


@pytest.mark.parametrize(
    ("columns", "pattern", "expected"),
    [
        ({"t": spans("%d.%m.%Y %H:%M", " - ", "%d.%m.%Y %H:%M")}, None, HOURS),
        ({"t": spans("%d/%m/%y %H:%M", " to ", "%d/%m/%y %H:%M")}, "%d/%m/%y %H:%M", HOURS),
        ({"t": spans("%Y-%m-%dT%H:%M", "/", "%Y-%m-%dT%H:%M")}, None, HOURS),
        ({"t": spans("%Y-%m-%d %H:%M", "-", "%H:%M")}, None, HOURS),
        ({"t": WEEKS.to_period("W").astype(str)}, None, WEEKS),
        ({"d": HOURS.date, "h": spans("%H", " - ", "%H")}, None, HOURS),
        ({"t": HOURS.strftime("%Y-%m-%d %H:%M-01:00")}, None, HOURS.tz_localize("-01:00")),
        ({"t": HOURS.strftime("%Y-%m-%d-%H.%M.%S")}, None, HOURS),
        ({"t": HOURS.strftime("%Y/%m/%d %H%M UTC")}, None, HOURS.tz_localize("UTC")),
        *(
            (
                {"d": HOURS.strftime("%Y/%m/%d"), "h": HOURS.strftime("%H%M UTC")},
                pattern,
                HOURS.tz_localize("UTC"),
            )
            for pattern in (None, "%Y/%m/%d", "%Y/%m/%d %H%M UTC")
        ),
        ({"y": DAYS.year, "d": DAYS.day_of_year}, None, DAYS),
        ({"y": DAYS.year, "d": DAYS.day_of_year}, "%Y%j", DAYS),
        ({"y": HOURS.year, "d": HOURS.day_of_year, "h": HOURS.hour * 100}, None, HOURS),
        ({"d": DAYS.day, "m": DAYS.month_name(), "y": DAYS.year}, "%d %B %Y", DAYS),
        ({"y": [2020, 2021], "quarter": [4, 1]}, None, pd.to_datetime(["2020-10", "2021-01"])),
        ({"t": WEEKS.strftime("%Y%W")}, "%Y%W", WEEKS),
    ],
)
def test_periods_and_joined_columns_give_their_starts(columns, pattern, expected):
    assert times_of(read(columns, time_format=pattern)) == list(expected)


@pytest.mark.parametrize(
    ("columns", "pattern", "expected"),
    [
        ({"t": WEEKS.strftime("%G%V").astype(int)}, "%G%V", WEEKS),
        ({"t": WEEKS.strftime("%G-%V")}, "%G-%V", WEEKS),
        ({"y": ISO.year.to_numpy(), "w": ISO.week.to_numpy()}, "%G %V", WEEKS),
        ({"t": DAYS.strftime("%Y%j").astype(int)}, "%Y%j", DAYS),
    ],
)
def test_numbered_weeks_and_days_ask_for_a_format_that_works(columns, pattern, expected):
    with pytest.raises(InputError, match=f"`time_format` to '{pattern}'"):
        read(columns)
    assert times_of(read(columns, time_format=pattern)) == list(expected)


def test_a_day_or_month_that_does_not_exist_is_named():
    with pytest.raises(InputError, match="'2021 366' does not make a date"):
        read({"y": 2021, "d": [364, 365, 366]})
    with pytest.raises(InputError, match="'13' is not a whole number up to 12"):
        read({"y": 2021, "m": [11, 12, 13]})


@pytest.mark.parametrize("options", [{}, {"time": "date", "id": "item"}])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%m/%d/%y", "%d %b %Y"])
def test_one_column_per_date_is_one_series_per_row(form, options):
    values = np.arange(4 * 90).reshape(4, 90)
    table = pd.DataFrame(values, columns=DAYS.strftime(form))
    table.insert(0, "item", [*"abc", "Total"])
    table.insert(0, "shelf", ["top", "top", "low", ""])
    Path("wide.csv").write_text("Sales\n\n" + table.to_csv(index=False))
    panel = read_panel("wide.csv", Layout(**options))
    assert panel.keys.to_dict("list") == {"item": [*"abc"]}
    assert panel.frame.value.tolist() == values[:3].ravel().tolist()
    assert panel.frame.shelf[::90].tolist() == ["top", "top", "low"]
    assert (times_of(panel), panel.where(90)) == (list(DAYS) * 3, "wide.csv, line 5")

    raw, timed = load_request("wide.csv", Layout(**options), panel.axis, [])
    assert timed
    assert read_panel(raw, Layout(**options), axis=panel.axis).frame.equals(panel.frame)


def test_years_in_the_header_are_steps_but_numbers_of_meters_are_not():
    Path("wide.csv").write_text("Source,Bank\n\nland,1999,2000,2001\nA,1,2,3\nB,4,5,6\n")
    assert times_of(read_panel("wide.csv", Layout())) == [1999, 2000, 2001] * 2
    meters = pd.DataFrame({"t": HOURS, "2001": 1, "2002": 2, "2003": 3})
    assert list(read_panel(meters, Layout(time="t")).frame) == ["2001", "2002", "2003"]


def crossed(**keys):
    table = pd.MultiIndex.from_product([*keys.values(), DAYS], names=[*keys, "date"]).to_frame(
        False
    )
    return table.assign(value=np.random.default_rng(0).integers(0, 10**6, len(table)))


@pytest.mark.parametrize("columns", [None, ["value"]])
@pytest.mark.parametrize(
    ("table", "id_name", "remedy"),
    [
        (crossed(store=[1, 2], item=[1, 2, 3]), "store", "set `id: [store, item]`."),
        (crossed(store=[1, 2], item=[1, 2, 3]), None, "set `id: [store, item]`."),
        (crossed(hr=range(24)), None, "set `time: [date, hr]`."),
        (crossed(site=[1, 2], at=["6:00", "18:00"]), None, "`time: [date, at]` and `id: site`."),
        (crossed(site=["a", "b"]), None, "Column 'site' tells them apart: set `id: site`."),
        (crossed(site=["a", "b"], _field=["co", "t"]), "site", "apart: set `variable: _field`."),
        (
            crossed(site=["a", "b"], _field=["co", "t"]).assign(table=np.arange(360) // 90),
            None,
            "set `id: site` and `variable: _field`.",
        ),
    ],
)
def test_duplicates_name_the_columns_that_tell_them_apart(table, id_name, remedy, columns):
    with pytest.raises(InputError, match="duplicate") as failure:
        read_panel(table, Layout(time="date", id=id_name), columns=columns)
    assert str(failure.value).endswith(remedy)
    assert "resample" not in str(failure.value)


def test_a_lone_duplicate_is_quoted_with_its_hour_and_blames_no_measurement():
    hours = HOURS.append(HOURS[5:6])
    table = pd.DataFrame({"date": hours.strftime("%F"), "hour": hours.hour, "x": range(61)})
    with pytest.raises(InputError, match="'2021-03-14 5' is a duplicate") as failure:
        read_panel(table, Layout(time=["date", "hour"]))
    assert str(failure.value).endswith("Remove one, or set `resample` to 1h to average them.")


@pytest.mark.parametrize(
    ("times", "step"),
    [
        ([f"2010-{month:02}-{day:02}" for month in range(1, 13) for day in (1, 11, 21)], "10d"),
        (
            DAYS[0] + pd.to_timedelta(np.random.default_rng(0).integers(20, 99, 40).cumsum(), "D"),
            "2mo",
        ),
        (np.random.default_rng(0).uniform(0.1, 0.9, 99).cumsum().round(3), "0.6"),
    ],
)
def test_irregular_rows_are_advised_a_step_near_their_own(times, step):
    with pytest.raises(InputError, match=f"such as {step},"):
        read({"t": times})
    assert 0.6 < len(read({"t": times}, resample=step).steps) / len(times) <= 1


def test_a_header_that_could_be_excels_dates_is_a_question():
    table = pd.DataFrame({"item": ["a", "b"]} | {str(44166 + day): day for day in range(90)})
    with pytest.raises(InputError, match=r"44166 to 44255.*Excel's dates"):
        read_panel(table, Layout())
    assert times_of(read_panel(table, Layout(time_format="excel"))) == list(DAYS) * 2
    assert read_panel(table, Layout(time_format="number")).frame.shape == (2, 91)
