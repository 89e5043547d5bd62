from tests.oracle import Case

CASES = []
for ours, theirs in [
    (
        "bp.lm('y ~ scale(x) + poly(z, 2) + o', trial.groupby('g'), weights='w')",
        "lm(y ~ scale(x) + poly(z, 2) + o, .x, weights = w)",
    ),
    (
        "bp.lm('y ~ ns(x, df = 3) + cut(z, 3) + gappy', trial.groupby('g'))",
        "lm(y ~ ns(x, df = 3) + cut(z, 3) + gappy, .x)",
    ),
    (
        "bp.glm('count ~ factor(trials) + x', trial.groupby('g'), family='poisson')",
        "glm(count ~ factor(trials) + x, poisson, .x)",
    ),
]:
    for verb in ("tidy", "glance"):
        CASES.append(
            Case(
                f"bp.{verb}({ours})",
                f"trial |> group_by(g) |> group_modify(~ {verb}({theirs}))",
                1e-7,
            )
        )
