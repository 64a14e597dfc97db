"""MeteoSwiss's open data: a file per station and decade, if it measured then.

The publisher rewrites the files early in each year, to add the year before.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from tsgen_lightning.datamodules import swiss_files
from tsgen_lightning.datamodules.downloads import Download, NotPublishedError, UnreachableError
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.io.raw import counted

STATION_TABLE = "ogd-smn_meta_stations.csv"
MOST_FAILURES = 3
"""After so many files in a row have failed, the server is down and is left alone."""
_TAIL_BYTES = 4096
_DAY = re.compile(rb"(\d\d)\.(\d\d)\.(\d{4}) ")


class OpenData:
    """One visit to the server at `address`, which is asked only for what the cache lacks."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.failures: list[InputError] = []
        """The latest, in a row."""

    def measurements(self, stations: Iterable[str], first: int, last: int) -> list[Path]:
        """The files that exist for these years. One that fails does not keep out the others."""
        codes = [code.lower() for code in stations]
        files, failed = [], []
        for code in codes:
            for decade in range(first // 10 * 10, last + 1, 10):
                place = f"{code}/ogd-smn_{code}_h_historical_{decade}-{decade + 9}.csv"
                try:
                    files.append(self._decade(self._download(place), min(last, decade + 9)))
                except InputError as error:
                    failed.append(error)
        if failed:
            raise InputError(
                f"{str(failed[0]).splitlines()[0]}\n{counted(len(failed), 'file')} failed, and the "
                "others are cached. Run the command again, or save the files in "
                f"{self._download(STATION_TABLE).target.parent}."
            ) from failed[0]
        if not any(files):
            raise InputError(
                f"MeteoSwiss has no file of {', '.join(codes).upper()} from {first} to {last} at "
                f"{self.address}. Check the stations' codes, or choose later years."
            )
        return [file for file in files if file]

    def station_table(self, stations: Iterable[str]) -> Path:
        return self._current(
            self._download(STATION_TABLE),
            lambda path: {*stations} <= {*swiss_files.read_positions(path)["station"]},
        )

    def _download(self, place: str) -> Download:
        name = f"meteoswiss/{Path(place).name}"
        return Download(f"{self.address}/{place}", name, heading="station_abbr")

    def _decade(self, download: Download, year: int) -> Path | None:
        absent = download.beside("absent")  # lets a later run do without the network
        try:
            return self._current(download, lambda path: _reaches(path, year))
        except NotPublishedError:
            absent.touch()
        except InputError:
            if not absent.exists():
                raise
        return None

    def _current(self, download: Download, suffices: Callable[[Path], bool]) -> Path:
        """The cached file if it `suffices`, else the server's, else the cached one after all."""
        cached = download.is_cached()
        if cached and suffices(download.target):
            return download.target
        try:
            return self._fetch(download, refresh=cached)
        except InputError:
            if not cached:
                raise
        warnings.warn(
            f"Could not look for newer files at {self.address}, so the cached ones are used.",
            InputWarning,
            stacklevel=2,
        )
        return download.target

    def _fetch(self, download: Download, refresh: bool) -> Path:
        latest = self.failures[-1] if self.failures else None
        if latest and (isinstance(latest, UnreachableError) or len(self.failures) >= MOST_FAILURES):
            raise latest
        try:
            path = download.fetch(refresh)
        except InputError as error:
            self.failures = [] if isinstance(error, NotPublishedError) else [*self.failures, error]
            raise
        self.failures = []
        return path


def _reaches(path: Path, year: int) -> bool:
    """Whether the last row is from the last day of the year, or later."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        stamps = _DAY.findall(file.read())
    return bool(stamps) and tuple(map(int, reversed(stamps[-1]))) >= (year, 12, 31)
