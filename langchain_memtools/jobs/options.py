"""How a store runs its background jobs."""

from dataclasses import dataclass, fields

from langchain_memtools.checks import checked_count, checked_number, seconds
from langchain_memtools.errors import InvalidInput


@dataclass(frozen=True)
class JobOptions:
    """Times are in seconds. `flush()` waits for none of the delays."""

    thread: bool = True
    """Run jobs in a thread of this process. Turn it off where `memtools worker` runs them."""
    poll: float = 1.0
    """How often a worker looks for jobs. A store's own thread looks less and less often while nothing is written."""
    lease: float = 15.0
    """How long a dead worker keeps its job. A live one renews the lease."""
    attempts: int = 6
    backoff: float = 5.0
    """The wait before the first retry. Each later one is four times longer."""
    index_delay: float = 2.0
    extract_delay: float = 30.0
    """Messages that arrive within this time share one model call."""
    view_delay: float = 10.0

    def __post_init__(self) -> None:
        seconds(self.poll, "poll")
        seconds(self.lease, "lease")
        checked_count(self.attempts, "attempts")
        for field in fields(self)[1:]:
            if checked_number(getattr(self, field.name), field.name) < 0:
                raise InvalidInput(f"{field.name} cannot be negative.")
