"""Rewrite a formula's text: R's `update`, and the split into fixed and random effects."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from broompy.formula.syntax import (
    PRECEDENCE,
    Call,
    Chain,
    Name,
    Node,
    Prefix,
    is_bar,
    located,
    parse_formula,
    spell,
    spell_formula,
)
from broompy.formula.terms import Terms, Variable, read_terms

# A random effect: the terms left of the bar, the grouping, and whether the bar is `||`.
Bar = tuple[str, str, bool]


def update_formula(
    old: str, new: str, columns: Sequence[Hashable] = (), *, simplify: bool = True
) -> str:
    """Put each side of `old` where `new` has a dot on that side, as R's `update.formula`.

    A dot in `old` stands for the other `columns`. A nonlinear model's formula is arithmetic and
    not terms, so it needs `simplify=False`.

    >>> update_formula("y ~ a * b + (1 | g)", "log(.) ~ . - a:b + x")
    'log(y) ~ a + b + (1 | g) + x'
    """
    old_left, old_right = parse_formula(
        read_terms(old, columns, allow_bars=True).formula if simplify else old
    )
    left, right = parse_formula(new)
    if old_left is not None:
        left = old_left if left is None else _with_dot_as(old_left, left)
    updated = spell_formula(left, _with_dot_as(old_right, right))
    if not simplify:
        return updated
    summed = _as_a_sum(read_terms(updated, columns, allow_bars=True))
    return spell_formula(left, parse_formula(f"~ {summed}")[1])


def _with_dot_as(side: Node, node: Node, tightness: int = 0) -> Node:
    """Substitute, in parentheses if `side` binds less tightly than the dot's place needs."""
    match node:
        case Name("."):
            is_whole = not tightness or _tightness(side) >= tightness
            return side if is_whole else Prefix("(", side, start=side.start, end=side.end)
        case Prefix(symbol, operand):
            inner = 0 if symbol == "(" else PRECEDENCE["^"]
            return replace(node, operand=_with_dot_as(side, operand, inner))
        case Chain(first, rest):
            own = _tightness(node)
            groups_leftwards = own not in (PRECEDENCE["^"], PRECEDENCE["<"])
            first = _with_dot_as(side, first, own + (not groups_leftwards))
            rest = tuple((symbol, _with_dot_as(side, part, own + 1)) for symbol, part in rest)
            return replace(node, first=first, rest=rest)
        case Call(_, arguments):
            return replace(node, arguments=tuple((k, _with_dot_as(side, a)) for k, a in arguments))
    return node


def _tightness(node: Node) -> int:
    match node:
        case Chain(_, rest):
            return PRECEDENCE[rest[0][0]]
        case Prefix(symbol) if symbol != "(":
            return 0
    return PRECEDENCE["^"] + 1


def _as_a_sum(terms: Terms) -> str:
    def written(variable: Variable) -> str:
        has_operator = isinstance(variable.node, Chain | Prefix)
        return f"({variable.label})" if has_operator else variable.label

    labels = [":".join(written(terms.variables[i]) for i in term.variables) for term in terms.terms]
    labels += [variable.label for variable in terms.variables if variable.is_offset]
    return (" + ".join(labels) or "1") + ("" if terms.has_intercept else " - 1")


def split_bars(formula: str) -> tuple[str, list[Bar]]:
    """Return the formula of the fixed effects, and each random effect as it was written.

    >>> split_bars("y ~ x + (1 + x | school/class) + (z || year)")
    ('y ~ x', [('1 + x', 'school/class', False), ('z', 'year', True)])
    """
    left, right = parse_formula(formula)
    bars: list[Bar] = []

    def fixed_part(node: Node) -> Node | None:
        match node:
            case Chain(effects, ((symbol, group),)) if is_bar(node):
                bars.append((spell(effects), spell(group), symbol == "||"))
                return None
            case Prefix("(", operand):
                inner = fixed_part(operand)
                return inner and replace(node, operand=inner)
            case Chain(first, rest) if rest[0][0] in ("+", "-"):
                parts = [(s, fixed_part(p) if s == "+" else p) for s, p in [("+", first), *rest]]
                kept = [(sign, part) for sign, part in parts if part]
                if not kept:
                    return None
                (sign, first), *others = kept
                first = first if sign == "+" else Prefix(sign, first, start=0, end=0)
                return replace(node, first=first, rest=tuple(others)) if others else first
        return node

    fixed = fixed_part(right) or parse_formula("~ 1")[1]
    if stray := _first_bar(fixed):
        problem = "Each random effect is a term of its own, as in `y ~ x + (x | group)`."
        raise located(problem, formula, stray.start, stray.end)
    return spell_formula(left, fixed), bars


def _first_bar(node: Node) -> Node | None:
    """Inside a call, `|` means or."""
    if is_bar(node):
        return node
    inside = () if isinstance(node, Call) else node.children
    return next(filter(None, map(_first_bar, inside)), None)
