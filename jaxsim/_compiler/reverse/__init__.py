"""Reverse mode on the intermediate form, where a row's adjoint costs about as much as the row.

JAX's own reverse pass copies a whole array for each row that a loop visits. Here the values that
the way back needs go on a tape, and adjoints are added to in place. A loop whose body is a
`jax.checkpoint`, or whose tape would be long, keeps only each turn's state, and runs the turn
again, unless it is the last turn of a loop that may end early.

A `custom_jvp` is followed by lowering its rule. For anything without a rule, such as a
`custom_vjp`, JAX's reverse pass is lowered instead, and failing that it runs on XLA. Each scene has
its own adjoint of shared weights, and XLA sums them.
"""

from jaxsim._compiler.reverse.adjoints import pull_back

__all__ = ["pull_back"]
