from tests.foreign import optional as lib
from tests.foreign.examples import Example

EXAMPLES = [
    Example("Feols", lambda d: lib.pyfixest.feols("y ~ x + gappy | g", d, vcov={"CRV1": "k"})),
    Example("Feiv", lambda d: lib.pyfixest.feols("y ~ gappy | g | cost ~ x", d)),
    Example("Fepois", lambda d: lib.pyfixest.fepois("count ~ x + gappy | g", d)),
    Example("Felogit", lambda d: lib.pyfixest.feglm("won ~ x + gappy", d, family="logit")),
    Example("Feprobit", lambda d: lib.pyfixest.feglm("won ~ x + gappy", d, family="probit")),
    Example("Fegaussian", lambda d: lib.pyfixest.feglm("y ~ x + gappy", d, family="gaussian")),
    Example("Quantreg", lambda d: lib.pyfixest.quantreg("y ~ x + gappy", d)),
    Example("FixestMulti", lambda d: lib.pyfixest.feols("y + cost ~ x + gappy", d)),
]
