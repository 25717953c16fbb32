"""The proxy that tests and benchmarks count round trips with."""

import time

import redis

from testkit.proxy import LatencyProxy


def test_trips_and_bytes_are_counted_and_each_trip_is_delayed(redis_url):
    with LatencyProxy(redis_url, latency=0.05) as proxy, redis.Redis.from_url(proxy.url) as client:
        client.ping()
        started = time.monotonic()
        with proxy.counting() as apart:
            client.set("key", "x" * 5000)
            client.get("key")
            client.get("key")
        assert time.monotonic() - started >= 0.15
        with proxy.counting() as together:
            client.pipeline(transaction=False).get("key").get("key").execute()
    assert (apart.trips, apart.sent // 1000, apart.received // 1000, apart.connections) == (3, 5, 10, 0)
    assert (together.trips, together.received // 1000) == (1, 10)
