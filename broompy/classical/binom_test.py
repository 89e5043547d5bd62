from broompy.classical.prop_test import binom_test as binom_test
