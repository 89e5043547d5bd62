"""Mixed models, on arrays.

`nesting` and `structure` plan how the random effects are eliminated, and `elimination` does it.
`linear` and `generalized` give a deviance with its derivatives, which `newton` minimises and
`profile` profiles.

Arrays keep their long axis last. Rows are `(columns, rows)`, and the random effects of a term are
`(width, problems, levels)`, so that the arithmetic of small blocks runs over all levels at once.
"""
