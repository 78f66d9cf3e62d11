"""Which of a kernel's loops look, after each turn, whether they are to stop."""

from __future__ import annotations

from jaxsim._compiler.ir import Block

_LONG = 2**20  # Statements: about a millisecond.


def polled_loops(root: Block) -> set[Block]:
    """Those that are long or have no count. So the loops over bodies and rows are left alone."""
    found = set()

    def statements_run(block: Block) -> int:
        """A loop without a count is taken to turn once, as it looks for itself."""
        turn = sum(statements_run(x) if isinstance(x, Block) else 1 for x in block.body)
        total = turn * (block.count or 1)
        if block.counter is not None and (block.count is None or total >= _LONG):
            found.add(block)
        return total

    statements_run(root)
    return found
