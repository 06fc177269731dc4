"""A progress bar for long jobs."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

# Seconds before a bar appears.
PATIENCE = 1.0
# A job on fewer rows is over before that.
FEW_ROWS = 1000


@contextmanager
def progress(label: str, rows: int) -> Iterator[Callable[[float], object]]:
    """Yield a function that takes the fraction done. Nothing is shown except on a terminal."""
    if rows < FEW_ROWS or sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    layout, finished, done = "{l_bar}{bar}| {elapsed}", threading.Event(), [0.0]

    def draw() -> None:
        # Only this thread touches the bar, since a Ctrl-C inside tqdm would leave its lock held.
        with tqdm(
            total=1, desc=label, delay=PATIENCE, leave=False, miniters=0, bar_format=layout
        ) as bar:
            while not finished.wait(PATIENCE / 5):
                bar.update(max(0, min(done[0], 1) - bar.n))

    clock = threading.Thread(target=draw, daemon=True)
    try:
        clock.start()
        yield partial(done.__setitem__, 0)
    finally:
        finished.set()
        if clock.is_alive():
            clock.join()
