"""Experiments: which runs a sweep needs, and their results as DataFrames."""
