"""Connections to a store, which are closed before a fork and opened again when they are next needed.

SQLite's locks don't pass to a child, and a socket can't be shared with one.
"""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Location = str | os.PathLike[str]
MEMORY = ":memory:"

_all: "weakref.WeakSet[Connection[Any]]" = weakref.WeakSet()
_all_lock = threading.RLock()
_closed: "list[Connection[Any]]" = []


def locate(store: Location) -> str:
    """A name for the store that outlasts a change of directory."""
    name = os.fspath(store)
    is_path = name != MEMORY and not name.startswith(("postgres://", "postgresql://"))
    return os.path.abspath(name) if is_path else name


def is_external(store: Location | None) -> bool:
    """Whether the data outlives the object that is connected to it."""
    return store is not None and os.fspath(store) != MEMORY


class Connection(Generic[T]):
    """Lends its object to one thread at a time.

    Before a fork the object is given to `close` and dropped, unless it isn't `stored` and so holds the data.
    """

    def __init__(
        self, opener: Callable[[], T], *, stored: bool = True, close: Callable[[T], None] = lambda _: None
    ) -> None:
        self._opener = opener
        self._close = close
        self._lock = threading.RLock()
        self._opened: T | None = None
        self._stored = stored
        self._is_lent = False
        with _all_lock:
            _all.add(self)

    def use(self, work: Callable[[T], Any]) -> Any:
        with self._lock:
            if self._is_lent:
                raise RuntimeError("a scorer or a handler can't call the object that is running it")
            self._is_lent = True
            try:
                if self._opened is None:
                    self._opened = self._opener()
                return work(self._opened)
            finally:
                self._is_lent = False


def _close_all() -> None:
    _all_lock.acquire()
    for connection in list(_all):
        connection._lock.acquire()
        _closed.append(connection)
        # A scorer that forks is still using the object, and closing it would wait for that scorer.
        if connection._stored and connection._opened is not None and not connection._is_lent:
            connection._close(connection._opened)
            connection._opened = None


def _release_all() -> None:
    while _closed:
        _closed.pop()._lock.release()
    _all_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all, after_in_parent=_release_all, after_in_child=_release_all)
