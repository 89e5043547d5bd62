"""A sample's rows, drawn or shuffled many times over, as one batch for the least-squares core."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.formula.design import Design
from broompy.frames.groups import check_key_names, find_groups
from broompy.frames.typing import Integers
from broompy.models.binding import Binding, refuse_unknown_groups
from broompy.models.sample import MemorySample, Sample
from broompy.numerics.resamples import Resampling
from broompy.numerics.tiles import Block, Layout, Tile, Tiles


@dataclass(frozen=True, eq=False, kw_only=True)
class Derived(MemorySample):
    """Rows from `source`, which knows how to code them, whichever library made it."""

    source: Sample

    @classmethod
    def of(cls, source: Sample, keys: pd.DataFrame | None, **more: Any) -> Self:
        assert isinstance(source, MemorySample)
        shared = source.design, source.read_response, keys, source.in_memory("This"), source.added
        return cls(*shared, source=source, **more)

    def new_rows(self, **options: Any) -> Callable[[pd.DataFrame], Binding]:
        return self.source.new_rows(**options)

    def with_design(self, design: Design) -> Self:
        source, own = self.source.with_design(design), self.binding.tiles
        coded = source.in_memory("This").tiles
        tiles = Tiles(coded.predictors, own.vectors, own.layout, coded.split)
        return replace(
            self, design=design, source=source, binding=replace(self.binding, tiles=tiles)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Overlapping(Derived):
    """Problems that each have some of the rows, as `layout` says."""

    layout: Layout

    def check_rows_are_data(self, wanted: str) -> None:
        raise TypeError(f"{wanted} doesn't apply to resamples, which were drawn row by row.")

    @cached_property
    def rows(self) -> Tiles:
        return self.binding.tiles.with_layout(self.layout)


class Resampled(Overlapping):
    """A problem for each line of `draws`, keyed by `replicate`."""

    @property
    def draws(self) -> Resampling:
        assert isinstance(self.layout.order, Resampling)
        return self.layout.order

    def take(self, item: int) -> MemorySample:
        return self._alone(self.binding, self.draws.resample(item))

    def _alone(self, binding: Binding, rows: Integers) -> Derived:
        """One replicate is the fit's own data, with some rows as its `subset`."""
        design = replace(self.design, positions=rows)
        tiles = binding.tiles.with_layout(Layout.of(len(rows), rows, None, 1))
        binding = _at(replace(binding, tiles=tiles), rows)
        return replace(Derived.of(self.source, None), design=design, binding=binding)

    def map(self, work: Callable[[Binding], pd.DataFrame]) -> pd.DataFrame:
        assert self.keys is not None
        return led_by_keys(self.keys, self._rows_of_all(work))

    def _rows_of_all(self, work: Callable[[Binding], pd.DataFrame]) -> pd.DataFrame:
        return work(_at(replace(self.binding, tiles=self.rows), self._all_drawn()))

    def _all_drawn(self) -> Integers:
        return self.draws.draw(self.layout.starts, len(self.draws.population)).ravel()

    def arguments(self) -> dict[str, Any]:
        raise TypeError("Resamples can't be updated. Update their `.original`, and draw again.")

    def augment(self, *_: Any) -> Any:
        raise TypeError("Each resample has rows of its own. Leave `data` out, or pass `newdata=`.")

    def new_rows(self, **options: Any) -> Callable[[pd.DataFrame], Binding]:
        """All resamples share one design, and a row's `replicate` says only who predicts it."""
        bind_shared, keys = self.source.new_rows(**options), self.keys
        assert keys is not None

        def bind(frame: pd.DataFrame) -> Binding:
            binding, owners = bind_shared(frame), find_groups(keys, frame)
            refuse_unknown_groups(keys, frame.iloc[np.flatnonzero(owners < 0)])
            layout = Layout.of(len(binding.model_frame), binding.kept, owners, len(keys))
            return replace(binding, tiles=binding.tiles.with_layout(layout))

        return bind


class Shuffled(Resampled):
    """Every problem has the same rows, and only the response comes from the drawn ones."""

    @cached_property
    def rows(self) -> Tiles:
        tiles = self.binding.tiles
        return _ShuffledTiles(tiles.predictors, tiles.vectors, self.layout, tiles.split)

    def take(self, item: int) -> MemorySample:
        old, sources = self.binding.tiles, _sources(self.binding, self.draws, item)
        vectors = old.vectors | _response_at(old.vectors, slice(None), sources)
        tiles = Tiles(old.predictors, vectors, old.layout, old.split)
        frame = shuffled_frame(self.binding, self.draws, item)
        binding = self._showing(self.draws.resample(item), frame, tiles)
        return self._alone(binding, self.draws.population)

    def _rows_of_all(self, work: Callable[[Binding], pd.DataFrame]) -> pd.DataFrame:
        binding = self._showing(self._all_drawn(), self.binding.frame, self.rows)
        return work(_at(binding, np.tile(self.draws.population, self.draws.times)))

    def _showing(self, drawn: Integers, frame: pd.DataFrame, tiles: Tiles) -> Binding:
        old = self.binding
        return _ShuffledBinding(frame, None, old.model_frame, tiles, drawn=_at(old, drawn))


@dataclass(frozen=True, kw_only=True)
class _ShuffledBinding(Binding):
    """Rows that show the responses of the `drawn` ones."""

    drawn: Binding

    def model_columns(self) -> dict[str, Any]:
        recipe, drawn = self.model_frame.recipe, self.drawn.model_columns()
        names = {recipe.response.column_name, *recipe.columns_of([recipe.response.label])}
        return super().model_columns() | {name: drawn[name] for name in names & drawn.keys()}


class _ShuffledTiles(Tiles):
    def _tile(self, block: Block) -> Tile:
        draws = self.layout.order
        if not isinstance(draws, Resampling):
            return super()._tile(block)
        in_place = Layout(self.layout.starts * 0, self.layout.sizes, draws.population)
        own = block._replace(starts=block.starts % len(draws.population))
        tile = self.with_layout(in_place)._tile(own)
        moved = _response_at(self.vectors, in_place.rows(own), self.layout.rows(block))
        extra = tile.extra | {name: moved.pop(name) for name in tile.extra.keys() & moved}
        return replace(tile, block=block, extra=extra, **moved)


def _response_at(vectors: dict[str, Any], rows: Any, sources: Any) -> dict[str, Any]:
    """Give `rows` the responses of `sources`. Trials belong to a response, and weigh on its row."""
    moved = {"y": vectors["y"][sources]}
    if "trials" in vectors:
        moved["trials"] = vectors["trials"][sources]
        prior = vectors["weights"][rows] / np.where((own := vectors["trials"][rows]) > 0, own, 1)
        moved["weights"] = prior * moved["trials"]
    return moved


def shuffled_frame(binding: Binding, draws: Resampling, item: int) -> pd.DataFrame:
    """Return a fit's data with the columns of its response in the order of one permutation."""
    recipe, sources = binding.model_frame.recipe, _sources(binding, draws, item)
    frame = binding.frame.copy(deep=False)
    for name in recipe.columns_of([recipe.response.label]):
        frame[name] = frame[name].array.take(sources)
    return frame


def _sources(binding: Binding, draws: Resampling, item: int) -> Integers:
    sources = np.arange(len(binding.frame))
    sources[draws.population] = draws.resample(item)
    return sources


def _at(binding: Binding, rows: Integers) -> Binding:
    return replace(binding, codes=None, model_frame=replace(binding.model_frame, kept=rows))


def led_by_keys(keys: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Put the keys before `rows`, which has equally many for each."""
    check_key_names(keys, rows.columns)
    leading = keys.take(np.arange(len(keys)).repeat(len(rows) // len(keys))).set_axis(rows.index)
    keyed = pd.concat([leading, rows], axis=1)
    keyed.attrs = rows.attrs
    return keyed
