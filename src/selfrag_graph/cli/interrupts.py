"""Handle Ctrl-C: the first waits for the calls under way, and the second exits at once."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130

_STDERR = 2
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def two_interrupts() -> Iterator[None]:
    """Install the handlers. Without them Python exits while a model's thread runs, and aborts."""
    untouched = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if untouched and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _stop_gracefully)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is _stop_gracefully:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _stop_gracefully(*_: object) -> None:
    signal.signal(signal.SIGINT, _exit_now)
    os.write(_STDERR, b"\nselfrag: stopping. Press Ctrl-C again to stop at once.\n")
    raise KeyboardInterrupt


def _exit_now(*_: object) -> None:
    if os.isatty(_STDERR):  # a progress bar may have hidden it
        os.write(_STDERR, _SHOW_CURSOR)
    os._exit(INTERRUPTED)
