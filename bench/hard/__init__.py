"""Hard posteriors whose log evidence is known.

The data come from `RandomState`, whose streams NumPy never changes, so the stored truths hold.
"""
