"""One copy of each equal value, for what the Gateway reads on every call.

With thousands of Sessions, their own copies would not fit in the processor's caches.
"""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Frozen = TypeVar("_Frozen", bound="DataclassInstance")
_in_use: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()


def shared(value: _Frozen) -> _Frozen:
    """A frozen dataclass with the same fields, which is this one unless another is already in use."""
    kept: _Frozen = _in_use.setdefault((type(value), *(getattr(value, each.name) for each in fields(value))), value)
    return kept
