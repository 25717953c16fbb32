"""A vector as stored bytes."""

import math
from typing import Literal

import numpy as np

from langchain_memtools.storage.contract import HALF_PRECISION, Vector

ByteOrder = Literal["<", ">"]


def _dtype(space: str, order: ByteOrder) -> str:
    return order + ("f2" if space == HALF_PRECISION else "f4")


def to_bytes(space: str, vector: Vector, order: ByteOrder = "<") -> bytes:
    if space == HALF_PRECISION:
        # Scaled into the narrow range of half precision, by a power of two so that its direction is exactly the same.
        vector = np.ldexp(vector, -math.frexp(np.abs(vector).max())[1])
    return vector.astype(_dtype(space, order), copy=False).tobytes()


def from_bytes(space: str, stored: bytes, order: ByteOrder = "<", offset: int = 0) -> Vector:
    return np.frombuffer(stored, _dtype(space, order), offset=offset)
