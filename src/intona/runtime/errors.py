"""The one exception that users are meant to see, and the way it reaches them."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# What a terminal obeys: C0 but for tab and line feed, DEL, C1 (also as the stray bytes of a file
# name), and the overrides of text direction. Joiners and direction marks are spelling, and stay.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udc9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With control characters spelled as in JSON, so that JSON keeps its value and CSV its form."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _spell_out(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), None
    return True


log = logging.getLogger("intona")
log.addFilter(_spell_out)  # On the logger, so that it holds in workers and for Python callers.


class IntonaError(Exception):
    """A mistake that the user can mend. The message names the place, the cause and the fix."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> IntonaError:
    """The error for a name that is not among `choices`."""
    return IntonaError(f"Unknown {kind} '{name}'. Choose from: {', '.join(choices)}.")


@contextmanager
def reported() -> Iterator[None]:
    """Run a command: warnings go to stderr, and a user's mistake exits without a traceback.

    All that it prints is made `printable`.
    """
    stdout, write = sys.stdout, sys.stdout.write
    stdout.write = lambda text: write(printable(text))  # type: ignore[method-assign]
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except (IntonaError, OSError) as error:
        sys.exit(printable(f"error: {error}"))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        stdout.write = write  # type: ignore[method-assign]
        log.removeHandler(handler)
        log.propagate = True
