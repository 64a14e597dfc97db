"""The fields of a `SeriesSpec` as the plain values that a checkpoint holds, and back."""

from dataclasses import asdict
from typing import Any

from tsgen_lightning.encoding.anchors import Anchors
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.drifts import Drifts
from tsgen_lightning.encoding.episodes import Episodes
from tsgen_lightning.encoding.life_profiles import LifeProfiles
from tsgen_lightning.encoding.linear import LinearMean
from tsgen_lightning.encoding.profiles import Profiles
from tsgen_lightning.encoding.roster import Roster
from tsgen_lightning.encoding.rules.balances import Balance
from tsgen_lightning.encoding.rules.clock import FromTime, SecondTime
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.formulas import Lookup, Product, Transformed
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.rules.lookups import Inapplicable
from tsgen_lightning.encoding.rules.order import Order
from tsgen_lightning.encoding.rules.sums import OneHot, Sum
from tsgen_lightning.encoding.rules.walks import Walk
from tsgen_lightning.encoding.rules.zeros import ZeroHours
from tsgen_lightning.encoding.volatility import Volatility
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.population.census import Census
from tsgen_lightning.population.life import Life
from tsgen_lightning.timeaxis.axis import TimeAxis

_KINDS = Counter, Balance, FromTime, SecondTime, ZeroHours, Sum, OneHot, Order, Hold, Walk
_RULES = {kind.__name__: kind for kind in (*_KINDS, Product, Transformed, Lookup, Inapplicable)}
_OPTIONAL = {
    "episodes": Episodes,
    "anchors": Anchors,
    "roster": Roster,
    "profiles": Profiles,
    "life": Life,
    "drifts": Drifts,
}
_COLUMN_LISTS = ("columns", "static", "covariates", "summaries")


def as_plain(fields: dict[str, Any]) -> dict[str, Any]:
    stored = dict(fields)
    stored |= {name: [column.to_dict() for column in stored[name]] for name in _COLUMN_LISTS}
    stored |= {
        name: stored[name] and asdict(stored[name]) for name in ("mean", "census", *_OPTIONAL)
    }
    stored["rules"] = [[type(rule).__name__, asdict(rule)] for rule in stored["rules"]]
    stored["volatility"] = [asdict(part) for part in stored["volatility"]]
    return stored | {"axis": stored["axis"].to_dict(), "layout": stored["layout"].to_dict()}


def from_plain(stored: dict[str, Any]) -> dict[str, Any]:
    parts: dict[str, Any] = {
        name: [Column.from_dict(column) for column in stored[name]] for name in _COLUMN_LISTS
    }
    parts["axis"] = TimeAxis.from_dict(stored["axis"])
    parts["layout"] = Layout.from_dict(stored["layout"])
    parts["mean"] = None if stored["mean"] is None else LinearMean.from_dict(stored["mean"])
    by_life = {"profiles": LifeProfiles} if "basis" in (stored.get("profiles") or ()) else {}
    parts |= {
        name: stored.get(name) and kind(**stored[name])
        for name, kind in (_OPTIONAL | by_life).items()
    }
    parts["census"] = stored.get("census") and Census.from_dict(stored["census"])
    parts["rules"] = [_RULES[name](**rule) for name, rule in stored["rules"]]
    parts["volatility"] = [Volatility(**part) for part in stored.get("volatility", [])]
    return stored | parts
