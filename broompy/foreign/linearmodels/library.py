"""How the verbs recognise the objects of linearmodels."""

from broompy.dispatch import Library, has_fit_method

LINEARMODELS = Library("linearmodels", is_unfitted=has_fit_method, oldest="6.1")
