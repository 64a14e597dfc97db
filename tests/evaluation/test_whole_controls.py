"""Tables whose windows are right and whose whole is wrong must be caught, and the cause named."""

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.evaluation.catalogue import WHOLE_SCORES
from tsgen_lightning.report.score import score


@pytest.fixture
def made_up():
    import made_up

    return made_up


def judged(real, synthetic, **options):
    names = [*WHOLE_SCORES, "copies", "mdd", "acd"]
    return score(real, synthetic, "time", "id", metrics=names, windows=300, quiet=True, **options)


def faults(summary, grade="poor"):
    assert summary["verdict"]["grade"] == grade
    return {f["score"]: f["text"] for f in summary["verdict"]["findings"] if f["serious"]}


@pytest.mark.parametrize("kind", ["homes", "stations", "plant", "prices", "stays", "orders"])
def test_a_fresh_sample_is_good(made_up, kind):
    table = getattr(made_up, kind)
    verdict = judged(table(0), table(1), events=kind == "orders")["verdict"]
    assert verdict["findings"] == []
    assert verdict["grade"] == "good"
    assert verdict["answers"]["realistic"]["answer"] == "yes"


def test_a_fresh_sample_without_its_times_is_compared_by_steps(made_up):
    summary = judged(made_up.homes(0, 25), made_up.homes(1, 25).drop(columns="time"))
    assert summary["verdict"]["grade"] == "good"
    assert "stretch of 64 steps" in str(summary["details"]["extremes"])


def test_series_swapped_every_fortnight_keep_no_habits(made_up):
    table, random = made_up.homes(1), np.random.default_rng(0)
    days = table["kwh"].to_numpy().reshape(-1, 365)
    table["kwh"] = np.hstack(
        [random.permutation(days[:, at : at + 14]) for at in range(0, 365, 14)]
    ).ravel()
    found = faults(judged(made_up.homes(0), table))
    assert "kwh from the first quarter of a series to the last" in found["habits"]
    assert "mean kwh between a series and" in found["differences"]
    assert "mdd" not in found


def test_a_summer_that_is_too_high_is_named_with_its_size(made_up):
    table = made_up.homes(1)
    table.loc[table["time"].dt.month.isin([6, 7, 8]), "kwh"] *= 1.47
    summary = judged(made_up.homes(0), table)
    what, worst = next(iter(summary["details"]["totals"]["parts"].items()))
    assert what.split()[5].rstrip(",") in ("June", "July", "August")
    assert worst["value"] / worst["reference"] == pytest.approx(1.4, abs=0.15)
    assert f"against {worst['reference']:.2f} in the real data" in faults(summary)["totals"]


def test_stations_from_different_years_share_no_weather(made_up):
    parts = [made_up.stations(1 + at).query("id == @name") for at, name in enumerate("ABCDEF")]
    found = faults(judged(made_up.stations(0), pd.concat(parts)))
    assert "between two series, from day to day" in found["dependence"]
    assert "totals" not in found


def test_a_fleet_that_never_peaks_together_is_named(made_up):
    def fleet(seed, together):
        table, random = made_up.homes(seed), np.random.default_rng(seed)
        busy = table["time"].dt.day == (1 if together else random.integers(1, 31, len(table)))
        return table.assign(kwh=table["kwh"] * (1 + busy))

    found = faults(judged(fleet(0, True), fleet(1, False)))
    assert "in a month of kwh, as the mean of 60 series" in found["joint_peak"]


def test_a_slow_drift_is_named(made_up):
    table = made_up.stations(1)
    table["tmax"] += 4 * (table["time"].rank(pct=True) - 0.5)
    assert faults(judged(made_up.stations(0), table))["drift"].startswith("The drift of tmax")


def test_one_station_at_the_wrong_level_is_named(made_up):
    table = made_up.stations(1)
    table.loc[table["id"] == "C", "tmax"] += 5
    assert "tmax in series C" in faults(judged(made_up.stations(0), table))["differences"]


def test_dry_spells_that_are_cut_short_are_named(made_up):
    table = made_up.stations(1)
    table.loc[table.index % 9 == 0, "rain"] += 0.1
    assert "rain at zero in a year, in days" in faults(judged(made_up.stations(0), table))["spells"]


@pytest.mark.parametrize(
    ("change", "score", "cause"),
    [
        (lambda t: {"price": t["price"].where(t["price"] < 100, 50)}, "extremes", "highest price"),
        (
            lambda t: {"pumps": t["pumps"].sample(frac=0.5, random_state=0)},
            "blanks",
            "pumps is 50%",
        ),
        (lambda t: {"total": t["total"] + t.index % 3 * 0.2}, "rules", "total = "),
        (lambda t: {"meter": t["meter"] - 20 * (t.index // 100)}, "rules", "meter never falls"),
    ],
)
def test_a_fault_in_one_column_of_one_series_is_named(made_up, change, score, cause):
    table = made_up.plant(1)
    assert cause in faults(judged(made_up.plant(0), table.assign(**change(table))))[score]


def test_half_of_all_cells_blank_is_named(made_up):
    table = made_up.homes(1)
    table["kwh"] = table["kwh"].sample(frac=0.5, random_state=0)
    assert "kwh is 50%, against 0%" in faults(judged(made_up.homes(0), table))["blanks"]


def test_fewer_blanks_than_in_the_real_table_are_only_a_flaw(made_up):
    real = made_up.plant(0)
    real.loc[real.index // 50 % 4 == 0, "price"] = np.nan
    verdict = judged(real, made_up.plant(1), values=["pumps", "price"])["verdict"]
    assert (verdict["grade"], verdict["findings"][0]["score"]) == ("fair", "blanks")


def test_prices_without_calm_and_wild_months_are_named(made_up):
    found = faults(judged(made_up.prices(0), made_up.prices(1, volatility=0)))
    assert "volatility of change" in found["memory"]


def test_one_length_for_all_is_named(made_up):
    found = faults(judged(made_up.stays(0), made_up.stays(1, length=38)))
    assert "length of a series, in steps, is 0" in found["lengths"]


def test_attributes_that_are_off_or_unsteady_are_named(made_up):
    table = made_up.stays(1)
    table["age"] += 15
    table.loc[table["time"] == 20, "weight"] += 1
    found = faults(judged(made_up.stays(0), table))
    assert "mean age" in found["attributes"]
    assert "within which weight changes" in found["rules"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t["time"] + pd.Timedelta(hours=9), "share of rows from"),
        (lambda t: t.groupby("id")["time"].transform("first"), "waits up to"),
    ],
)
def test_events_at_the_wrong_times_are_named(made_up, change, cause):
    table = made_up.orders(1)
    summary = judged(made_up.orders(0), table.assign(time=change(table)), events=True)
    assert cause in faults(summary)["waits"]
    assert "mdd" not in summary


def test_series_too_short_for_a_window_are_judged_whole(made_up):
    real, synthetic = (
        made_up.stays(seed, length=np.tile([1, 3], 150).repeat(60)) for seed in (0, 1)
    )
    summary = judged(real, synthetic)
    assert summary["verdict"]["grade"] == "good"
    assert "too few windows" in summary["skipped"]["mdd"]


def test_a_covariate_that_both_tables_share_is_no_copy(made_up):
    weather = made_up.stations(0, 1).query("id == 'A'")[["time", "tmax"]]
    weather["time"] += pd.DateOffset(years=20)
    summary = judged(*(made_up.homes(seed).merge(weather) for seed in (0, 1)))
    assert summary["data"]["columns"] == ["kwh"]
    assert summary["verdict"]["grade"] == "good"
