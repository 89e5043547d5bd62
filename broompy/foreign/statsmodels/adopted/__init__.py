"""Read a statsmodels fit in R's terms, without importing statsmodels.

engines (its formula) -> columns (R's names and order) -> observations (its rows) -> new_rows;
then, as a model of ours: design -> sample -> generalized -> regression.
"""
