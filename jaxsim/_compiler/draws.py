"""Rules for `jax.random`, with the same bits as XLA.

A key is one 64-bit element, its first word on top, so every other rule carries it as a number.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsim._compiler.arrays import KEY, Array, Arrays, dtype_of
from jaxsim._compiler.ir import UnsupportedError, Value

_WORD = np.dtype(np.uint32)
_UNROLLED = 2  # Hashes; each takes over a hundred operations.
# Threefry-2x32 with 20 rounds: Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA


def _joined(b: Arrays, high: Value, low: Value) -> Value:
    top = b.op("shl", b.convert(high, KEY), b.constant(32, KEY))
    return b.op("or", top, b.convert(low, KEY))


def _word(b: Arrays, key: Value, shift: Value) -> Value:
    return b.convert(b.op("lshr", key, shift), _WORD)


def _hash(b: Arrays, key: Value, count: Value) -> tuple[Value, Value]:
    number = functools.partial(b.constant, dtype=_WORD)
    words = [_word(b, key, b.constant(32, KEY)), b.convert(key, _WORD)]
    words.append(b.op("xor", b.op("xor", *words), number(_PARITY)))
    x, y = words[0], b.op("add", count, words[1])
    for done in range(20):
        turn, x = _ROTATIONS[done % 8], b.op("add", x, y)
        rotated = b.op("or", b.op("shl", y, number(turn)), b.op("lshr", y, number(32 - turn)))
        y = b.op("xor", x, rotated)
        if done % 4 == 3:
            group = done // 4 + 1
            x = b.op("add", x, words[group % 3])
            y = b.op("add", y, b.op("add", words[(group + 1) % 3], number(group)))
    return x, y


def _fold_in(b: Arrays, out: Any, keys: Array, counts: Array) -> Array:
    if not jax.threefry_partitionable.value:
        raise UnsupportedError("the fused kernel draws only with jax_threefry_partitionable on")
    dtype = dtype_of(out)

    def draw(key: Value, count: Value) -> Value:
        words = _hash(b, key, b.convert(count, _WORD))
        return _joined(b, *words) if dtype == KEY else b.convert(b.op("xor", *words), dtype)

    return b.map(draw, [keys, counts], dtype, _UNROLLED)


def _draw(b: Arrays, out: Any, keys: Array, *, shape: Any, num_streams: int = 1, **_: Any) -> Array:
    """New keys and random bits alike are each key's hash of their own place in `shape`."""
    if num_streams != 1:
        raise UnsupportedError("the fused kernel has 'random_bits' only in one stream")
    own = len(keys.shape)
    places = b.literal(np.arange(math.prod(shape)).reshape(shape), _WORD)
    counts = b.broadcast(places, out.shape, range(own, out.ndim))
    return _fold_in(b, out, b.broadcast(keys, out.shape, range(own)), counts)


def _seed(b: Arrays, out: Any, seeds: Array, **_: Any) -> Array:
    def key(seed: Value) -> Value:
        return b.convert(seed if seed.dtype.itemsize == 8 else b.convert(seed, _WORD), KEY)

    return b.map(key, [seeds], dtype_of(out))


def _wrap(b: Arrays, out: Any, words: Array, **_: Any) -> Array:
    pair = words.transpose([out.ndim, *range(out.ndim)])
    halves = [b.row(pair, b.constant(index)) for index in range(2)]
    return b.map(functools.partial(_joined, b), halves, dtype_of(out))


def _unwrap(b: Arrays, out: Any, keys: Array) -> Array:
    shifts = b.broadcast(b.literal([32, 0], KEY), out.shape, [out.ndim - 1])
    doubled = b.broadcast(keys, out.shape, range(out.ndim - 1))
    return b.map(functools.partial(_word, b), [doubled, shifts], _WORD)


DRAWING_RULES: dict[str, Callable[..., Array]] = {
    "random_seed": _seed,
    "random_wrap": _wrap,
    "random_unwrap": _unwrap,
    "random_clone": lambda b, out, keys: keys,
    "random_fold_in": _fold_in,
    "random_split": _draw,
    "random_bits": _draw,
}
