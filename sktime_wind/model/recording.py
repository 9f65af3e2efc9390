"""A computation's torch calls, recorded once and then made again without the Python between them.

On a CPU, a small network spends half its time on that Python, and on results that never change or are never
read. As under a CUDA graph, the computation may branch on its tensors' shapes, but not on their values.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import getitem, itemgetter
from typing import Any, NamedTuple, TypeVar

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

Result = TypeVar("Result", bound=Tensor | tuple[Tensor, ...])

_MOST_RECORDINGS = 16
_READS_VALUES = ("item", "tolist", "numpy", "__array__", "__bool__", "__index__", "__int__", "__float__")


class Replayer:
    """Runs a computation plainly the first time, records it the second, and replays it from then on."""

    def __init__(self) -> None:
        self._recordings: dict[Hashable, _Recording | None] = {}

    def run(self, compute: Callable[[], Result], varying: Sequence[Tensor], key: Hashable = None) -> Result:
        """The result of `compute`, which reads the `varying` tensors and may draw from a generator.

        All else that it reads must be the same in every run with this `key`.
        """
        key = key, *(tensor.shape for tensor in varying)
        if recording := self._recordings.get(key):
            return recording.replay(varying)
        if key not in self._recordings:
            if len(self._recordings) >= _MOST_RECORDINGS:
                self._recordings.clear()
            self._recordings[key] = None
            return compute()
        with _Recorder(varying) as recorder:
            result = compute()
        self._recordings[key] = _Recording(recorder, result)
        return result


class _Call(NamedTuple):
    """Every value has a numbered slot. A call reads its arguments from slots, and writes to another."""

    function: Callable[..., Any]
    reads: list[int]
    writes: int
    is_random: bool


class _Recorder(TorchFunctionMode):
    """Notes each call whose result can vary."""

    def __init__(self, varying: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self.constants: list[Any] = [None] * len(varying)  # by slot; None where the value varies
        self._slots = WeakIdKeyDictionary()
        for slot, tensor in enumerate(varying):
            self._slots[tensor] = slot

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result, is_random = function(*args, **kwargs), kwargs.get("generator") is not None
        if not (is_random or self._varies([*args, *kwargs.values()])):
            return result
        name = function.__name__
        if name in (*_READS_VALUES, "__setitem__") or (name.endswith("_") and not name.endswith("__")):
            raise RuntimeError(f"{name} cannot be replayed: it reads a tensor's values, or changes them.")
        if args and result is args[0]:  # as when it is already of the type that is asked for
            return result
        if self._varies(list(kwargs.values())):
            function, args = partial(_with_keywords, function, list(kwargs)), (args, list(kwargs.values()))
        elif kwargs:
            function = partial(function, **kwargs)
        self._note(result, self._add_call(function, args, is_random))
        return result

    def slot_of(self, value: Any) -> int:
        """The slot in which a replay finds this value."""
        if not self._varies(value):
            self.constants.append(value)
            return len(self.constants) - 1
        return self._slots[value] if isinstance(value, Tensor) else self._add_call(_as_tuple, value)

    def _varies(self, value: Any) -> bool:
        if isinstance(value, tuple | list):
            return any(map(self._varies, value))
        return isinstance(value, Tensor) and value in self._slots

    def _add_call(self, function: Callable[..., Any], arguments: Any, is_random: bool = False) -> int:
        reads = [self.slot_of(argument) for argument in arguments]
        self.calls.append(_Call(function, reads, self.slot_of(None), is_random))
        return self.calls[-1].writes

    def _note(self, result: Any, slot: int) -> None:
        if isinstance(result, Tensor):
            self._slots[result] = slot
        elif isinstance(result, tuple | list) and result and isinstance(result[0], Tensor):
            for place, part in enumerate(result):
                self.calls.append(_Call(getitem, [slot, self.slot_of(place)], self.slot_of(None), False))
                self._slots[part] = self.calls[-1].writes


class _Recording:
    """The calls that the result needs, and every random draw, so that later draws stay the same."""

    def __init__(self, recorder: _Recorder, result: Any) -> None:
        self._result, self._constants = recorder.slot_of(result), recorder.constants
        needed, steps = {self._result}, []
        for function, reads, writes, is_random in reversed(recorder.calls):
            if writes in needed or is_random:
                # Each value is dropped after its last use, or the batch would outgrow the CPU's cache.
                spent = [slot for slot in reads if slot not in needed and self._constants[slot] is None]
                needed.update(reads)
                read = itemgetter(*reads) if len(reads) > 1 else itemgetter(slice(reads[0], reads[0] + 1))
                steps.append((function, read, writes, spent))
        self._steps = steps[::-1]

    def replay(self, varying: Sequence[Tensor]) -> Any:
        values = self._constants.copy()
        values[: len(varying)] = varying
        for function, read, writes, spent in self._steps:
            values[writes] = function(*read(values))
            for slot in spent:
                values[slot] = None
        return values[self._result]


def _as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _with_keywords(function: Callable[..., Any], names: list[str], args: Any, values: Any) -> Any:
    return function(*args, **dict(zip(names, values, strict=True)))
