"""Bounds the wait when a whole Redis Cluster stops answering.

Left to the driver, each thread would look for the nodes in its turn, and wait out every one of them.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import redis
from redis.exceptions import RedisClusterException

T = TypeVar("T")


class ClusterWatch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers = 0
        self._failed_searches = 0
        self._silent = False

    def run(self, cluster: Any, work: Callable[[Any], T]) -> T:
        if self._silent:
            self._find_nodes(cluster)
        answers = self._answers
        try:
            result = work(cluster)
        except (redis.TimeoutError, RedisClusterException):
            self._silent = self._answers == answers  # with only some nodes hung, other calls go on undisturbed
            raise
        self._answers += 1
        return result

    def _find_nodes(self, cluster: Any) -> None:
        """One thread searches, and those that waited for it share its outcome."""
        failed = self._failed_searches
        with self._lock:
            if self._silent and self._failed_searches != failed:
                raise RedisClusterException("No node of the cluster answers.")
            if self._silent:
                try:
                    cluster.nodes_manager.initialize()
                except (redis.RedisError, RedisClusterException):
                    self._failed_searches += 1
                    raise
                self._silent = False
