"""Lets objects that hold connections, locks or threads survive a fork, as under gunicorn."""

import os
import weakref


class ForkAware:
    def __init__(self) -> None:
        _watched.add(self)

    def before_fork(self) -> None:
        """Runs in the parent, just before it forks."""

    def after_fork_in_parent(self) -> None:
        """Undoes `before_fork`."""

    def after_fork(self) -> None:
        """Runs in the child, where no other thread exists and any lock may be held for ever."""


_watched: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def _before() -> None:
    for watcher in list(_watched):
        watcher.before_fork()


def _resume() -> None:
    for watcher in list(_watched):
        watcher.after_fork_in_parent()


def _after() -> None:
    for watcher in list(_watched):
        watcher.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_resume, after_in_child=_after)
