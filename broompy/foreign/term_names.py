"""Read the names that patsy and formulaic make, and spell them as R spells its terms."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from broompy.formula.contrasts import INTERCEPT, Pieces
from broompy.formula.syntax import Name, spell
from broompy.frames.levels import number_label

_NO_COLUMN = pd.Series(dtype=float)
_INTERCEPTS = {"Intercept", "const"}
_POLYNOMIAL = re.compile(r"(?<=\))(\.Linear|\.Quadratic|\.Cubic|\^\d+)$")
_LEVEL = re.compile(r"\[(.*?)\](?=:|$)", re.DOTALL)
_INTERVAL = re.compile(r"Interval\((.*), closed='(right|left|both|neither)'\)")
_BRACKETS = {"right": ("(", "]"), "left": ("[", ")"), "both": ("[", "]"), "neither": ("(", ")")}
_MODULES = ("np.", "numpy.", "math.")
_FUNCTIONS = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "ceil": "ceiling"}
_FUNCTIONS |= {"absolute": "abs", "minimum": "pmin", "maximum": "pmax", "where": "ifelse"}
# Each operator as R prints it, and how tightly it binds there.
_OPERATORS: dict[type, tuple[str, int]] = {
    ast.BitOr: (" | ", 1),
    ast.BitAnd: (" & ", 2),
    ast.Eq: (" == ", 3),
    ast.NotEq: (" != ", 3),
    ast.Lt: (" < ", 3),
    ast.LtE: (" <= ", 3),
    ast.Gt: (" > ", 3),
    ast.GtE: (" >= ", 3),
    ast.Add: (" + ", 4),
    ast.Sub: (" - ", 4),
    ast.Mult: (" * ", 5),
    ast.Div: ("/", 5),
    ast.Mod: ("%%", 6),
    ast.FloorDiv: ("%/%", 6),
    ast.USub: ("-", 7),
    ast.Pow: ("^", 8),
}


class Part(NamedTuple):
    """One variable in a column's name: `C(a)[T.q]` has the code `C(a)` and the level `T.q`."""

    code: str
    level: str | None


def r_terms(
    names: Iterable[object], *, formula: bool = True, data: pd.DataFrame | None = None
) -> list[str]:
    """Return R's names for all the columns of one design matrix, or for a formula's terms.

    Without a `formula` the names are the caller's own, and only the intercept's changes.
    With columns, pass `data` if it is at hand. It tells the text levels "1.0" and "True" from a
    number and a bool, and shows which of formulaic's plain columns are bools.

    >>> r_terms(["Intercept", "C(cyl)[T.6]", "a[T.q]:np.log(x)", "I(x ** 2)", 'Q("a b")'])
    ['(Intercept)', 'factor(cyl)6', 'aq:log(x)', 'I(x^2)', '`a b`']
    """
    labels = [str(name) for name in names]
    if not formula:
        return [INTERCEPT if label in _INTERCEPTS else label for label in labels]
    spelled = r_pieces([split_name(label) for label in labels], data)
    return [
        INTERCEPT if label == "Intercept" else joined(pieces)
        for label, pieces in zip(labels, spelled, strict=True)
    ]


def joined(pieces: Pieces) -> str:
    """Return a column's name."""
    return ":".join(label + suffix for label, suffix in pieces)


def r_pieces(columns: Sequence[Sequence[Part]], data: pd.DataFrame | None = None) -> list[Pieces]:
    """Return R's label and suffix for each part of all the columns of one design matrix."""
    levels: dict[str, dict[str, int]] = defaultdict(dict)
    for code, level in (part for parts in columns for part in parts):
        if level is not None:
            levels[code].setdefault(level, len(levels[code]) + 1)
    codes = {part.code for parts in columns for part in parts}
    spelled = {code: r_expression(code) for code in codes}
    variables = {code: _variable(spelled[code], data) for code in codes}
    text = {code: {v for v in variables[code].unique() if isinstance(v, str)} for code in levels}

    def suffix(code: str, level: str | None) -> str:
        if level is None:
            return "TRUE" if code not in levels and variables[code].dtype.kind == "b" else ""
        return _level(code, level, levels[code], text[code])

    return [tuple((spelled[part.code], suffix(*part)) for part in parts) for parts in columns]


@functools.lru_cache(maxsize=4096)
def r_expression(code: str) -> str:
    """Return R's label for one variable of a formula, such as its response.

    >>> r_expression("np.sqrt((x + 1) / 2.0)")
    'sqrt((x + 1)/2)'
    """
    if "::" in code:  # pyfixest already names the columns of `i()` as fixest does
        return code
    try:
        node = _parsed(code)
    except (SyntaxError, ValueError):
        return _name(code)
    if isinstance(node, ast.Call):
        return _deparse(node)
    # formulaic drops the braces of `{x * 2}` and the backticks of `x-2`, but tidies only the first.
    is_arithmetic = isinstance(node, ast.BinOp | ast.Compare) and ast.unparse(node) == code
    return f"I({_deparse(node)})" if is_arithmetic else _name(code.strip("`"))


@functools.lru_cache(maxsize=4096)
def plain_column(code: str) -> str | None:
    """Name the column that a variable is, as in `x` and `Q("a b")`."""
    match = re.fullmatch(r"`(.*)`|([\w.]+)", r_expression(code), re.DOTALL)
    return match and (match[1] or match[2])


def factor_column(code: str) -> str | None:
    """Name the column that a factor takes its levels from, as in `a` and `C(a, Sum)`."""
    return plain_column(_unfactored(r_expression(code)))


@functools.lru_cache(maxsize=4096)
def names_read(code: str) -> tuple[str, ...]:
    """Return the names in a variable's code that may be columns."""
    if name := plain_column(code):
        return (name,)
    tree = _parsed(code)
    functions = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = {}
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                names[name] = node.col_offset
            case ast.Name(name) if node not in functions:
                names[name] = node.col_offset
    return tuple(sorted(names, key=names.__getitem__))


def _parsed(code: str) -> ast.expr:
    """Parse a variable as Python, with formulaic's backticks as patsy's `Q`."""
    return ast.parse(re.sub("`([^`]*)`", lambda m: f"Q({m[1]!r})", code), mode="eval").body


def _unfactored(label: str) -> str:
    """Return the `a` of `factor(a)`, and any other label as it is."""
    return re.sub(r"^factor\((.*)\)$", r"\1", label)


def split_name(label: str) -> list[Part]:
    """Cut a name at the colons outside calls, quotes and levels."""
    parts, start, position, depth, quote = [], 0, 0, 0, ""
    while position < len(label):
        character = label[position]
        if quote or (character in "'\"`" and (depth or character == "`")):
            quote = "" if character == quote else quote or character
        elif character in "()":
            depth += 1 if character == "(" else -1
        elif not depth and (level := _LEVEL.match(label, position)):
            parts.append(Part(label[start:position], level[1]))
            position, start = level.end(), level.end() + 1
        elif not depth and label.startswith("::", position):
            position += 1
        elif not depth and character == ":":
            parts.append(_without_level(label[start:position]))
            start = position + 1
        position += 1
    return [*parts, _without_level(label[start:])] if start < len(label) else parts


def _without_level(code: str) -> Part:
    """patsy puts no brackets around the label of a polynomial contrast."""
    degree = _POLYNOMIAL.search(code)
    if degree is None:
        return Part(code, None)
    return Part(code[: degree.start()], degree[0][:2] if degree[0][0] == "." else degree[0])


def _level(code: str, level: str, numbers: dict[str, int], text: set[str]) -> str:
    """Spell a level, given the position of each level of its variable."""
    if code.startswith("C(") and re.search(r"(?i),.*(sum|helmert)", code) and level[1:2] == ".":
        return str([other for other in numbers if other[:2] == level[:2]].index(level) + 1)
    if re.match(r"(bs|cr|cc|cs|te|poly)\(", code):
        return str(numbers[level]) if len(numbers) > 1 else ""
    label = level if level in text else level.removeprefix("T.")
    if label in text:
        return label
    if bounds := _INTERVAL.fullmatch(label):  # patsy shows the bins of `pd.cut` by their repr
        opening, closing = _BRACKETS[bounds[2]]
        return opening + bounds[1] + closing
    if re.fullmatch(r"-?\d+\.0|-?\d\.?\d*e[-+]\d+|-?\d+\.\d*[1-9]", label):
        return number_label(float(label))
    return label.upper() if label in ("True", "False") else label


def _variable(label: str, data: pd.DataFrame | None) -> pd.Series:
    """Return the column that a label shows as it stands or as a factor, or else an empty one."""
    name = _unfactored(label).strip("`")
    if not isinstance(data, pd.DataFrame) or list(data.columns).count(name) != 1:
        return _NO_COLUMN
    return data[name]


def _name(name: str) -> str:
    return spell(Name(name, start=0, end=0))


def _deparse(node: ast.expr, binding: int = 0) -> str:
    """Print Python code as R would, in parentheses if it binds less tightly than `binding`."""
    match node:
        case ast.Name(name):
            return _name(name)
        case ast.Constant(bool(value)):
            return str(value).upper()
        case ast.Constant(int(value) | float(value)):
            return number_label(float(value))
        case ast.Constant(str(value)):
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        case ast.List(items) | ast.Tuple(items):
            return f"c({', '.join(map(_deparse, items))})"
        case ast.Call():
            return _deparse_call(node)
        case ast.UnaryOp(ast.USub(), operand):
            symbol, strength = _OPERATORS[ast.USub]
            code = symbol + _deparse(operand, strength)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            symbol, strength = _OPERATORS[type(op)]
            # Powers group from the right, and take a negative exponent as it stands.
            sides = (strength + 1, strength - 1) if symbol == "^" else (strength, strength + 1)
            code = _deparse(left, sides[0]) + symbol + _deparse(right, sides[1])
        case _:
            return ast.unparse(node)
    return f"({code})" if strength < binding else code


def _deparse_call(call: ast.Call) -> str:
    function = ast.unparse(call.func)
    match function, call.args:
        case "Q", [ast.Constant(str(name))]:
            return _name(name)
        case "C", [variable, *_]:
            return f"factor({_deparse(variable)})"
    if function.startswith(_MODULES):
        function = function.partition(".")[2]
        function = _FUNCTIONS.get(function, function)
    named = [f"{keyword.arg} = {_deparse(keyword.value)}" for keyword in call.keywords]
    return f"{function}({', '.join([*map(_deparse, call.args), *named])})"
