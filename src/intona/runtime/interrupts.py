"""Ctrl-C, which a terminal sends to every process of a command at once.

The first process hears it, cleans up and ends quietly. Its workers never hear it.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INTERRUPTED = 130  # The exit status that shells give to SIGINT.
_CLEAN_UP_S = 5


def run_interruptibly(main: Callable[[], int]) -> int:
    """Be a whole process: call `main`, which should do its own imports, and return its status.

    An interrupt can surface as any error, or be printed and swallowed, as in an extension's
    import or a finaliser. So stderr falls silent, and the process has a deadline to end by.
    """
    pressed = False

    def stop(number: int, frame: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # A second press would cut the cleaning short.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        deadline = threading.Timer(_CLEAN_UP_S, os._exit, [INTERRUPTED])
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As it is in a script's background job.
        signal.signal(signal.SIGINT, stop)
    try:
        return main()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only exit handlers are left.
        if pressed:
            sys.exit(INTERRUPTED)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off until the block ends. Processes started within it never receive one."""
    heard: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    if handler := in_main and signal.getsignal(signal.SIGINT):
        signal.signal(signal.SIGINT, lambda number, frame: heard.append(number))
    if sys.platform != "win32":
        # Unlike a handler, the mask passes to a child, and covers it before its Python is up.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if handler:
            signal.signal(signal.SIGINT, handler)
        if heard:
            signal.raise_signal(signal.SIGINT)
