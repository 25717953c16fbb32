import multiprocessing

import pytest


@pytest.fixture
def fork():
    """`fork(function, *arguments)` starts a child process, which ends with the test at the latest."""
    children = []

    def start(function, *arguments):
        child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
        child.start()
        children.append(child)
        return child

    yield start
    for child in children:
        child.kill()
        child.join()


@pytest.fixture
def together(fork):
    """`together(count, function)` calls `function(number)` in that many processes at once. All must succeed."""

    def run(count, function):
        barrier = multiprocessing.get_context("fork").Barrier(count)
        children = [fork(lambda number: (barrier.wait(), function(number)), number) for number in range(count)]
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0] * count

    return run


@pytest.fixture(params=["postgres", "redis"])
def server(request):
    """A server for this test alone, to stop, kill and pause."""
    return request.getfixturevalue(f"own_{request.param}")
