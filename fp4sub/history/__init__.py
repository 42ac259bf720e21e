"""Kept versions of each submission, the results that they earned, and how two of them differ."""
