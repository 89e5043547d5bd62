"""Draw a grid as HTML, Markdown or LaTeX, in which every label stays text."""

import html
import itertools
import re
from dataclasses import replace

from broompy.display.grid import SIDES, CellGrid, GridColumn

MOST_ROWS_ON_A_PAGE = 40

# Only the page's own text colour is used, so that any theme, light or dark, shows through.
# The doubled class outranks the stripes and borders that notebooks give every table.
_STYLE = """<style>
div.broompy{overflow-x:auto;margin:.5em 0}
.broompy.broompy table{border-collapse:collapse;width:auto;margin:0;color:inherit;border:0;
border-top:2px solid;border-bottom:2px solid;font-variant-numeric:tabular-nums;table-layout:auto}
.broompy.broompy caption{caption-side:top;text-align:left;color:inherit;font-weight:600;
padding:0 0 .4em}
.broompy.broompy table tr{background:none;border:0}
.broompy.broompy table :is(td,th){padding:.25em .8em;border:0;background:none;box-shadow:none;
color:inherit;vertical-align:top;max-width:none}
.broompy.broompy td[style*=right]{white-space:nowrap}
.broompy.broompy table th{font-weight:600;vertical-align:bottom}
.broompy.broompy table :is(thead,th[colspan]){border-bottom:1px solid}
.broompy.broompy table tbody+tbody{border-top:1px solid}
.broompy.broompy table tbody tr:is(:hover,:has(strong)){background:rgba(128,128,128,.15)}
.broompy.broompy table.tails tr>:is(td,th)[style*=right]{padding-right:2em}
.broompy.broompy td span{display:inline-block;width:0;text-align:left}
.broompy.broompy p{margin:.3em 0 0;font-size:.9em;opacity:.8;white-space:pre-wrap}
</style>""".replace("\n", "")
# What CommonMark, GitHub, Pandoc or Quarto gives a meaning to. The backslash must come first.
_MARKDOWN_MARKS = "\\`*_[]{}|$~^@#"
# Pandoc would curl these quotes, and join the dots. An apostrophe inside a word may curl.
_TYPOGRAPHY = re.compile(r""""|'(?:(?<!\w')|(?!\w))|\.(?=\.\.)""")
_STARTS_A_TAG = re.compile(r"<(?![\d ])")
# Pandoc passes these on to Typst, which would make a list or a heading of the cell, or one dash
# of two. A word joiner, which doesn't show, keeps them as text.
_TYPST_MARKS = re.compile(r"(?:^|(?<=\0))(?=(?:[-+/]|=+|\d+\.) )|(?<=-)(?=-)")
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


def as_html(grid: CellGrid) -> str:
    """Draw for a notebook or a web page."""
    grid = grid.escaped(html_text, "&emsp;", "<strong>{}</strong>")
    # The further classes keep MathJax from reading the text between two dollar signs.
    lines = ['<div class="broompy tex2jax_ignore mathjax_ignore">', _STYLE]
    if grid.columns:
        lines += _html_table(grid)
    elif grid.title:
        lines.append(f"<strong>{grid.title}</strong>")
    return "\n".join([*lines, *(f"<p>{note}</p>" for note in grid.notes), "</div>"])


def html_text(text: str) -> str:
    return html.escape(text).replace("\n", "<br>")


def _html_table(grid: CellGrid) -> list[str]:
    kind = ' class="tails"' if any(column.tails for column in grid.columns) else ""
    lines = [f'<table{kind} data-quarto-disable-processing="true">']
    lines += [f"<caption>{grid.title}</caption>", "<thead>"] if grid.title else ["<thead>"]
    for header in grid.header_rows():
        lines.append(f"<tr>{''.join(itertools.starmap(_html_heading, header))}</tr>")
    lines.append("</thead>")
    # Alignment is inline because some viewers drop style sheets.
    cells = "".join(f'<td style="text-align:{SIDES[c.align]}">%s</td>' for c in grid.columns)
    row = f"<tr>{cells}</tr>"
    columns = [column.joined("<span>{}</span>") for column in grid.columns]
    for section in grid.sections([row % cells for cells in zip(*columns, strict=True)]):
        lines += ["<tbody>", *section, "</tbody>"]
    return [*lines, "</table>"]


def _html_heading(label: str, span: int, align: str, spanner: bool) -> str:
    if spanner and not label:
        return "<th></th>" * span
    scope = f'colspan="{span}" scope="colgroup"' if spanner else 'scope="col"'
    return f'<th {scope} style="text-align:{SIDES[align]}">{label}</th>'


def as_markdown(grid: CellGrid, *, captioned: bool = True) -> str:
    """Draw a pipe table. The title is a caption in Pandoc's form, or else a line in bold."""
    if grid.highlighted:  # Two bold spans can't touch.
        grid = replace(grid, columns=[replace(c, cells=c.joined(), tails=()) for c in grid.columns])
    grid = grid.escaped(_markdown_text, "&emsp;", "**{}**")
    title = grid.title.strip()
    blocks = [f"Table: {title}" if captioned and grid.columns else f"**{title}**"] if title else []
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
    if any(mark in text for mark in ('"', "'", "...")):
        text = _TYPOGRAPHY.sub(r"\\\g<0>", text)
    if any(mark in text for mark in ("- ", "+ ", "/ ", "= ", ". ", "--")):
        text = _TYPST_MARKS.sub("&#8288;", text)
    # The space keeps words apart where Pandoc drops the tag, as it does for PDF and Word.
    return text.replace("\n", " <br>")


def as_latex(grid: CellGrid, label: str | None = None) -> str:
    """Draw with `booktabs`, and with `longtable` if the rows won't fit on a page."""
    grid = grid.escaped(_latex_text, r"\quad{}", r"\textbf{{{}}}")
    title, *notes = (" ".join(text.split()) for text in (grid.title, *grid.notes))
    # A label refers to the number that a caption gives, so it brings one even if that is empty.
    anchor = rf"\label{{{label}}}" if label else ""
    caption = [rf"\caption{{{title}}}{anchor}"] if title or label else []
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


def _latex_text(text: str) -> str:
    return _LATEX_MARKS.sub(lambda mark: _LATEX_FORMS[mark[0]], text)


def _latex_header(grid: CellGrid) -> list[str]:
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


def _stacked(column: GridColumn) -> GridColumn:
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
