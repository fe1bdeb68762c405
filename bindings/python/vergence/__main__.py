"""The `vergence` command."""

import signal
import sys

from ._native import command


def main() -> None:
    # Python's own handler would hold Ctrl-C back until the command returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(command(sys.argv[1:]))


if __name__ == "__main__":
    main()
