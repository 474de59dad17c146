"""The Gaussian process behind the kernel baselines. Each module uses only those before it.

`samples`, `prior`, `likelihood` and `refit` say what is assumed, and `model` makes that of a
policy's keywords. `solvers` and `features` do the algebra. `posterior` is one agent's posterior,
and `stack` and `sharing` give every agent of a policy its own at less cost.
"""
