"""A user's program, which tests/install/pip_routes.py runs wherever it has installed the package."""

import os
import signal
import sys
from pathlib import Path

import masked_tensor as mt
import numpy as np

assert Path(mt.__file__).is_relative_to(sys.prefix), mt.__file__

x = mt.asarray([[1.0, mt.na, 3.0], [4.0, 5.0, mt.na]])
assert x.mean(axis=0).tolist() == [2.5, 5.0, 3.0]

# Through miniz, which must inflate what NumPy has deflated.
np.savez_compressed("field.npz", data=np.array([1.0, 2.0, 4.0]), mask=np.array([False, True, False]))
assert float(mt.load("field.npz").sum()) == 5

# Through OpenMP, whose threads a child process does not inherit.
mt.set_num_threads(2)
ones = mt.asarray(np.ones(2**22))
assert float(ones.sum()) == 2**22
if os.fork() == 0:
    signal.alarm(60)
    os._exit(float(ones.sum()) != 2**22)
assert os.wait()[1] == 0

print(mt.build_info())
