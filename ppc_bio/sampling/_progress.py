"""A progress bar that appears only once a run has proved to be long."""

import sys
import time
from typing import Any

_DELAY_SECONDS = 1.0
_REFRESH = 0.2


class ProgressBar:
    def __init__(self, total: int, enabled: bool) -> None:
        self._total = total
        self._started = time.monotonic()
        self._due = self._started + _DELAY_SECONDS if enabled else float("inf")
        self._display: Any = None

    def show(self, done: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _REFRESH
        if self._display is None:
            self._display = (_NotebookBar if _in_notebook() else _TerminalBar)(self._total)
        self._display.show(done, time.monotonic() - self._started)

    def close(self, done: int) -> None:
        if self._display is not None:
            self._display.show(done, time.monotonic() - self._started)
            self._display.close()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _caption(done: int, total: int, elapsed: float) -> str:
    left = f", {elapsed * (total - done) / done:.0f} s left" if 0 < done < total else ""
    return f"{done:,} of {total:,} draws, {elapsed:.0f} s{left}"


class _TerminalBar:
    def __init__(self, total: int) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        console = Console(stderr=True)
        self._total = total
        self._bar = Progress(
            BarColumn(),
            "{task.description}",
            console=console,
            auto_refresh=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=total)
        self._bar.start()

    def show(self, done: int, elapsed: float) -> None:
        caption = _caption(done, self._total, elapsed)
        self._bar.update(self._task, completed=done, description=caption, refresh=True)

    def close(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """Plain HTML, because rich shows nothing in a notebook without ipywidgets."""

    def __init__(self, total: int) -> None:
        from IPython.display import display

        self._total = total
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, done: int, elapsed: float) -> None:
        caption = _caption(done, self._total, elapsed)
        html = f'<progress value="{done}" max="{self._total}"></progress> {caption}'
        self._handle.update({"text/plain": caption, "text/html": html}, raw=True)

    def close(self) -> None:
        """The last state stays in the cell's output."""
