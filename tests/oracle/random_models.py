"""Random linear models: a formula in R's syntax, its options, and frames to fit and predict."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

NUMBERS = ["x", "x", "z", "k", "twice", "`my col`", "Sepal.Length", "größe", "lambda", "`2nd`"]
POSITIVE = ["z", "z", "k", "Sepal.Length"]
FACTORS = ["a", "a", "b", "b", "o", "v", "class", "C", "`if`"]
LABELS = [
    ["b", "A", "a2", "B1"],
    ["Zoë", "zebra", "Émile", "eel"],
    ["x y", "x_1", "x-2", "X.3"],
    ["10 kg", "9 kg", "<5", "none"],
]
OF_ANY = "abs sin cos atan tanh asinh sign floor ceiling trunc round plogis I as.numeric as.integer"
OF_POSITIVE = "log log2 log10 log1p sqrt exp expm1 sinh cosh acosh"
OF_SHARES = "asin acos atanh tan qlogis"
SUMMARIES = "mean sd var min max median sum"

# In a template, {n} is a numeric expression, {p} a positive one, {l} a logical one, {f} a factor,
# {c} a constant and {d} a digit from 1 to 3. [a|b] is a choice.
ARITHMETIC = [
    "{n} [+|-|*] {n}", "{n}[/|*]{p}", "({n} - {c})[^|**]{d}", "-{p}^{c}", "{p}^-{d}", "{c} * {n}",
    "{n} [%%|%/%] [2|0.75|-3]", "({n})", "-{n}", "{l} + {l}", "{n} * ({l})", "2^-z^0.5",
]  # fmt: skip
NUMERIC_CALLS = [
    *[f"[{OF_ANY.replace(' ', '|')}]({{n}})", f"[{OF_POSITIVE.replace(' ', '|')}]({{p}})"] * 2,
    f"[{OF_SHARES.replace(' ', '|')}](z / 5)",
    f"I({{n}} [-|*] [{SUMMARIES.replace(' ', '|')}]({{p}}[|, na.rm = TRUE|, na.rm=T]))",
    "log({p}, [|base = |b=][2|10|3|exp(1)])", "[log|sqrt]({n} + 1.0005)", "atan2({n}, {p})",
    "round({n}, [|digits = ][1|2|-1])", "[pmin|pmax]({n}, [{n}|{c}|{c}, z][|, na.rm = TRUE])",
    "ifelse({l}, {n}, [{n}|{c}|NA])", "[as.numeric|as.integer]([b|o|v|day|factor(a)|{l}])",
    "as.numeric(as.character(factor(k)))", "as.numeric(day - as.Date('2020-03-01'))",
    "cut({n}, {breaks}, labels = FALSE)", "I(pi * {n})",
]  # fmt: skip
LOGICAL = [
    "{n} [>|<|>=|<=] [{c}|{n}]", "k [==|!=] {d}", "v", "!v", "{l} [&|OR] {l}", "!({l})",
    "b [==|!=] ['m'|\"n\"]", "o [>|<=|==] 'mid'", "class [<|>=] 'Q'", "k %in% [c(1, 3)|2:4|c(2, NA)]",
    "class %in% c('p', 'r')", "is.na([x|a|b])", "day > ['2020-06-15'|as.Date('2020-04-01')]",
    "x > [median|mean](x, na.rm = TRUE)", "b == class", "k == '2'", "k %in% c('1', '4')",
]  # fmt: skip
FACTOR_CALLS = [
    "[factor|as.factor|ordered|as.ordered|as.character]([k|k|big|half|{f}])", "factor({l})",
    "factor(k, [|levels = ][c(3, 1, 2)|4:1|1:6][|, ordered = TRUE])",
    "factor(k, levels = 1:4, labels = [c('d', 'c', 'b', 'a')|c('lo', 'lo', 'hi', 'hi')|'L'])",
    "factor(v, labels = c('no', 'yes'))", "[factor|ordered](class, levels = c('r', 'p', 'q'))",
    "factor(o, ordered = FALSE)", "relevel([b|factor(b)], [|ref = ]['m'|2])",
    "relevel([factor(k)|as.factor(k)], ref = ['2'|3])", "relevel([class|factor(class)], 'q')",
    "cut({n}, [{breaks}|{breaks}|2|breaks = 3][|, right = FALSE][|, include.lowest = TRUE][||, dig.lab = 2][||, ordered_result = TRUE])",
    "cut(z, quantile(z, [|probs = ][c(0, .5, 1)|0:3/3|seq(0, 1, 0.25)], na.rm = TRUE), include.lowest = TRUE)",
    "cut(x, c(-Inf, 2, Inf), [|labels = ]c('low', 'high'))", "cut(big, [3|c(0, 150000, 1e6)])",
    "cut(z, seq(0, 4.2, 0.3)[|, right = FALSE])", "C([b|factor(class)|ordered(k)], [sum|helmert|contr.poly|treatment])",
    "factor(k, levels = c(2, 1, NA))", "factor(as.Date(day) > '2020-05-01')", "as.logical(k - 2)",
    "ifelse({l}, ['yes'|class], ['no'|NA])", "I({l})", "({l})", "interaction([b|class], [v|o|k])",
]  # fmt: skip
BASES = [
    "poly({n}, [|degree = ]{d}[||, raw = TRUE])", "poly(x, z, degree = [1|2][|, raw = TRUE])",
    "scale({n}[||, center = FALSE|, scale = FALSE|, 1, 2|, center = {c}])",
    "bs([x|z|log(z)][|, df = 4|, 5|, knots = 1.2|, degree = 1, df = 3|, df = 4, degree = 2][|||, intercept = TRUE])",
    "ns([x|z|log(z)][|, df = 2|, 3|, knots = c(1, 1.2)][|||, intercept = TRUE][||, Boundary.knots = c(0.2, 3)])",
    "[ns|bs]([k|day], df = 4)", "splines::ns(z, 2)", "cbind(x, [z|log(z)|root = sqrt(z)])",
]  # fmt: skip
TERMS = [
    *["{t} + {t}"] * 5, *["{t}[:| * ]{t}"] * 4, "{t} - {t}", "{t}/{t}", "{t} %in% {t}", "({t})",
    "({t} + {t})[^2|^3|**2]", "({t} + {t})[:|*|/]{t}", "{t}[:|*|/| %in% ]({t} + {t})",
    "{t} [- 1|+ 0|+ 1|- 0]", "[0|-1|1] + {t}", "{t} + offset({n})",
]  # fmt: skip
TEMPLATES = {
    "c": ["[2|0.5|1.50|1e-1|3L|.25|2.0|1e0]"],
    "d": ["[1|2|3]"],
    "breaks": ["[c(-Inf, 1, 2.5, Inf)|c(0, 2, 4)|-1:4|seq(0, 6, by = 2)|seq(0, 5, length.out = 4)|c(3, 1, 100)]"],
    "response": ["y"] * 8 + ["[log(z)|y - x|y/z|-y|y * 2|I(y > 3)|sqrt(abs(y))|y^2|scale(y)|passed|`my col`]"],
    "dot": ["[.|.|.^2|. - x|. + {t}|{t} + .|. * {t}|.:{t}|(.)^2 - x:a|0 + .|. - 1|log(z) + . - z]"],
}  # fmt: skip


@dataclass(frozen=True)
class Model:
    formula: str
    options: dict
    data: pd.DataFrame
    newdata: pd.DataFrame

    def r_call(self, data):
        options = [
            f"{key} = {self.options[key]}" for key in ("weights", "offset") if key in self.options
        ]
        if contrasts := self.options.get("contrasts"):
            options += [f"contrasts = list({name} = 'contr.{c}')" for name, c in contrasts.items()]
        return f"lm({', '.join([self.formula, data, *options])})"


class _Writer:
    """Fills in templates, choosing plain columns more often the deeper it gets."""

    def __init__(self, random):
        self.random = random

    def pick(self, choices):
        return choices[self.random.randint(len(choices))]

    def fill(self, template, depth=0):
        while "[" in template:
            before, _, rest = template.partition("[")
            choices, _, after = rest.partition("]")
            template = before + self.pick(choices.split("|")) + after
        while "{" in template:
            before, _, rest = template.partition("{")
            kind, _, after = rest.partition("}")
            template = before + self.fill(self.template(kind, depth), depth + 1) + after
        return template.replace(" OR ", " | ")

    def template(self, kind, depth):
        is_plain = self.random.rand() < 0.15 + 0.22 * depth
        match kind:
            case "t":
                return "{variable}" if is_plain else self.pick(TERMS)
            case "variable":
                pools = [
                    NUMBERS,
                    NUMBERS,
                    FACTORS,
                    FACTORS,
                    FACTORS,
                    NUMERIC_CALLS,
                    FACTOR_CALLS,
                    BASES,
                ]
                return self.fill(
                    self.pick(self.pick([*pools, ["I({arithmetic})"] * 4 + ["day"]])), 1
                )
            case "arithmetic":
                return self.pick(ARITHMETIC)
            case "n":
                return self.pick(NUMBERS if is_plain else self.pick([ARITHMETIC, NUMERIC_CALLS]))
            case "p":
                return self.pick(POSITIVE)
            case "l":
                return f"({self.pick(LOGICAL)})" if depth < 4 else "v"
            case "f":
                return self.pick(FACTORS)
        return self.pick(TEMPLATES[kind])


def _frame(random, rows, labels, gaps):
    x = random.normal(2, 1, rows).round(3)

    def measured():
        return random.uniform(0.5, 4, rows).round(3)

    frame = pd.DataFrame(
        {
            "y": (3 + 0.4 * x + random.normal(0, 1, rows)).round(3),
            "x": x,
            "a": random.choice(labels, rows),
            "twice": 2 * x,
            **{name: measured() for name in ["z", "my col", "Sepal.Length", "größe", "lambda", "2nd"]},
            "k": random.randint(1, 5, rows),
            "big": random.choice([1e5, 2e5, 123456.0], rows),
            "half": random.choice([0.5, 10, -1, 1e-4], rows),
            "b": pd.Categorical(random.choice(["m", "n"], rows), ["unused", "n", "m"]),
            "o": pd.Categorical(random.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "gap", "hi"], True),
            "v": random.rand(rows) < 0.4,
            "passed": random.rand(rows) < 0.5,
            "class": random.choice(["p", "q", "r"], rows),
            "C": random.choice(["s", "t"], rows),
            "if": pd.Categorical(random.choice([3, 1], rows), [3, 1]),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(0, 366, rows), "D"),
            "w": random.randint(1, 6, rows) / 2,
            "w0": random.randint(0, 4, rows),
        }
    )  # fmt: skip
    frame = frame.astype({"v": "boolean", "passed": "boolean", "k": "Int64"})
    for name in frame:
        if random.rand() < gaps:
            frame[name] = frame[name].mask(random.rand(rows) < 0.1)
    return frame


def random_model(seed):
    """The same model for the same seed, with every version of NumPy."""
    random = np.random.RandomState(seed)
    writer = _Writer(random)
    has_dot = random.rand() < 0.1
    formula = writer.fill("{response} ~ " + ("{dot}" if has_dot else "{t}"))
    options = {}
    if random.rand() < 0.2:
        options["weights"] = writer.pick(["w", "w", "w0", "1/z"])
    if random.rand() < 0.1:
        options["offset"] = writer.pick(["z", "log(z)"])
    if (
        plain := [
            f for f in "abov" if re.search(rf"[~*] {f}( |$)", re.sub(r"\(.*\)", "()", formula))
        ]
    ) and random.rand() < 0.5:
        options["contrasts"] = {
            writer.pick(plain): writer.pick(["sum", "helmert", "poly", "treatment"])
        }
    labels, gaps = writer.pick(LABELS)[: random.randint(2, 5)], writer.pick([0, 0, 0.2, 0.5])
    data = _frame(random, writer.pick([1, 2, 3, 5, 8, 12, *[25, 40] * 6]), labels, gaps)
    newdata = _frame(random, writer.pick([1, 4, 4]), labels, gaps)
    if has_dot:
        text = f"{formula} {options}"
        columns = ["y", "x", "a", *(name for name in data.columns[3:] if _is_named(name, text))]
        columns = list(dict.fromkeys([*columns, writer.pick(data.columns)]))
        data, newdata = data[columns], newdata[columns]
    return Model(formula, options, data, newdata)


def _is_named(name, text):
    return re.search(rf"\b{re.escape(name)}\b", text)
