"""Draw a grid as Markdown or LaTeX, in which every label stays text."""

import re
from dataclasses import replace

from broompy.display import Column, Grid

MOST_ROWS_ON_A_PAGE = 40

# What CommonMark, GitHub, Pandoc or Quarto gives a meaning to. The backslash must come first.
_MARKDOWN_MARKS = "\\`*_[]{}|$~^@#"
_STARTS_A_TAG = re.compile(r"<(?![\d ])")
_STARTS_A_BLOCK = re.compile(r"^(\(?\w+(?=[.)]( |$))|(?=[-+:=%]))")
_LATEX_MARKS = re.compile(r"""[\\{}$&#^_%~<>|"`]|-(?=-)|'(?=')|,(?=,)""")
_LATEX_FORMS = {
    **{mark: "\\" + mark for mark in "{}$&#_%"},
    **{mark: mark + "{}" for mark in "-',"},  # two in a row would join into another character
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
}


def as_markdown(grid: Grid) -> str:
    """Draw a pipe table, with its caption in Pandoc's form."""
    grid = grid.escaped(_markdown_text)
    blocks = [f"Table: {grid.title}"] if grid.title else []
    if grid.columns:
        # A pipe table has one header row.
        flat = [
            replace(c, header=(" ".join(filter(None, c.header)),)) if c.header[1:] else c
            for c in grid.columns
        ]
        columns = [column.lines(least_width=3) for column in flat]
        lines = [f"| {line} |" for line in map(" | ".join, zip(*columns, strict=True))]
        rules = [_markdown_rule(c.align, len(x[0])) for c, x in zip(flat, columns, strict=True)]
        blocks.append("\n".join([lines[0], f"|{'|'.join(rules)}|", *lines[1:]]))
    blocks += [_STARTS_A_BLOCK.sub(r"\1\\", note.strip()) for note in grid.notes]
    return "\n\n".join(blocks)


def _markdown_rule(align: str, width: int) -> str:
    return f"{'-' if align == 'r' else ':'}{'-' * width}{'-' if align == 'l' else ':'}"


def _markdown_text(text: str) -> str:
    for mark in _MARKDOWN_MARKS:
        text = text.replace(mark, "\\" + mark)
    text = _STARTS_A_TAG.sub("&lt;", text.replace("&", "&amp;")).replace(">", "&gt;")
    # The space keeps words apart where Pandoc drops the tag, as it does for PDF and Word.
    return text.replace("--", r"\-\-").replace("\n", " <br>")


def as_latex(grid: Grid) -> str:
    """Draw with `booktabs`, and with `longtable` if the rows won't fit on a page."""
    grid = grid.escaped(lambda text: _LATEX_MARKS.sub(lambda m: _LATEX_FORMS[m[0]], text))
    title, *notes = (" ".join(text.split()) for text in (grid.title, *grid.notes))
    caption = [rf"\caption{{{title}}}"] if title else []
    below = [rf"\par\smallskip{{\footnotesize {note}}}" for note in notes]
    if not grid.columns:
        return "\n".join(filter(None, [title, *below]))

    grid = replace(grid, columns=list(map(_stacked, grid.columns)))
    columns = [column.joined(r"\rlap{{{}}}") for column in grid.columns]
    rows = [_latex_row(cells) for cells in map(" & ".join, zip(*columns, strict=True))]
    body = [line for section in grid.sections(rows) for line in (r"\midrule", *section)]
    spec = "".join(c.align + (r"@{\hspace{2em}}" if c.tails else "") for c in grid.columns)
    head = [r"\toprule", *_latex_header(grid), body.pop(0)]

    if len(rows) > MOST_ROWS_ON_A_PAGE:
        first = [caption[0] + r" \\", *head, r"\endfirsthead"] if caption else []
        lines = [rf"\begin{{longtable}}{{{spec}}}", *first, *head, r"\endhead", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{longtable}", *below])
    lines = [rf"\begin{{tabular}}{{{spec}}}", *head, *body, r"\bottomrule", r"\end{tabular}"]
    if caption or below:
        lines = [r"\begin{table}[!ht]", r"\centering", *caption, *lines, *below, r"\end{table}"]
    return "\n".join(lines)


def _latex_header(grid: Grid) -> list[str]:
    lines: list[str] = []
    for header in grid.header_rows():
        cells, underlines, start = [], "", 1
        for label, span, align, spanner in header:
            cells.append(rf"\multicolumn{{{span}}}{{{align}}}{{{label}}}" if spanner else label)
            underlines += rf"\cmidrule(lr){{{start}-{start + span - 1}}}" * bool(spanner and label)
            start += span
        lines += filter(None, [_latex_row(" & ".join(cells)), underlines])
    return lines


def _latex_row(cells: str) -> str:
    # The line before would take a leading bracket or star as its own argument.
    return ("{}" if cells.lstrip().startswith(("[", "*")) else "") + cells + r" \\"


def _stacked(column: Column) -> Column:
    """Set text of several lines as a small table of its own."""
    if "\n" not in "".join([*column.header, *column.cells]):
        return column

    def stack(text: str) -> str:
        if "\n" not in text:
            return text
        lines = text.replace("\n", r"\\{}")
        return rf"\begin{{tabular}}[t]{{@{{}}{column.align}@{{}}}}{{}}{lines}\end{{tabular}}"

    header, cells = tuple(map(stack, column.header)), list(map(stack, column.cells))
    return replace(column, header=header, cells=cells)
