"""The `intona` command as a process. `python -m intona` is the same."""

import sys

from intona.runtime.interrupts import run_interruptibly


def _command() -> int:
    from intona.cli import main

    return main()


def run() -> int:
    return run_interruptibly(_command)


if __name__ == "__main__":
    sys.exit(run())
