"""Fills in a local server's variables and executes it. It uses only the standard library, so that it starts at once."""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    plan = json.loads(Path(sys.argv[1]).read_bytes())
    environment = {name: value for name, value in os.environ.items() if name not in plan["hidden"]}
    environment |= plan["folders"]

    def filled(pieces: list[str]) -> str:
        """`pieces` is the leading text, then for each variable its name, its default and the text after it."""
        variables = zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True)
        return pieces[0] + "".join((environment.get(name) or default or "") + text for name, default, text in variables)

    command = [filled(pieces) for pieces in plan["command"]]
    environment |= {name: filled(pieces) for name, pieces in plan["env"].items()}
    # Python ignores SIGPIPE, and the server would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)  # noqa: S606
    except (OSError, ValueError) as error:
        sys.exit(f"{plan['command'][0][0] or 'The server'} could not be started: {getattr(error, 'strerror', error)}.")


if __name__ == "__main__":
    main()
