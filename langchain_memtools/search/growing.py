"""An array that is cheap to append to."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Growing:
    def __init__(self, dtype: DTypeLike, width: int | None = None) -> None:
        self._room: NDArray[Any] = np.zeros(0 if width is None else (0, width), dtype)
        self.values = self._room

    def grow(self, count: int) -> NDArray[Any]:
        """Adds `count` zero rows and returns them, to be filled in."""
        size = len(self.values)
        if size + count > len(self._room):
            self._room = np.zeros(((size + count) * 9 // 8 + 8, *self._room.shape[1:]), self._room.dtype)
            self._room[:size] = self.values
        self.values = self._room[: size + count]
        return self.values[size:]

    def extend(self, values: Any) -> None:
        self.grow(len(values))[:] = values

    @property
    def nbytes(self) -> int:
        return self._room.nbytes
