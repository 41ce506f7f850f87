"""Runs a script of stages/, so that Ctrl-C is quiet while its imports load too."""

import runpy
import sys

from intona.runtime.interrupts import run_interruptibly


def _script() -> int:
    runpy.run_path(sys.argv[1], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(run_interruptibly(_script))
