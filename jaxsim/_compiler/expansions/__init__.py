"""Operations for which XLA calls a library, written in plainer ones.

A lane or a GPU's thread cannot make such a call. Here all scenes take the same turns, whatever
their numbers. Each function takes its primitive's parameters.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxsim._compiler.expansions import convolutions, factorisations, sorting

EXPANSIONS: dict[str, Callable[..., Any]] = {
    "sort": sorting.sort,
    "top_k": sorting.top_k,
    "conv_general_dilated": convolutions.convolution,
    "lu": factorisations.lu,
    "lu_pivots_to_permutation": factorisations.final_order,
    "cholesky": factorisations.cholesky,
    "triangular_solve": factorisations.triangular_solve,
}
