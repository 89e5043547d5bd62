"""Draw the gallery from the code on its page: `python vignettes/figures/draw.py`.

A picture is the last figure of the Python block that comes before its link.
"""

import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

PAGE = Path(__file__).parents[1] / "plots.md"
BLOCK_OR_LINK = re.compile(
    r"^```python\n(.*?)^```|^!\[[^]]*\]\((figures/[\w-]+\.png)\)", re.S | re.M
)


def save(path):
    plt.savefig(drawn := io.BytesIO(), format="png", dpi=90)
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


if __name__ == "__main__":
    plt.switch_backend("agg")
    names = {}
    for code, link in BLOCK_OR_LINK.findall(PAGE.read_text(encoding="utf-8")):
        if link:
            save(PAGE.parent / link)
        else:
            plt.close("all")
            exec(code, names)
