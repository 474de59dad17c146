"""`fitted-kernel-ucb`: a `refit` hook and a scoring rule, written on the public names alone."""
