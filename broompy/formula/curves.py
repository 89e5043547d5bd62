"""R's self-starting curves, as functions of arrays with R's names for their arguments."""

from collections.abc import Callable

from numpy import exp, expm1

from broompy.frames.typing import Floats

CURVES: dict[str, Callable[..., Floats]] = {
    "SSasymp": lambda input, Asym, R0, lrc: Asym + (R0 - Asym) * exp(-exp(lrc) * input),
    "SSasympOff": lambda input, Asym, lrc, c0: -Asym * expm1(-exp(lrc) * (input - c0)),
    "SSasympOrig": lambda input, Asym, lrc: -Asym * expm1(-exp(lrc) * input),
    "SSbiexp": lambda input, A1, lrc1, A2, lrc2: (
        A1 * exp(-exp(lrc1) * input) + A2 * exp(-exp(lrc2) * input)
    ),
    "SSfol": lambda Dose, input, lKe, lKa, lCl: (
        Dose
        * exp(lKe + lKa - lCl)
        * (exp(-exp(lKe) * input) - exp(-exp(lKa) * input))
        / (exp(lKa) - exp(lKe))
    ),
    "SSfpl": lambda input, A, B, xmid, scal: A + (B - A) / (1 + exp((xmid - input) / scal)),
    "SSgompertz": lambda x, Asym, b2, b3: Asym * exp(-b2 * b3**x),
    "SSlogis": lambda input, Asym, xmid, scal: Asym / (1 + exp((xmid - input) / scal)),
    "SSmicmen": lambda input, Vm, K: Vm * input / (K + input),
    "SSweibull": lambda x, Asym, Drop, lrc, pwr: Asym - Drop * exp(-exp(lrc) * x**pwr),
}
