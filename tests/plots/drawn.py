"""Read back what a plot has drawn."""

import numpy as np
import pandas as pd

from broompy import plots


def points(ax):
    """Every scattered point, as rows of x and y."""
    clouds = [each for each in ax.collections if type(each).__name__ == "PathCollection"]
    return np.concatenate([np.asarray(cloud.get_offsets()) for cloud in clouds])


def segments(ax):
    bundles = [each for each in ax.collections if type(each).__name__ == "LineCollection"]
    return [segment for bundle in bundles for segment in bundle.get_segments()]


def band(ax, position=0):
    """The lower and upper edge at each x of a filled band."""
    fills = [each for each in ax.collections if "Poly" in type(each).__name__]
    corners = pd.DataFrame(fills[position].get_paths()[0].vertices, columns=["x", "y"])
    return corners.groupby("x")["y"].agg(["min", "max"]).to_numpy().T


def words(texts):
    return [text.get_text() for text in texts]


def legend(owner):
    return words(
        (owner.legends[0] if hasattr(owner, "legends") else owner.get_legend()).get_texts()
    )


def diagnostics_table(fit):
    """The points of all four panels, with the height of any smooth line at each."""
    parts = []
    figure = plots.diagnostics(fit)
    for number, ax in enumerate(figure.axes, 1):
        x, y = points(ax).T
        smooth = np.nan if number == 2 else np.interp(x, *ax.lines[number == 4].get_data())
        part = pd.DataFrame({"panel": number, "x": x, "y": y, "smooth": smooth})
        parts.append(part.sort_values("y") if number == 2 else part)
    plots.canvas.pyplot().close(figure)
    return pd.concat(parts)
