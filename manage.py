#!/usr/bin/env python3
import sys

from hub.process.startup import manage

if __name__ == "__main__":
    manage(sys.argv[1:])
