"""Runs a program in a terminal of its own, until something has happened."""

import fcntl
import os
import pty
import select
import subprocess
import termios
import time


def run_in_terminal(command, until, log, *, timeout, **options):
    """Then it is sent SIGTERM. What it drew is written to `log`."""
    screen, tty = pty.openpty()
    termios.tcsetwinsize(tty, (40, 120))
    give_up = time.monotonic() + timeout

    def draw_until(is_done):
        while running.poll() is None and not is_done():
            if select.select([screen], [], [], 0.1)[0]:
                log.write(drawn := os.read(screen, 65536))
                # Codex asks where the cursor is, and waits.
                if b"\x1b[6n" in drawn:
                    os.write(screen, b"\x1b[1;1R")

    streams = dict.fromkeys(["stdin", "stdout", "stderr"], tty)
    with subprocess.Popen(command, preexec_fn=lambda: take_terminal(tty), **streams, **options) as running:
        draw_until(lambda: until() or time.monotonic() > give_up)
        running.terminate()
        draw_until(lambda: time.monotonic() > give_up + 30)
        running.kill()
    os.close(screen)
    os.close(tty)


def take_terminal(tty):
    os.setsid()
    fcntl.ioctl(tty, termios.TIOCSCTTY, 0)
