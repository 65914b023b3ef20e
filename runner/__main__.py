"""`python -m runner --fd N`: the runner that a Hub starts for itself, on a socket that the Hub has bound."""

from __future__ import annotations

import argparse
import logging
import os
import socket
import sys

from runner.logs import log_to_stderr
from runner.serving import serve
from runner.settings import SettingError, read_settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m runner", description="It stops when its standard input ends.")
    parser.add_argument("--fd", type=int, required=True, help="an inherited socket that listens on loopback")
    listener = socket.socket(fileno=parser.parse_args().fd)
    listener.set_inheritable(False)
    log_to_stderr(logging.WARNING)
    try:
        settings = read_settings(os.environ)
    except SettingError as error:
        sys.exit(str(error))
    serve(settings, [listener], until_eof=True)


if __name__ == "__main__":
    main()
