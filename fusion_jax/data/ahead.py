"""Working ahead of a consumer, on a few threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_THREADS = 4


def work_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Future[Result]]:
    """Each item's result, in order. Unlike `Executor.map`, it never holds more than a few."""
    threads = min(_THREADS, os.cpu_count() or 1)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
