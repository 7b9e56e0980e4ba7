"""Running a task on every batch of a run, with a progress bar."""

from collections.abc import Callable, Generator
from concurrent.futures import Executor
from contextlib import closing

from ._progress import ProgressBar
from ._workers import Workers, positive_integer


def map_batches[T](
    task: Callable[[int, int], T],
    draws: int,
    batch_size: int,
    *,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    grouped: bool = False,
) -> Generator[T, None, None]:
    """Yield `task(index, size)` for each batch in order, with only a few in flight.

    Closing the iterator, or an interrupt, cancels the batches that have not finished.

    Parameters
    ----------
    task : callable
        For an executor in other processes it is sent with cloudpickle.
    draws, batch_size : int
        Every batch but the last has `batch_size` draws.
    cores : int, optional
        The number of threads, by default one for each core. With an executor, its workers.
    executor : concurrent.futures.Executor, optional
        It is left running. A Dask client also serves.
    progressbar : bool
        Show a bar once the run has lasted a second.
    grouped : bool
        In a long run, give a thread several batches at a time, as another process always gets.
        It suits a caller that will take every result, where the results are small.

    Examples
    --------
    >>> from ppc_bio.sampling import map_batches
    >>> list(map_batches(lambda index, size: size, 25, 10))
    [10, 10, 5]
    """
    draws = positive_integer("draws", draws)
    workers = Workers(task, cores, executor)
    return _results(workers, draws, batch_size, ProgressBar(draws, progressbar), grouped)


def _results[T](
    workers: Workers[T], draws: int, batch_size: int, bar: ProgressBar, grouped: bool
) -> Generator[T, None, None]:
    starts = range(0, draws, batch_size)
    batches = ((index, min(batch_size, draws - start)) for index, start in enumerate(starts))
    done = 0
    try:
        with closing(workers.map(batches, len(starts), grouped, lambda: bar.show(done))) as results:
            for result in results:
                done = min(done + batch_size, draws)
                bar.show(done)
                yield result
    finally:
        bar.close(done)
