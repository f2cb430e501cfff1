"""Models from NumPyro and PyMC. Neither library is imported until it is asked for."""
