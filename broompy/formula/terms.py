"""R's term algebra: from a formula's text to its variables and its ordered terms."""

import functools
import itertools
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from broompy.conditions import FormulaError, FormulaWarning, warn
from broompy.formula.syntax import (
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Prefix,
    is_bar,
    located,
    names_in,
    parse_formula,
    spell,
    spell_formula,
)

MAX_COLUMNS = 5000
# Products that mostly repeat or cancel could otherwise take minutes without passing that limit.
MAX_EXPANSION = 2_000_000

_PRODUCTS = {"*", ":", "/", "%in%"}


@dataclass(frozen=True)
class Variable:
    """One expression of the model frame. `text` is what `node` was read from."""

    node: Node
    label: str
    text: str

    @property
    def column_name(self) -> str:
        return self.node.name if isinstance(self.node, Name) else spell(self.node, verbatim=True)

    @property
    def is_offset(self) -> bool:
        return isinstance(self.node, Call) and self.node.function == "offset"

    def error(self, problem: str) -> FormulaError:
        return located(problem, self.text, self.node.start, self.node.end)


@dataclass(frozen=True)
class Term:
    """An interaction of variables, by position, and for each whether a factor gets contrasts."""

    label: str
    variables: tuple[int, ...]
    contrasted: tuple[bool, ...]


@dataclass(frozen=True)
class Terms:
    """A formula's structure. The response, if there is one, is the first variable."""

    formula: str
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    has_response: bool
    has_intercept: bool


def read_terms(text: str, columns: Sequence[Hashable], *, allow_bars: bool = False) -> Terms:
    """Expand a formula. `columns` are what `.` may stand for."""
    terms, cautions = _expand(text, tuple(columns), allow_bars)
    for caution in cautions:
        warn(caution, FormulaWarning)
    return terms


@lru_cache(maxsize=32)
def _expand(text: str, columns: tuple[Hashable, ...], allow_bars: bool) -> tuple[Terms, list[str]]:
    """Cached, because simulations and loops over groups fit one formula many times."""
    left, right = parse_formula(text)
    algebra = _Algebra(text, columns, names_in(left) if left else [])
    response = algebra.variable(left) if left else 0
    expanded = algebra.expand(right)
    variables = tuple(algebra.variables)
    offsets = sum(1 << i for i, variable in enumerate(variables) if variable.is_offset)
    ordered = sorted((term for term in expanded if not term & offsets), key=int.bit_count)
    if response in ordered:
        algebra.cautions.append(
            f"The response `{variables[0].column_name}` is also among the predictors, and was "
            "dropped."
        )
    terms = tuple(term for bits, term in _coded(ordered, variables) if bits != response)
    if offsets & ~_union(expanded):
        algebra.cautions.append(
            "As in R, subtracting an offset doesn't remove it. Write the formula without it."
        )
    formula = spell_formula(left, algebra.without_dot(right) if algebra.dot else right)
    for variable in variables[left is not None :]:
        if is_bar(variable.node) and not allow_bars:
            raise variable.error(
                f"`{variable.label}` is a random effect, which `lmer` and `glmer` fit. For a fixed "
                "effect of each group write `+ factor(group)`, and for a logical or `I(a | b)`."
            )
    expansion = Terms(formula, variables, terms, left is not None, algebra.has_intercept)
    return expansion, algebra.cautions


def _coded(ordered: list[int], variables: Sequence[Variable]) -> Iterator[tuple[int, Term]]:
    """R's rule: contrasts where the rest of the term is empty or inside an earlier term."""
    # Sets of earlier terms are bits too: `holding[v]` has those that contain variable v.
    holding = [0] * len(variables)
    for position, bits in enumerate(ordered):
        members = _members(bits)
        with_all, lacking_one = (1 << position) - 1, 0
        for member in members:
            lacking_one = (lacking_one & holding[member]) | with_all
            with_all &= holding[member]
        contrasted = [len(members) == 1 or bool(lacking_one & ~holding[m]) for m in members]
        label = ":".join(variables[member].label for member in members)
        yield bits, Term(label, members, tuple(contrasted))
        for member in members:
            holding[member] |= 1 << position


def _members(bits: int) -> tuple[int, ...]:
    members = []
    while bits:
        members.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return tuple(members)


class _Algebra:
    """Expands operators over lists of terms. A term is a set of variables, as bits of an int."""

    def __init__(self, text: str, columns: Sequence[Hashable], responses: list[str]) -> None:
        self.text = text
        self.columns = columns
        self.responses = responses
        self.variables: list[Variable] = []
        self.bits: dict[str, int] = {}
        self.has_intercept = True
        self.cautions: list[str] = []
        self.dot: list[int] = []
        self.steps = 0

    def error(self, problem: str, node: Node) -> FormulaError:
        return located(problem, self.text, node.start, node.end)

    def variable(self, node: Node) -> int:
        label = spell(node)
        if label not in self.bits:
            self.bits[label] = 1 << len(self.variables)
            self.variables.append(Variable(node, label, self.text))
        return self.bits[label]

    def expand(self, node: Node, adding: bool = True) -> list[int]:
        match node:
            case Name("."):
                return self.dot or self.other_columns(node)
            case Literal(value) if value in (0, 1):
                self.has_intercept = bool(value) == adding
                return []
            case Literal(None):
                return []
            case Literal(str()):
                raise self.error(f"`{spell(node)}` is text. Name a column with backticks.", node)
            case Literal():
                problem = f"`{spell(node)}` is not a term. Put arithmetic inside `I()`: `I(x/2)`."
                raise self.error(problem, node)
            case Prefix("(" | "+", operand):
                return self.expand(operand, adding)
            case Prefix("-", operand):
                self.expand(operand, not adding)
                return []
            case Chain(first, (("^", exponent),)):
                return self.power(self.expand(first, adding), exponent, node)
            case Chain(_, rest) if rest[0][0] in ("+", "-"):
                return self.sum(node, adding)
            case Chain(first, rest) if rest[0][0] in _PRODUCTS:
                terms = self.expand(first, adding)
                for symbol, operand in rest:
                    terms = self.product(terms, symbol, self.expand(operand, adding), node)
                return terms
        return [self.variable(node)]

    def other_columns(self, node: Node) -> list[int]:
        if odd := [name for name in self.columns if not isinstance(name, str)]:
            problem = f"`.` needs text column labels, not {odd[0]!r}. Use `.rename(columns=str)`."
            raise self.error(problem, node)
        names = [str(name) for name in self.columns if name not in self.responses]
        nodes = (Name(name, start=node.start, end=node.end) for name in names)
        self.dot = self.distinct(map(self.variable, nodes), node)
        return self.dot

    def sum(self, node: Chain, adding: bool) -> list[int]:
        found: dict[int, None] = {}
        for symbol, operand in [("+", node.first), *node.rest]:
            terms = self.expand(operand, adding == (symbol == "+"))
            self.spend(len(terms), node)
            for term in terms:
                if symbol == "+":
                    found[term] = None
                else:
                    found.pop(term, None)
        return self.distinct(found, node)

    def product(self, left: list[int], symbol: str, right: list[int], node: Node) -> list[int]:
        if not left:  # As in R, `1 * x` and `1 / x` have no terms.
            return []
        if symbol == "%in%":
            outer = _union(right)
            return self.distinct((term | outer for term in left), node)
        if symbol == "/":
            outer = _union(left)
            return self.distinct([*left, *(term | outer for term in right)], node)
        products = (a | b for a in left for b in right)
        return self.distinct(itertools.chain(left + right if symbol == "*" else [], products), node)

    def power(self, base: list[int], exponent: Node, node: Node) -> list[int]:
        degree = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(degree, float) or not 2 <= degree < 2**31:
            problem = (
                f"A power of terms must be 2 or more. For arithmetic write `I({spell(node)})`."
            )
            raise self.error(problem, node)
        if len(base) == 1:
            self.cautions.append(
                f"In a formula `^` crosses terms, so `{spell(node)}` means just "
                f"`{spell(node.children[0])}`. For a power, write `I({spell(node)})`."
            )
        terms = base
        for _ in range(min(int(degree) - 1, len(base) + 1)):
            terms = self.product(base, ":", terms, node)
        return terms

    def distinct(self, terms: Iterable[int], node: Node) -> list[int]:
        found: dict[int, None] = {}
        for term in terms:
            self.spend(1, node)
            found[term] = None
            if len(found) > MAX_COLUMNS:
                raise self.error(
                    f"`{spell(node)[:60]}` expands to more than {MAX_COLUMNS:,} terms, the most "
                    "columns a design may have. Use fewer variables or a lower power.",
                    node,
                )
        return list(found)

    def spend(self, steps: int, node: Node) -> None:
        self.steps += steps
        if self.steps > MAX_EXPANSION:
            raise self.error(
                f"The formula expands to more than {MAX_EXPANSION:,} terms, counting those that "
                "repeat or cancel. Write the terms that you want more directly.",
                node,
            )

    def without_dot(self, node: Node, bare: bool = True) -> Node:
        """Write `.` out, as R's `formula(fit)` does."""
        span = {"start": node.start, "end": node.end}
        match node:
            case Name("."):
                labels = [self.variables[_members(bits)[0]].label for bits in self.dot]
                joined = " + ".join(labels)
                return Literal(None, joined if bare or len(labels) < 2 else f"({joined})", **span)
            case Prefix(symbol, operand):
                return Prefix(symbol, self.without_dot(operand, symbol in "(+"), **span)
            case Chain(first, rest):
                others = tuple((symbol, self.without_dot(n, False)) for symbol, n in rest)
                return Chain(self.without_dot(first, rest[0][0] == "+"), others, **span)
        return node


def _union(terms: Iterable[int]) -> int:
    return functools.reduce(operator.or_, terms, 0)
