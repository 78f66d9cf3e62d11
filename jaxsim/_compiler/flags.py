"""Arrays of flags that take one bit for each lane.

Flags as wide as the floats blend with them freely. But a robot has one for each of thousands of
slots, and clearing so many words in every step would sweep all else out of the cache.
"""

from __future__ import annotations

from jaxsim._compiler.ir import BOOL, Block, Buffer, address_of, statements
from jaxsim._compiler.transfers import transfer_of

_FEW = 16


def packed_flags(root: Block) -> set[Buffer]:
    """The long arrays of flags in which all lanes always read and write the same element."""
    found, wide = set[Buffer](), set[Buffer]()
    for statement in statements(root):
        if isinstance(statement, Buffer) and statement.dtype == BOOL and statement.size > _FEW:
            found.add(statement)
        elif isinstance(statement, Block) and (transfer := transfer_of(statement)):
            wide.add(transfer.inside.buffer)
        elif (address := address_of(statement)) and address.base and address.base.varying:
            wide.add(address.buffer)
    return found - wide
