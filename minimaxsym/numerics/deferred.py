"""A part of a pickle that is loaded only if it is used, so that its libraries are not imported."""

import pickle
from functools import cached_property


class Deferred[T]:
    """Holds `value`. After unpickling, the first read of `value` unpickles it in turn."""

    _pickled: bytes

    def __init__(self, value: T) -> None:
        self.value = value

    @cached_property
    def value(self) -> T:
        return pickle.loads(self._pickled)

    def __getstate__(self) -> dict[str, bytes]:
        return {"_pickled": vars(self).get("_pickled") or pickle.dumps(self.value)}
