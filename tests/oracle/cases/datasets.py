from tests.oracle import Case

CASES = [
    Case("bp.datasets.penguins()", "palmerpenguins::penguins"),
    Case(
        "bp.datasets.mtcars().reset_index(names='model')",
        "cbind(model = rownames(datasets::mtcars), datasets::mtcars)",
    ),
]
