"""Timestamps in their many spellings, and the calendars that they imply."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.panel import load_request, read_panel

HOURS = pd.date_range("2021-03-04", periods=60, freq="h")
DAYS = pd.bdate_range("2021-06-01", "2021-08-27").drop("2021-07-05")
ZURICH = "Europe/Zurich"


def read(times, axis=None, **options):
    frame = pd.DataFrame({"time": times, "x": np.arange(len(times))})
    return read_panel(frame, Layout(time="time", **options), axis=axis)


def times_of(panel):
    return list(panel.axis.times(panel.steps))


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d.%m.%y %H.%M.%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%y %H:%M",
        "%y/%m/%d %H:%M",
        "%a, %d %b %Y %H:%M:%S",
        "%B %d, %Y %H:%M",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
        "%Y%m%d:%H%M",
    ],
)
def test_every_spelling_gives_the_same_hours(pattern):
    assert times_of(read(HOURS.strftime(pattern))) == list(HOURS)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epoch_numbers_are_utc(unit):
    assert times_of(read(HOURS.as_unit(unit).asi8)) == list(HOURS.tz_localize("UTC"))


@pytest.mark.parametrize(
    ("texts", "first", "step"),
    [
        (["2020-11", "2020-12", "2021-01"], "2020-11-01", "1 month"),
        ([202011, 202012, 202101], "2020-11-01", "1 month"),
        (["Nov 2020", "Dec 2020"], "2020-11-01", "1 month"),
        (["Nov-20", "Dec-20", "Jan-21"], "2020-11-01", "1 month"),
        (["2020Q4", "2021Q1"], "2020-10-01", "3 months"),
        (["2020 DEC", "2021 JAN"], "2020-12-01", "1 month"),
        (["2020 M12", "2021 M01"], "2020-12-01", "1 month"),
        (["2020-W53", "2021-W01"], "2020-12-28", "1 week"),
        (["01/11/2020", "01/12/2020", "01/01/2021"], "2020-11-01", "1 month"),
        (["31/12/68", "01/01/69"], "1968-12-31", "1 day"),
        (["2020-01-01 23:00", "2020-01-01 24:00"], "2020-01-01 23:00", "1 hour"),
    ],
)
def test_periods_start_where_they_should(texts, first, step):
    panel = read(texts)
    assert (times_of(panel)[0], panel.axis.describe()) == (pd.Timestamp(first), step)


@pytest.mark.parametrize(
    "parts",
    [
        {"day": HOURS.strftime("%d/%m/%Y"), "clock": HOURS.strftime("%H.%M.%S")},
        {"day": HOURS.date, "clock": HOURS.time},
        {"day": HOURS.normalize(), "hour": HOURS.hour},
        {"day": HOURS.strftime("%Y%m%d"), "hhmm": HOURS.hour * 100},
        {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour},
    ],
)
def test_time_may_be_spread_over_columns(parts):
    panel = read_panel(pd.DataFrame({**parts, "x": 1}), Layout(time=list(parts)))
    assert times_of(panel) == list(HOURS)
    assert (panel.axis.name, list(panel.frame)) == ("time", ["x"])


def test_day_against_month_is_refused_until_the_format_is_named():
    texts = ["01/02/2021", "01/03/2021", "01/04/2021"]
    with pytest.raises(InputError, match=r"'01/02/2021'.*`time_format`"):
        read(texts)
    assert read(texts, time_format="mdy").axis.describe() == "1 day"
    assert read(texts, time_format="%d/%m/%Y").axis.describe() == "1 month"


def test_a_number_that_could_be_an_excel_date_is_refused_until_it_is_named():
    with pytest.raises(InputError, match="Excel"):
        read([44259, 44259.25])
    assert times_of(read([44259, 44259.25], time_format="excel")) == list(HOURS[[0, 6]])


@pytest.mark.parametrize("zone", [None, ZURICH])
@pytest.mark.parametrize(
    "step", ["20ms", "7min", "h", "D", "B", "W", "28D", "MS", "ME", "QS", "QE", "YS", "YE"]
)
def test_the_calendar_continues_before_and_after_the_data(step, zone):
    calendar = pd.date_range("2019-03-25", periods=90, freq=step, tz=zone)
    panel = read(calendar[30:60].delete([7, 8] if step != "B" else []))
    axis = TimeAxis.from_dict(json.loads(json.dumps(panel.axis.to_dict())))
    assert axis == panel.axis
    assert list(axis.times(np.arange(-30, 60))) == list(calendar)
    assert axis.steps(calendar).tolist() == list(range(-30, 60))


def test_holidays_are_closed_and_not_missing():
    panel = read(DAYS)
    assert panel.steps.tolist() == list(range(len(DAYS)))
    assert times_of(panel) == list(DAYS)
    assert panel.axis.times(np.arange(len(DAYS), 400)).day_of_week.max() == 4
    assert panel.axis.step_at("2021-07-03") == DAYS.get_loc("2021-07-06")
    assert panel.axis.step_at("2021-07-05", end=True) == DAYS.get_loc("2021-07-02")
    with pytest.raises(InputError, match="not a step"):
        panel.axis.steps(["2021-07-05"])


def test_a_long_outage_on_business_days_is_missing():
    panel = read(DAYS.delete(range(40, 52)))
    assert np.diff(panel.steps).max() == 13


def test_opening_hours_follow_the_local_clock():
    clock = pd.date_range("2021-03-01", "2021-04-01", freq="30min", tz="America/New_York")
    clock = clock[clock.day_of_week < 5]
    clock = clock[clock.indexer_between_time("09:30", "15:30")]
    panel = read(clock[:200])
    assert panel.steps.tolist() == list(range(200))
    assert list(panel.axis.times(np.arange(len(clock)))) == list(clock)


def test_absent_days_and_years_leave_hourly_data_regular():
    hours = pd.date_range("2021-01-01", periods=24 * 60, freq="h")
    hours = hours[hours.day_of_year % 5 != 0].append(hours[:9] + pd.DateOffset(years=90))
    panel = read(hours)
    assert panel.axis.describe() == "1 hour"
    assert times_of(panel) == list(hours)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("start", ["2021-03-27", "2021-10-30"])
def test_local_times_pass_through_clock_changes(start, direction):
    times = pd.date_range(start, periods=120, freq="30min", tz=ZURICH)
    panel = read(times.tz_localize(None)[::direction], timezone=ZURICH)
    assert times_of(panel) == list(times)
    assert panel.frame.x.tolist() == list(range(120))[::direction]


def test_offsets_are_kept():
    times = pd.date_range("2021-10-30", periods=60, freq="h", tz=ZURICH)
    assert times_of(read(times.astype(str))) == list(times)
    assert read(times.astype(str), timezone=ZURICH).axis.zone == ZURICH
    assert read(times[:9].astype(str)).axis.zone == "+02:00"


def test_jitter_is_moved_onto_the_grid_and_counted():
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-90, 90, 60), "s")
    panel = read(HOURS + jitter)
    assert times_of(panel) == list(HOURS)
    assert "to the nearest step" in panel.notes[0]


@pytest.mark.parametrize("step", ["BME", "BMS"])
def test_a_months_first_or_last_working_day_is_monthly(step):
    assert read(pd.date_range("2019", periods=30, freq=step)).steps.tolist() == list(range(30))


def test_a_rate_need_not_be_a_round_step():
    seconds = (np.arange(3000) / 30).round(3)
    assert read(seconds).steps.tolist() == list(range(3000))
    panel = read(HOURS[0] + pd.to_timedelta(seconds, "s"))
    assert panel.steps.tolist() == panel.axis.steps(times_of(panel)).tolist() == list(range(3000))


def test_a_record_that_became_finer_is_on_the_finer_step():
    hours = pd.date_range("2021-01-01", periods=930, freq="h")
    assert read(hours[:900:3].append(hours[900:])).axis.describe() == "1 hour"


def test_irregular_rows_are_refused_with_the_remedy():
    seconds = np.random.default_rng(0).integers(1, 4000, 200).cumsum()
    with pytest.raises(InputError, match="`resample`"):
        read(HOURS[0] + pd.to_timedelta(seconds, "s"))


def test_resampling_averages_numbers_and_angles():
    times = ["2021-01-01 00:10", "2021-01-01 00:45", "2021-01-01 02:59"]
    frame = pd.DataFrame({"t": times, "x": [1, 2, 5], "wind": [350, 30, 90], "sky": list("abc")})
    panel = read_panel(frame, Layout(time="t", resample="1h"), circular={"wind": 360})
    assert times_of(panel) == list(pd.to_datetime(["2021-01-01 00:00", "2021-01-01 02:00"]))
    assert panel.frame.to_dict("list") == {"x": [1.5, 5], "wind": [10, 90], "sky": ["a", "c"]}


@pytest.mark.parametrize(
    "numbers", [[1990, 1991, 1993], [5, 10, 15, 30], [0, 0.1, 0.2, 0.3], [-2, -1, 0]]
)
def test_plain_numbers_stay_numbers(numbers):
    panel = read(numbers)
    assert not panel.axis.dated
    assert times_of(panel) == numbers
    assert panel.axis.step_at(str(numbers[1])) == 1


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (HOURS[[0, 1, 1]], {}, r"row 2.*'2021-03-04 01:00:00' is a duplicate of the time at row 1"),
        (["2021-02-27", "2021-02-28", "2021-02-30"], {}, r"row 2.*'2021-02-30' is not a date"),
        (["2021-02-27", "2021-02-28", None], {}, r"row 2.*an empty cell"),
        (["13/01/2021", "14/01/2021", "01/15/2021"], {}, r"'01/15/2021' is not a date"),
        (["2021-01-01 00:00Z", "2021-01-01 01:00"], {}, r"has no offset"),
        (["2021-03-28 01:00", "2021-03-28 02:00"], {"timezone": ZURICH}, r"does not exist"),
        (HOURS.insert(1, HOURS[0] + pd.Timedelta("30min")), {}, r"row 1.*off the regular steps"),
        (HOURS, {"timezone": "Mars"}, r"'Mars' is unknown"),
        (HOURS, {"resample": "often"}, r"`resample` is 'often'"),
        ([210130, 210131, 210201], {}, r"could be a date"),
        (HOURS[0] + pd.to_timedelta(np.arange(-1, 60) ** 2, "s"), {}, "set `events`"),
        (HOURS[:1], {}, r"the only time"),
    ],
)
def test_a_bad_time_is_named(times, options, message):
    with pytest.raises(InputError, match=message):
        read(times, **options)


def test_dates_are_not_taken_for_labels():
    with pytest.raises(InputError, match=r"'when'.*`time`"):
        read_panel(pd.DataFrame({"when": HOURS.strftime("%d.%m.%Y %H:%M"), "x": 1}), Layout())


def test_an_index_of_timestamps_is_the_time():
    assert times_of(read_panel(pd.DataFrame({"x": 1}, HOURS), Layout())) == list(HOURS)


def test_start_and_end_find_their_steps():
    axis = read(HOURS.tz_localize(ZURICH)).axis
    assert axis.step_at("2021-03-04 00:30") == axis.step_at("2021-03-04T00:00Z") == 1
    assert axis.step_at("2021-03-04", end=True) == 23
    assert axis.step_at("2021-03-04 00:00", end=True) == 0
    assert str(axis.times([axis.step_at(2030, end=True)])[0]) == "2030-12-31 23:00:00+01:00"
    with pytest.raises(InputError, match="day or the month"):
        axis.step_at("01/02/2030")
    with pytest.raises(InputError, match="9999"):
        axis.times(np.array([10**15]))


def test_conditions_go_on_the_training_axis():
    layout = Layout(time=["day", "hour"], id="site", time_format="%d/%m/%Y")
    training = {"day": HOURS.strftime("%d/%m/%Y"), "hour": HOURS.hour, "site": "a", "x": 1}
    axis = read_panel(pd.DataFrame(training), layout).axis
    conditions = pd.DataFrame({"Time": ["2021-03-05 01:00"], "price": [3]})
    panel = read_panel(conditions, layout, axis=axis)
    assert (panel.steps.tolist(), panel.id_name) == ([25], None)
    assert load_request(conditions, layout, axis, [])[1]
    assert not load_request(conditions[["price"]], layout, axis, [])[1]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.dates(pd.Timestamp("1800").date(), pd.Timestamp("2100").date()),
    st.sampled_from(["15min", "h", "D", "B", "W", "MS", "ME"]),
    st.sampled_from(["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y%m%d%H%M"]),
    st.permutations(range(200)),
)
def test_shuffled_rows_read_back_in_order(start, step, pattern, order):
    times = pd.date_range(start, periods=200, freq=step)
    panel = read(times[order].strftime(pattern))
    assert times_of(panel) == list(times)
    assert panel.steps.tolist() == list(range(200))
    assert panel.frame.x.tolist() == np.argsort(order).tolist()
