"""Names from R and statsmodels that broompy spells in another way."""

NAMES = {"coef": "fit.params"}


def no_such_attribute(owner: str, name: str) -> str:
    """Say that `owner` lacks `name`, with our spelling of it if there is one."""
    ours = f" Use `{NAMES[name]}`." if name in NAMES else ""
    return f"{owner} has no attribute `{name}`.{ours}"
