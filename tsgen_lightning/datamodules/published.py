"""The two real datasets that most papers on time series generation report."""

from typing import Any, ClassVar

from tsgen_lightning.datamodules.downloads import Download
from tsgen_lightning.datamodules.preset import Preset
from tsgen_lightning.io.sources import Source


class Published(Preset):
    """A dataset that is one file at a fixed address."""

    download: ClassVar[Download]

    def sources(self) -> tuple[Source, Source | None]:
        return self.path or self.download.fetch(), None


class Stocks(Published):
    """Google's daily prices and volume, 2004 to 2019: 3,685 undated rows of 6 columns."""

    download = Download(
        url="https://raw.githubusercontent.com/jsyoon0823/TimeGAN/"
        "8f6181cb9b9d2fa0c930cd902411d9ac8a308e07/data/stock_data.csv",
        name="stock_data.csv",
        sha256="134b8a00eb4eefa3242dd7ae85144082da80dedf75a1a656d5d08f97cd95277a",
    )


class Energy(Published):
    """A house's appliances and sensors every 10 minutes (UCI): 19,735 rows of 28 columns."""

    known: ClassVar[dict[str, Any]] = {"time": "date", "calendar": []}
    download = Download(
        url="https://archive.ics.uci.edu/static/public/374/appliances+energy+prediction.zip",
        name="energydata_complete.csv",
        sha256="2820bf712ad0275cb18b85a05250926100d8e65ebb9f4d2d016ca91ea152a25d",
        zipped=True,
    )
