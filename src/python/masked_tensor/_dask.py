from dask.array import register_chunk_type
from dask.array.dispatch import *

from ._tensor import MaskedTensor

register_chunk_type(MaskedTensor)
