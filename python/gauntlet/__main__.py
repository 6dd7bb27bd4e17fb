"""`python -m gauntlet`, and the wheel's `gauntlet` command: the binary, with this Python for strategies."""

import os
import signal
import sys

from . import _binary
from ._errors import GauntletError


def main() -> None:
    try:
        binary = _binary.find()
    except GauntletError as error:
        sys.exit(f"error: {error}")
    if not os.environ.get("VIRTUAL_ENV"):
        os.environ.setdefault("GAUNTLET_PYTHON", sys.executable)
    # Python ignores this signal, and a program that takes its place would go on doing so.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(binary, ["gauntlet", *sys.argv[1:]])


if __name__ == "__main__":
    main()
