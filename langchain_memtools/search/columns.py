"""One field of every row of an index, stored so that a test runs once for each distinct value."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.filters import Test, identity_of
from langchain_memtools.search.growing import Growing

_BYTES_PER_VALUE = 160


class Column:
    def __init__(self) -> None:
        self.distinct: list[Any] = []
        self._codes = Growing(np.int32)
        self._code_of: dict[Hashable, int] = {}
        self._value_bytes = 0

    @property
    def codes(self) -> NDArray[np.int32]:
        """Each row's place in `distinct`."""
        return self._codes.values

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes + self._value_bytes

    def extend(self, values: Iterable[Any]) -> None:
        codes = []
        for value in values:
            identity = value if value is None or type(value) is str else identity_of(value)
            code = self._code_of.setdefault(identity, len(self.distinct))
            if code == len(self.distinct):
                self.distinct.append(value)
                self._value_bytes += _BYTES_PER_VALUE + len(str(value))
            codes.append(code)
        self._codes.extend(codes)

    def equals(self, value: Hashable) -> NDArray[np.bool_]:
        same: NDArray[np.bool_] = self.codes == self._code_of.get(value, -1)
        return same

    def passing(self, test: Test) -> NDArray[np.bool_]:
        if test.one_of is None:
            return np.fromiter(map(test.passes, self.distinct), bool, len(self.distinct)).take(self.codes)
        if len(test.one_of) == 1:
            return self.equals(*test.one_of)
        verdicts = np.zeros(len(self.distinct), bool)
        verdicts[[self._code_of[value] for value in test.one_of if value in self._code_of]] = True
        return verdicts.take(self.codes)
