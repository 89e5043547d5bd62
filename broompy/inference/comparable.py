"""Refuse to compare fits whose deviances measure different things."""

from typing import Any

import numpy as np

from broompy.formula.model_frame import WEIGHTS
from broompy.models.base import Model
from broompy.numerics.multinomial import share_name
from broompy.numerics.resamples import Resampling
from broompy.numerics.tiles import Tiles


def check_comparable(first: Model, other: Model, position: int) -> None:
    """`other` is the fit at `position`, counted from 1."""
    both = f"Fits 1 and {position}"
    if first.kind != other.kind:
        raise ValueError(
            f"{both} are different kinds of model, {first.kind} and {other.kind}, so their "
            "deviances can't be compared. Fit both in one way, or compare the AIC from `glance`."
        )
    keys, other_keys = first.sample.keys, other.sample.keys
    if (keys is None) != (other_keys is None) or not (keys is None or keys.equals(other_keys)):
        raise ValueError(f"{both} don't have the same groups. Fit both to one groupby.")
    if _draws(first) != _draws(other):
        raise ValueError(f"{both} have different resamples. Give both the same rows and `seed`.")
    if isinstance(first.sample.rows, Tiles) != isinstance(other.sample.rows, Tiles):
        raise ValueError(f"{both} come from memory and from partitions. Fit both to one source.")
    if not first.sample.has_rows_of(other.sample):
        ours, theirs = first.sample.sizes.sum(), other.sample.sizes.sum()
        counts = f"{ours:,} and {theirs:,}" if ours != theirs else f"{ours:,} each"
        raise ValueError(
            f"{both} use different rows ({counts}). Missing values are the usual cause: fit both "
            "to `data.dropna(subset=[...])`, listing the variables of the larger model."
        )
    responses = [batch.design.recipe.response.label for batch in (first, other)]
    shares = range(len(first.design.response_columns))
    vectors = ["y", *map(share_name, shares)]
    if not all(_agree(first, other, name, responses[0] == responses[1]) for name in vectors):
        raise ValueError(
            f"{both} have different responses: the values of `{responses[0]}` in one are not those "
            f"of `{responses[1]}` in the other. Fit both to one response, on the same rows."
        )
    weights = [batch.design.recipe.variables.get(WEIGHTS) for batch in (first, other)]
    if not _agree(first, other, "weights", len({w and w.label for w in weights}) == 1):
        raise ValueError(f"{both} have different weights. Give both the same `weights`.")


def _draws(batch: Model) -> object:
    rows = batch.sample.rows
    order = rows.layout.order if isinstance(rows, Tiles) else None
    return order.origin if isinstance(order, Resampling) else None


def _agree(first: Model, other: Model, vector: str, is_spelt_alike: bool) -> bool:
    """Partitions of one source agree if the expressions do. Rows in memory are compared."""
    ours, theirs = first.sample.rows, other.sample.rows
    if not (isinstance(ours, Tiles) and isinstance(theirs, Tiles)):
        return is_spelt_alike
    return bool(np.all(_used(ours, vector) == _used(theirs, vector)))


def _used(tiles: Tiles, vector: str) -> Any:
    if vector not in tiles.vectors:
        return 1
    order = tiles.layout.order
    rows = order if isinstance(order, np.ndarray | None) else order.population
    return tiles.vectors[vector] if rows is None else tiles.vectors[vector].take(rows)
