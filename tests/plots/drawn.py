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


def intervals(ax):
    """Upright intervals: where each stands, its dot and its ends."""
    dots = np.concatenate(
        [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    )
    ends = [segment[:, 1] if len(segment) == 2 else [np.nan] * 2 for segment in segments(ax)]
    return pd.DataFrame(np.hstack([dots, ends]), columns=["x", "y", "low", "high"])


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


def closed(table):
    plots.canvas.pyplot().close("all")
    return table


def calibration_table(*args, **options):
    return closed(intervals(plots.calibration(*args, **options)))


def binned_table(*args, **options):
    ax = plots.binned_residuals(*args, **options)
    return closed(pd.DataFrame(points(ax), columns=["xbar", "ybar"]).assign(se2=band(ax)[1]))


def added_table(fit):
    """Every panel's points, with the slope of its line."""
    parts = [
        pd.DataFrame(points(ax), columns=["x", "y"]).assign(
            slope=np.polyfit(*ax.lines[1].get_data(), 1)[0]
        )
        for ax in plots.added_variables(fit).axes
    ]
    return closed(pd.concat(parts))


def caterpillar_table(fit):
    ax = plots.caterpillar(fit)
    dots, names = ax.lines[1].get_xydata(), np.array(words(ax.get_yticklabels()))
    ends = np.array(segments(ax))[:, :, 0]
    rows = pd.DataFrame(
        {"level": names[dots[:, 1].astype(int)], "estimate": dots[:, 0], "low": ends[:, 0]}
    )
    return closed(rows.take(dots[:, 1].argsort()))


def diagnostics_table(fit):
    """The points of all four panels, with the height of any smooth line at each."""
    parts = []
    figure = plots.diagnostics(fit)
    for number, ax in enumerate(figure.axes, 1):
        x, y = points(ax).T
        smooth = np.nan if number == 2 else np.interp(x, *ax.lines[number == 4].get_data())
        part = pd.DataFrame({"panel": number, "x": x, "y": y, "smooth": smooth})
        parts.append(part.sort_values("y") if number == 2 else part)
    return closed(pd.concat(parts))
