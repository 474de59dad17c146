import numpy as np

import coopenv


def test_a_problem_prints_as_one_line_however_large_its_arrays():
    problem = coopenv.KernelProblem(arm_pool=np.eye(500, 5))
    assert repr(problem) == "<KernelProblem: 8 arms of 5 numbers>"
