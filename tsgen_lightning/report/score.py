"""Score any synthetic table against a real one, with no model, or a stand-in against its table."""

from pathlib import Path
from typing import Any

from torchmetrics import Metric

from tsgen_lightning import limits
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.case import case_of
from tsgen_lightning.evaluation.catalogue import choose, require_positive
from tsgen_lightning.evaluation.pair import read_pair
from tsgen_lightning.evaluation.sampled_whole import pair_with_stand_in
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import match_column
from tsgen_lightning.io.sources import Source
from tsgen_lightning.report.evaluate import Scoring, check_folder, evaluate


def score(
    real: Source,
    synthetic: Source,
    time: str | list[str] | None = None,
    id: str | list[str] | None = None,
    window: int | None = None,
    output: str | Path | None = None,
    values: list[str] | None = None,
    categorical: list[str] | None = None,
    circular: dict[str, float] | None = None,
    missing: list[float | str] | None = None,
    timezone: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    series_per_row: bool = False,
    metrics: list[str] | None = None,
    literature: bool = False,
    windows: int = 2000,
    judge_steps: int | None = None,
    report: bool = True,
    seed: int = 0,
    quiet: bool = False,
    own_metrics: list[Metric] | None = None,
    variable: str | None = None,
    events: bool = False,
    label: str | None = None,
    holdout: Source | None = None,
    protect: bool | None = None,
) -> dict[str, Any]:
    """Compare two tables, print the verdict, and return the content of metrics.json.

    Args:
        real: The real table, or an array of windows. Copies are only found of rows that are in it.
        synthetic: The table to judge. A `sample` column tells its draws apart.
        time: The time column, or date and hour columns. Without it, rows are consecutive steps.
        id: The column or columns that tell series apart.
        window: Steps that are compared at once: 24, or the length of ready-cut windows.
        output: A folder for metrics.json, report.html and figures. Without it, nothing is written.
        values: The columns to compare. Default: all that the tables share.
        categorical: Numeric-looking columns that are categories.
        circular: Angles, each with its full turn: {wind_direction: 360}.
        missing: Extra markers for a missing value.
        timezone: The zone of timestamps that name none.
        time_format: The format of the real table's timestamps, where they are ambiguous.
        decimal: The real table's decimal mark, where it is ambiguous.
        series_per_row: Each row of the real table is a label and a whole series.
        metrics: The scores to compute, by name. Default: all.
        literature: Add the discriminative score by the literature's protocol.
        windows: The most windows to take from each table.
        judge_steps: Training steps of each GRU, in place of the defaults.
        report: Whether to draw the report and figures.
        seed: Decides which windows are taken, and how the GRUs start.
        quiet: Print nothing.
        own_metrics: Further torchmetrics, whose `update` takes real and generated windows.
        variable: The column that names what each row measures, in tables with one value column.
        events: Rows happen at irregular times, which may repeat. Only whole series are scored.
        label: An attribute to predict, by training on synthetic series and testing on real ones.
        holdout: Real series that the generator never saw, for the privacy scores and the label.
        protect: Show nothing that rests on fewer than 5 real series. Default: if there are 20 or
            more, and neither table gives their position.
    """
    names = choose(metrics, literature, label)
    require_positive(windows=windows, judge_steps=judge_steps)
    if window is not None:
        if window < 2:
            raise InputError(f"window is {window}, and must be at least 2.")
        limits.check("window", window, limits.WINDOW, "Compare shorter windows.")
    folder = None if output is None else check_folder(output)
    layout = Layout(
        time,
        id,
        timezone,
        time_format,
        missing or (),
        None,
        decimal,
        None,
        series_per_row,
        variable,
        events=events,
    )
    if values is not None and label is not None and match_column(label, values) is None:
        values = [*values, label]
    try:
        columns = values, categorical or [], circular or {}
        pair = read_pair(real, synthetic, layout, *columns, holdout, protect)
    except InputError as error:  # the reader suggests the flags of `fit`
        raise InputError(str(error).replace("--data.", "--")) from error
    case = case_of(pair, window or pair.window or 24, windows, seed)
    scoring = Scoring(names, judge_steps, report, seed, quiet, own_metrics or (), label)
    return evaluate(case, scoring, folder)


def score_stand_in(
    table: Table,
    spec: SeriesSpec,
    synthetic: Source,
    output: str | Path | None = None,
    metrics: list[str] | None = None,
    literature: bool = False,
    judge_steps: int | None = None,
    report: bool = True,
    seed: int = 0,
    quiet: bool = False,
    own_metrics: list[Metric] | None = None,
    label: str | None = None,
) -> dict[str, Any]:
    """`score` for the output of a model with this `spec`, against the table that it was fitted to.
    Anonymous series that the table's split holds out are the holdout."""
    names = choose(metrics, literature, label)
    require_positive(judge_steps=judge_steps)
    folder = None if output is None else check_folder(output)
    pair = pair_with_stand_in(table.dataset_for(spec), synthetic)
    case = case_of(pair, spec.window, table.test_windows, seed)
    scoring = Scoring(names, judge_steps, report, seed, quiet, own_metrics or (), label)
    return evaluate(case, scoring, folder)
