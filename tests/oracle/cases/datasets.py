from tests.oracle import Case

CASES = [
    Case("bp.datasets.penguins()", "palmerpenguins::penguins"),
    Case(
        "bp.datasets.ames()[::20]",
        "modeldata::ames[seq(1, 2930, 20), c('Sale_Price', 'Gr_Liv_Area', 'Lot_Frontage', 'Year_Built', 'Neighborhood', 'Bldg_Type', 'Central_Air', 'Sale_Condition')]",
    ),
    Case(
        "bp.datasets.mtcars().reset_index(names='model')",
        "cbind(model = rownames(datasets::mtcars), datasets::mtcars)",
    ),
]
