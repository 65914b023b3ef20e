"""Queries whose SQL is built once. Building it takes the ORM several times as long as running it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, wraps
from typing import Any, NoReturn, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import QuerySet, UUIDField
from django.db.models.expressions import RawSQL

# Each length of a list has SQL of its own. A query with a longer one is built afresh.
MAX_LIST = 64

_Arguments = ParamSpec("_Arguments")
_Row = TypeVar("_Row")
_UUID: UUIDField[UUID, UUID] = UUIDField()


@dataclass(frozen=True)
class _Blank:
    """Stands in the parameters for the value with this number."""

    number: int

    def __str__(self) -> NoReturn:
        raise TypeError("A prepared query can't use a lookup that rewrites its value, such as iexact.")


def prepared(build: Callable[_Arguments, QuerySet[Any, _Row]]) -> Callable[_Arguments, list[_Row]]:
    """Decorates a function that makes a query, so that it returns the rows. Pass its arguments by position.

    They are ids, texts, times, collections of these, or None. The function is run with stand-ins for all but None, so
    it may only hand them to filters, and must read nothing else that changes, such as the clock.
    """
    untyped: Callable[..., QuerySet[Any, _Row]] = build

    @lru_cache(maxsize=256)
    def compiled(lengths: tuple[int | None, ...]) -> tuple[QuerySet[Any, _Row], Any, str, Collection[object]]:
        numbers = iter(range(len(lengths) * MAX_LIST))
        blanks = [length and [_Blank(next(numbers)) for _ in range(length)] for length in lengths]
        rows = untyped(*(RawSQL(", ".join(["%s"] * len(each)), each) if each else None for each in blanks))  # noqa: S611
        compiler: Any = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda _: converters
        return rows, compiler, sql, parameters

    @wraps(build)
    def run(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> list[_Row]:
        lists = [each if each is None or isinstance(each, list | tuple | set | frozenset) else [each] for each in args]
        if kwargs or not all(each is None or 0 < len(each) <= MAX_LIST for each in lists):
            return list(build(*args, **kwargs))
        rows, compiler, sql, parameters = compiled(tuple(len(each) if each else None for each in lists))
        values = [_as_stored(value) for each in lists for value in each or ()]
        filled = [values[each.number] if type(each) is _Blank else each for each in parameters]
        # Copies, for this thread. Django still runs the SQL and makes the rows.
        rows, compiler = rows.all(), copy(compiler)
        compiler.connection, compiler.as_sql = connections[DEFAULT_DB_ALIAS], lambda: (sql, filled)
        rows.query.get_compiler = lambda *_, **__: compiler  # type: ignore[method-assign]
        return list(rows)

    return run


def first(rows: list[_Row]) -> _Row | None:
    return rows[0] if rows else None


def _as_stored(value: object) -> object:
    if isinstance(value, UUID):
        return _UUID.get_db_prep_value(value, connection)
    return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
