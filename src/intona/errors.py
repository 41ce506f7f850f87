"""The one exception that users are meant to see, and the way it reaches them."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("intona")


class IntonaError(Exception):
    """A mistake that the user can mend. The message names the place, the cause and the fix."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> IntonaError:
    """The error for a name that is not among `choices`."""
    return IntonaError(f"Unknown {kind} '{name}'. Choose from: {', '.join(choices)}.")


@contextmanager
def reported() -> Iterator[None]:
    """Run a command: warnings go to stderr, and a user's mistake exits without a traceback."""
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except (IntonaError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        log.removeHandler(handler)
        log.propagate = True
