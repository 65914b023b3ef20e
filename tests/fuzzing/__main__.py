"""`make fuzz`. The Hub dials the URLs that it is given, so this runs where there is only loopback."""

import sys
from pathlib import Path

import pytest

from tests.support.isolation import bring_up_loopback, start_again_isolated

if "--isolated" not in sys.argv:
    start_again_isolated("tests.fuzzing")
bring_up_loopback()
sys.exit(pytest.main([str(Path(__file__).parent), "-p", "schemathesis", *sys.argv[2:]]))
