"""The `ingot` command, which comes with the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(Path(__file__).parent / "bin" / "ingot", ["ingot", *sys.argv[1:]])


if __name__ == "__main__":
    main()
