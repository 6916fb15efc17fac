"""The `foldwise` command."""

import os
import signal
import sys

from foldwise import _engine


def main() -> int:
    # The engine never returns to Python's handlers, so signals act as they do on any other program.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _engine.run_command([b"foldwise", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
