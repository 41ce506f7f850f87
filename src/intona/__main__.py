"""`python -m intona` is the `intona` command."""

import sys

from intona.cli import main

if __name__ == "__main__":
    sys.exit(main())
