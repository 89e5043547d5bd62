"""Write the tables of coming-from-r.md from `spellings`: `python -m tests.docs.phrase_book`."""

import re
from pathlib import Path

from broompy import spellings

PAGE = Path(__file__).parents[2] / "vignettes/coming-from-r.md"


def table(phrases, form="`{}`", heading="broompy"):
    cells = ([form.format(side).replace("|", r"\|") for side in p[1:]] for p in phrases)
    return "\n".join([f"| R | {heading} |", "|:--|:--|", *(f"| {a} | {b} |" for a, b in cells)])


def with_tables(text):
    """Fill what lies between `<!-- NAME -->` and `<!-- end -->`."""
    sections = spellings.FUNCTIONS | {"Arguments": spellings.OPTIONS}
    parts = {
        "phrases": "\n\n".join(f"## {name}\n\n{table(rows)}" for name, rows in sections.items()),
        "lacking": table(spellings.LACKING, "{}", "Use"),
    }
    for name, part in parts.items():
        before, _, after = re.split(f"(?s)<!-- {name} -->(.*?)<!-- end -->", text)
        text = f"{before}<!-- {name} -->\n\n{part}\n\n<!-- end -->{after}"
    return text


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
