"""Plot the demo's weather: python docs/demo/plot.py weather.csv weather.png"""

import sys

import matplotlib.dates as dates
import pandas as pd
from matplotlib.figure import Figure

UNITS = {"temperature": "°C", "humidity": "%", "wind_speed": "m/s", "radiation": "W/m²"}


def plot(table: str, picture: str) -> None:
    weather = pd.read_csv(table, parse_dates=["time"], index_col="time")
    figure = Figure(figsize=(12, 8), layout="constrained")
    rows = figure.subplots(len(UNITS), 2, sharex="col", width_ratios=[3, 2])
    for sample, draw in weather.groupby("sample"):
        days = draw[list(UNITS)].resample("D").mean()
        july = draw[(draw.index.month == 7) & (draw.index.day <= 7)]
        for (year, week), (column, unit) in zip(rows, UNITS.items(), strict=True):
            year.plot(days[column], linewidth=0.8, label=f"sample {sample}")
            week.plot(july[column], linewidth=1)
            year.set_ylabel(f"{column.replace('_', ' ')} ({unit})")
    rows[0, 0].set_title("Daily means")
    rows[0, 1].set_title("A week in July, hourly")
    rows[0, 0].legend(frameon=False)
    rows[-1, 0].xaxis.set_major_formatter(dates.DateFormatter("%b"))
    rows[-1, 1].xaxis.set_major_formatter(dates.DateFormatter("%d %b"))
    site = weather.iloc[0]
    figure.suptitle(f"Generated weather for {site.station} ({site.altitude} m), not in the data")
    figure.savefig(picture, dpi=110)
    print(f"Wrote {picture}.")


if __name__ == "__main__":
    plot(*sys.argv[1:])
