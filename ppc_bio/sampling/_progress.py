"""A progress bar that appears only once a run has proved to be long."""

import sys
import time
from html import escape
from typing import Any

_DELAY_SECONDS = 1.0
_REFRESH = 0.2


class ProgressBar:
    """Shows how much of a `total` is done: by default as draws, or else with a `caption`.

    Examples
    --------
    >>> from ppc_bio.sampling import ProgressBar
    >>> bar = ProgressBar(10, enabled=False)
    >>> bar.show(3, "round 3")
    >>> bar.close(10, "done")
    """

    def __init__(self, total: int, enabled: bool) -> None:
        self._total = total
        self._started = time.monotonic()
        self._due = self._started + _DELAY_SECONDS if enabled else float("inf")
        self._display: Any = None

    def show(self, done: int, caption: str = "") -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _REFRESH
        if self._display is None:
            self._display = (_NotebookBar if _in_notebook() else _TerminalBar)(self._total)
        self._display.show(done, self._timed(done, caption))

    def close(self, done: int, caption: str = "") -> None:
        if self._display is not None:
            self._display.show(done, self._timed(done, caption))
            self._display.close()

    def _timed(self, done: int, caption: str) -> str:
        elapsed, total = time.monotonic() - self._started, self._total
        if caption:
            return f"{caption}, {elapsed:.0f} s"
        left = f", {elapsed * (total - done) / done:.0f} s left" if 0 < done < total else ""
        return f"{done:,} of {total:,} draws, {elapsed:.0f} s{left}"


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _TerminalBar:
    def __init__(self, total: int) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            "{task.description}",
            console=console,
            auto_refresh=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=total)
        self._bar.start()

    def show(self, done: int, caption: str) -> None:
        self._bar.update(self._task, completed=done, description=caption, refresh=True)

    def close(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """Plain HTML, because rich shows nothing in a notebook without ipywidgets."""

    def __init__(self, total: int) -> None:
        from IPython.display import display

        self._total = total
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, done: int, caption: str) -> None:
        html = f'<progress value="{done}" max="{self._total}"></progress> {escape(caption)}'
        self._handle.update({"text/plain": caption, "text/html": html}, raw=True)

    def close(self) -> None:
        """The last state stays in the cell's output."""
