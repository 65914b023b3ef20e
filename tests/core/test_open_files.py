"""The limit on open files, tried in a process of its own."""

import subprocess
import sys

SCRIPT = """
import os, resource, sqlite3, sys
from core import open_files

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 400))
open_files.raise_limit()
assert open_files.limit() == 400

def use_up_to(number):
    while os.dup(2) < number - 1:
        pass

use_up_to(299)
assert not open_files.is_near_limit()
use_up_to(300)
assert open_files.is_near_limit() and not open_files.caused(OSError("refused"))
assert open_files.caused(OSError(24, "Too many open files"))
use_up_to(400)
try:
    sqlite3.connect(sys.argv[1])
except sqlite3.OperationalError as error:
    print(open_files.caused(error))
"""


def test_the_limit_is_raised_and_both_nearing_and_reaching_it_are_noticed(tmp_path):
    ran = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "db"], capture_output=True, text=True)

    assert ran.stdout == "True\n", ran.stderr
