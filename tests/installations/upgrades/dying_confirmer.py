"""Confirms a Draft in a process that is killed after its Nth write, for each N on standard input."""

import os
import signal
import sys
from itertools import count

from hub.process.startup import set_up


def confirm_and_die(draft_id, last_write):
    from django.db import connection

    writes = count(1)

    def execute(run, sql, *rest):
        result = run(sql, *rest)
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == last_write:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    draft = Draft.objects.get(pk=draft_id)
    with connection.execute_wrapper(execute):
        confirm(draft, actor=draft.reader)


if __name__ == "__main__":
    set_up()
    from installations.upgrades.confirming import confirm
    from packages.models import Draft

    for line in sys.stdin:
        # Forking spares each attempt Django's start.
        if (child := os.fork()) == 0:
            confirm_and_die(sys.argv[1], int(line))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
