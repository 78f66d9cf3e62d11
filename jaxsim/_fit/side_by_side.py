"""Runs several solvers side by side, so that their questions are answered in one batch."""

from __future__ import annotations

import concurrent.futures
import contextlib
import queue
from collections.abc import Callable, Sequence
from typing import Any

Ask = Callable[[Any], Any]


class _Stopped(Exception):
    """No more answers will come."""


def side_by_side(
    solvers: Sequence[Callable[[Ask], None]], answer: Callable[[list[Any]], list[Any]]
) -> None:
    """Each solver gets a thread and a function to ask with. `answer` runs in the caller's thread,
    once every solver has asked or ended. If it raises, they all stop."""
    questions: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
    replies: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in solvers]

    def work(index: int) -> None:
        def ask(question: Any) -> Any:
            questions.put((index, question))
            if (reply := replies[index].get()) is None:
                raise _Stopped
            return reply

        try:
            with contextlib.suppress(_Stopped):
                solvers[index](ask)
        finally:
            questions.put((index, None))

    with concurrent.futures.ThreadPoolExecutor(len(solvers)) as pool:
        try:
            outcomes = pool.map(work, live := range(len(solvers)))
            while asked := {
                index: question
                for index, question in sorted(questions.get() for _ in live)
                if question is not None
            }:
                for index, reply in zip(asked, answer(list(asked.values())), strict=True):
                    replies[index].put(reply)
                live = range(len(asked))
        finally:
            for waiting in replies:
                waiting.put(None)
    list(outcomes)  # Raises what a solver raised.
