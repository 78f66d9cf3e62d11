"""What has an adjoint, and which loops are run again rather than taped."""

from __future__ import annotations

import collections
import functools
from collections.abc import Collection, Iterable, Mapping

from jaxsim._compiler.ir import Block, Buffer, Statement, Store, Value, address_of, statements
from jaxsim._compiler.reverse.rules import sloped_arguments

Node = Value | Buffer

# A loop of few turns may have a longer tape. To run them again would save less, and such loops are
# mostly sweeps over rows, of which few are active and touch their part of the tape.
_FEW_TURNS, _LONGER = 20, 4


def _reached(starts: Iterable[Node], edges: Mapping[Node, list[Node]]) -> set[Node]:
    found, pending = set(), list(starts)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += edges.get(node, ())
    return found


def _flows(block: Block) -> Iterable[tuple[Node, Node]]:
    """Each place where a derivative passes from one value or buffer to another."""
    for statement in block.body:
        match statement:
            case Value(op="load", detail=address):
                yield address.buffer, statement
            case Value():
                yield from ((arg, statement) for _, arg in sloped_arguments(statement))
            case Store():
                yield statement.value, statement.address.buffer
            case Block(transposes=()):
                yield from _flows(statement)
            case Block(transposes=buffers):
                yield from ((one, other) for one in buffers for other in buffers)


def _busy_part(loop: Block) -> Block:
    """The branch that does all of a turn's work, if there is one. Idle turns then keep no state."""
    match [statement for statement in loop.body if not isinstance(statement, Value)]:
        case [Block(condition=Value()) as branch]:
            return branch
    return loop


class Plan:
    """`moved` holds the positions of the inputs whose adjoints are wanted."""

    def __init__(self, root: Block, moved: Collection[int], longest_tape: int) -> None:
        self.loaded = functools.cache(functools.partial(self._accessed, Value))
        self.stored = functools.cache(functools.partial(self._accessed, Store))
        ahead, behind = collections.defaultdict(list), collections.defaultdict(list)
        for source, target in _flows(root):
            ahead[source].append(target)
            behind[target].append(source)
        read = {buffer.argument: buffer for buffer in self.loaded(root)}
        self.inputs = {position: read[position] for position in moved if position in read}
        self.active = _reached(self.inputs.values(), ahead) & _reached(self.stored(root), behind)
        self.captured: set[Value] = set()  # Those whose adjoints come from a block within theirs.
        self.repeated: set[Block] = set()  # Those that are run again, for the sake of
        self._untaped: set[Block] = set()  # these loops.
        # Those of the repeated that mostly run once. Their last turn's tape is kept.
        self.brief: set[Block] = set()
        self._longest_tape = longest_tape
        self._survey(root)
        # Those of the captured whose adjoints can go straight to those of the memory they read.
        self.direct = self.captured.intersection(self._lasting_loads(root))
        self.captured -= self.direct

    def is_active(self, block: Block) -> bool:
        return not self.active.isdisjoint(self.stored(block))

    def _accessed(self, kind: type[Statement], block: Block) -> dict[Buffer, None]:
        """The buffers from outside a block that it loads, or stores to, in a repeatable order."""
        found: dict[Buffer, None] = {}
        for statement in block.body:
            if isinstance(statement, Block):
                found |= (self.loaded if kind is Value else self.stored)(statement)
            elif isinstance(statement, kind) and (address := address_of(statement)):
                found[address.buffer] = None
        own = set(block.body)
        return {buffer: None for buffer in found if buffer not in own}

    def _lasting_loads(self, block: Block) -> Iterable[Value]:
        """Those whose place is the same in all lanes, and unchanged until their block ends."""
        later: set[Buffer] = set()
        for statement in reversed(block.body):
            match statement:
                case Store():
                    later.add(statement.address.buffer)
                case Block():
                    later.update(self.stored(statement))
                    yield from self._lasting_loads(statement)
                case Value(op="load", detail=(buffer, base, _)):
                    if buffer not in later and not (base and base.varying):
                        yield statement

    def _survey(self, block: Block) -> int:
        """About how long a tape the block needs at most, if every branch is taken."""
        own, length = set(block.body), 0
        for statement in block.body:
            if isinstance(statement, Block):
                if self.is_active(statement) and not statement.transposes:
                    length += self._survey(statement)
            elif isinstance(statement, Store):
                if statement.value in self.active and statement.value not in own:
                    self.captured.add(statement.value)
            elif isinstance(statement, Value) and statement in self.active:
                length += 1
                self.captured.update(
                    arg for arg in statement.args if arg in self.active and arg not in own
                )
        if not block.count:
            return length
        state = sum(buffer.size for buffer in self.loaded(block) if buffer in self.stored(block))
        innermost = block.is_checkpoint and not any(
            inner.is_checkpoint for inner in statements(block) if inner in self._untaped
        )
        is_long = block.count * length > self._longest_tape * (
            _LONGER if block.count <= _FEW_TURNS else 1
        )
        if not (innermost or (is_long and 2 * state < length)):
            return block.count * length
        self._untaped.add(block)
        self.repeated.add(busy := _busy_part(block))
        if not (busy is block or block.is_checkpoint):
            self.brief.add(busy)
        return block.count * state
