"""The threads that poll the files of the policies that were loaded with `watch=True`."""

import logging
import os
import threading
import time
import weakref
from typing import Protocol

from ._native import Files


class Watched(Protocol):
    def _poll(self) -> None: ...


def watch(policy: Watched) -> None:
    """Polls the policy for as long as anything else refers to it, in this process and in its forks."""
    reference = weakref.ref(policy, _all.discard)
    _all.add(reference)
    _start(reference)


_all: "set[weakref.ref[Watched]]" = set()


def _start(reference: "weakref.ref[Watched]") -> None:
    threading.Thread(target=_run, args=[reference], name="outweigh-watch", daemon=True).start()


def _run(reference: "weakref.ref[Watched]") -> None:
    while True:
        time.sleep(Files.POLL_SECONDS)
        if (policy := reference()) is None:
            return
        try:
            policy._poll()
        except Exception as error:
            # A record with the objects as its arguments would keep the policy alive.
            logging.getLogger("outweigh").error(f"{policy!r} keeps its last good version\n{error}")
        del policy


def _start_all() -> None:
    for reference in list(_all):
        _start(reference)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_all)
