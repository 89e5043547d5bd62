"""Read a statsmodels fit in R's terms, without importing statsmodels.

engines (its formula) -> columns (R's names and order) -> observations (its rows) -> regression
"""
