"""Read formula text into a tree with R's grammar, and spell a tree as R would."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from broompy.conditions import FormulaError
from broompy.frames.levels import number_label

MAX_LENGTH = 200_000
MAX_DEPTH = 50


@dataclass(frozen=True)
class Node:
    start: int = field(kw_only=True, compare=False)
    end: int = field(kw_only=True, compare=False)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class Literal(Node):
    value: float | bool | str | None
    spelling: str


@dataclass(frozen=True)
class Prefix(Node):
    """A sign, a negation, or with the operator "(" a pair of parentheses."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True)
class Chain(Node):
    """Operators of one precedence, applied left to right. Flat, so long sums don't nest."""

    first: Node
    rest: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.first, *(operand for _, operand in self.rest))


@dataclass(frozen=True)
class Call(Node):
    """A function's call, or with the function "[" a name and its index."""

    function: str
    arguments: tuple[tuple[str | None, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(argument for _, argument in self.arguments)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


PRECEDENCE = {
    operator: precedence
    for precedence, operators in enumerate(
        ["| ||", "& &&", "", "== != < > <= >=", "+ -", "* /", "%in% %% %/%", ":", "", "^"], 1
    )
    for operator in operators.split()
}
_PREFIX_PRECEDENCE = {"!": 3, "-": 9, "+": 9}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_CONSTANTS: dict[str, tuple[float | bool | None, str]] = {
    **dict.fromkeys(["TRUE", "True"], (True, "TRUE")),
    **dict.fromkeys(["FALSE", "False"], (False, "FALSE")),
    "NULL": (None, "NULL"),
    "NA": (float("nan"), "NA"),
    "NaN": (float("nan"), "NaN"),
    "Inf": (float("inf"), "Inf"),
}
_RESERVED = {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
_RESERVED |= {spelling for _, spelling in _CONSTANTS.values()}
# \w leaves out the combining marks that accents and Indic vowels are written with.
_NAME = r"(?:[^\W\d]|\.(?![0-9]))[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:[A-Za-z]+::)?{_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|//|%in%|%/%|%%|[=!<>]=|&&|\|\||[-+*/^:~()\[\],=!<>&|])""",
    re.VERBOSE | re.DOTALL,
)
_BACKTICKS = (
    "Join terms with `+`, and put backticks around a name with spaces or symbols: `my column`."
)
NO_INDEXING = (
    "Only parameters and lists in `env` take an index. Filter the frame, and name a column."
)
_HINTS = {
    "[": NO_INDEXING,
    "%": "The remainder is `%%`. A name with this sign needs backticks: `growth %`.",
    "//": "Whole-number division is `%/%`.",
    "=": "Write `==` to compare, and `~` after the response.",
    "~": "A formula has one `~`, after the response. For not, write `!`.",
    ",": "Join terms with `+`.",
    "if": "Write `ifelse(test, yes, no)`.",
    ")": "Check that the parentheses match and no operand is missing.",
    **dict.fromkeys("*/^:", "An operand is missing before it."),
    **dict.fromkeys("'\"`", "This quote is empty or never closed."),
    **dict.fromkeys(["and", "or", "not"], "Write `&`, `|` and `!` for and, or and not."),
    **{
        typeset: f"It only looks like `{plain}`, as happens in text copied from slides. Retype it."
        for plain, lookalikes in {
            "~": "\u02dc\u223c\uff5e",
            "-": "\u2010\u2013\u2014\u2212",
            "*": "\u00d7\u2217",
            '"': "\u2018\u2019\u201c\u201d",
        }.items()
        for typeset in lookalikes
    },
}


def located(problem: str, text: str, start: int, end: int) -> FormulaError:
    """Make an error that points at `text[start:end]`."""
    problem = re.sub(r"``([^`]+)``", r"`\1`", problem)  # A label may bring its own backticks.
    left = max(start - 40, 0)
    end = min(end, start + 80)
    shown = re.sub(r"\s", " ", text[left : end + 40])
    return FormulaError(
        f"{problem}\n    {shown}\n    {' ' * (start - left)}{'^' * max(end - start, 1)}"
    )


def parse_formula(text: str) -> tuple[Node | None, Node]:
    """Return the two sides. The left one is None in a formula like `~ x + z`."""
    parser = _Parser(text)
    left = None if parser.next.text == "~" else parser.expression()
    parser.expect("~", "A formula needs `~` between the response and the predictors.")
    right = parser.expression()
    parser.expect("")
    return left, right


def parse_expression(text: str) -> Node:
    """Read one expression, such as `1 / x`."""
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("")
    return node


class _Parser:
    """Precedence climbing over the tokens."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FormulaError(
                f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
                "`y ~ .` stands for all the other columns."
            )
        self.text = text
        self.tokens = list(self._tokenize())[::-1]
        self.depth = 0

    def _tokenize(self) -> Iterator[Token]:
        position = 0
        while position < len(self.text):
            match = _TOKEN.match(self.text, position)
            if match is None:
                raise self.unexpected(Token("symbol", self.text[position], position, position + 1))
            if match.lastgroup != "space":
                yield Token(
                    str(match.lastgroup), {"**": "^"}.get(match[0], match[0]), *match.span()
                )
            position = match.end()
        yield Token("end", "", position, position)

    @property
    def next(self) -> Token:
        return self.tokens[-1]

    def unexpected(
        self, token: Token, if_ended: str = "The formula ends too early."
    ) -> FormulaError:
        hint = _HINTS.get(token.text, _BACKTICKS)
        if token.text == "$":
            named = re.match(f"{_NAME}|`[^`]+`", self.text[token.end :])
            hint = f"Name the column alone, as `{named[0] if named else 'x'}`, and pass `data`."
        problem = if_ended if token.kind == "end" else f"Unexpected `{token.text[:40]}`. {hint}"
        return located(problem, self.text, token.start, token.end)

    def expect(self, text: str, if_ended: str = "A bracket is never closed.") -> Token:
        if self.next.text != text:
            raise self.unexpected(self.next, if_ended)
        return self.tokens.pop()

    def expression(self, lowest: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = (
                f"The formula nests more than {MAX_DEPTH} deep. Compute this part as a column."
            )
            raise located(problem, self.text, self.next.start, self.next.end)
        node = self.operand()
        while (precedence := PRECEDENCE.get(self.next.text, -1)) >= lowest:
            node = self.chain(node, precedence)
        self.depth -= 1
        return node

    def chain(self, first: Node, precedence: int) -> Chain:
        rest: list[tuple[str, Node]] = []
        while PRECEDENCE.get(self.next.text) == precedence:
            operator = self.tokens.pop()
            if rest and precedence == PRECEDENCE["<"]:
                problem = "Comparisons can't be chained. Write `a < x & x < b`."
                raise located(problem, self.text, operator.start, operator.end)
            groups_rightwards = operator.text == "^"
            rest.append((operator.text, self.expression(precedence + (not groups_rightwards))))
        return Chain(first, tuple(rest), start=first.start, end=rest[-1][1].end)

    def operand(self) -> Node:
        token = self.tokens.pop()
        kind, text, start, end = token
        if text in _PREFIX_PRECEDENCE:
            inner = self.expression(_PREFIX_PRECEDENCE[text])
            return Prefix(text, inner, start=start, end=inner.end)
        if text == "(":
            return Prefix(text, self.expression(), start=start, end=self.expect(")").end)
        if text == "[":
            return self.call("c", start, "]")
        if kind == "number":
            value = float(text.removesuffix("L"))
            is_integer = text.endswith("L") and value < 2**31 and value.is_integer()
            spelling = f"{value:.0f}L" if is_integer else number_label(value)
            return Literal(value, spelling, start=start, end=end)
        if kind == "text":
            return Literal(_unquote(text), _quote(_unquote(text), '"'), start=start, end=end)
        if text in _CONSTANTS:
            return Literal(*_CONSTANTS[text], start=start, end=end)
        if kind == "name" and self.next.text == "(":
            self.tokens.pop()
            match call := self.call(text, start, ")"):
                case Call("Q", ((None, Literal(value=str(quoted))),)):
                    return Name(quoted, start=start, end=call.end)
            return call
        if kind not in ("name", "quoted"):
            raise self.unexpected(token)
        name = Name(_unquote(text) if kind == "quoted" else text, start=start, end=end)
        if self.next.text != "[":
            return name
        index = self.call(self.tokens.pop().text, start, "]")
        return replace(index, arguments=((None, name), *index.arguments))

    def call(self, function: str, start: int, closing: str) -> Call:
        arguments: list[tuple[str | None, Node]] = []
        while self.next.text != closing:
            if arguments:
                self.expect(",")
            keyword = None
            if self.next.kind == "name" and self.tokens[-2].text == "=":
                keyword = self.tokens.pop().text
                self.tokens.pop()
            left_out = Literal(None, "", start=self.next.start, end=self.next.end)
            arguments.append((keyword, left_out if self.next.text == "," else self.expression()))
        return Call(function, tuple(arguments), start=start, end=self.tokens.pop().end)


def _unquote(quoted: str) -> str:
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), quoted[1:-1])


def _quote(text: str, mark: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\t", "\\t")
    return mark + escaped.replace(mark, "\\" + mark) + mark


_PLAIN_NAME = re.compile(f"(?!_)((MASS|stats)::)?{_NAME}")


def spell(node: Node, *, verbatim: bool = False) -> str:
    """Write `node` as R labels a term. `verbatim` keeps the L of `3L`, as R's formulas do."""

    def part(child: Node) -> str:
        return spell(child, verbatim=verbatim)

    match node:
        case Name(name):
            plain = _PLAIN_NAME.fullmatch(name) and name not in _RESERVED
            return name if plain else _quote(name, "`")
        case Literal(value, spelling):
            return spelling if verbatim or value is None else spelling.removesuffix("L")
        case Prefix(operator, operand):
            return f"({part(operand)})" if operator == "(" else operator + part(operand)
        case Chain(first, rest):
            return part(first) + "".join(
                (operator if operator in _UNSPACED else f" {operator} ") + part(operand)
                for operator, operand in rest
            )
        case Call(function, arguments):
            parts = [f"{key} = {part(value)}" if key else part(value) for key, value in arguments]
            if function == "[":
                return f"{parts[0]}[{', '.join(parts[1:])}]"
            return f"{function}({', '.join(parts)})"
    raise TypeError(node)


def spell_formula(left: Node | None, right: Node) -> str:
    return f"{spell(left, verbatim=True) if left else ''} ~ {spell(right, verbatim=True)}".strip()


def is_bar(node: Node) -> bool:
    """Whether `node` is `a | b` or `a || b`, which as a term is a random effect."""
    return isinstance(node, Chain) and node.rest[0][0] in ("|", "||")


def walk(node: Node) -> Iterator[Node]:
    """Yield `node` and everything in it, in written order."""
    yield node
    for child in node.children:
        yield from walk(child)


def names_in(node: Node) -> list[str]:
    """Return the distinct names that `node` reads, in written order."""
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))
