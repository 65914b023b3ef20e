"""Every load here is small, and ends by itself if its limit fails."""

import textwrap

import pytest

from runner.sandbox import Limits
from tests.runner.sandbox.inside import python, run
from tests.support.program import needs_program

SMALL = Limits(memory_mb=64, scratch_mb=4, tasks=20, open_files=64, file_mb=3, sockets=30)
WAYS_TO_HOLD_MEMORY = {
    "heap": "held = b'x' * 100_000_000",
    "several processes": "os.fork(); os.fork(); held = b'x' * 25_000_000",
    "shared mapping": "import mmap; held = mmap.mmap(-1, 100_000_000); [held.write(b'x' * 10**6) for _ in range(100)]",
    "hidden from tracing": "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); held = b'x' * 100_000_000",
    "after the first thread": """
        import ctypes, threading
        threading.Thread(target=lambda: (time.sleep(0.1), b'x' * 100_000_000, time.sleep(20), os._exit(0))).start()
        ctypes.CDLL(None).pthread_exit(0)
    """,
}


@pytest.mark.parametrize("way", WAYS_TO_HOLD_MEMORY)
def test_a_server_that_holds_too_much_memory_is_killed(sandbox, way):
    ran = run(sandbox, python(textwrap.dedent(WAYS_TO_HOLD_MEMORY[way]) + "\ntime.sleep(20)"), limits=SMALL)

    assert ran.exit.code == 137 and "64 MB of memory (HUB_RUNNER_MEMORY_MB)" in ran.exit.reason


def test_pages_that_forks_share_count_once(sandbox):
    source = "held = b'x' * 30_000_000; os.fork(); os.fork(); time.sleep(1.2)"

    assert run(sandbox, python(source), limits=SMALL).exit.code == 0


def test_memory_that_no_process_would_own_cannot_be_had(sandbox):
    source = """
        import ctypes
        libc = ctypes.CDLL(None)
        say([libc.syscall({'x86_64': 319, 'aarch64': 279}[os.uname().machine], b'name', 0),
             libc.shmget(0, 4096, 0o600), libc.msgget(0, 0o600), libc.semget(0, 1, 0o600)])
    """

    assert run(sandbox, python(source)).said == [-1] * 4


def test_one_limit_covers_all_scratch_folders(sandbox):
    source = """
        def fill(folder):
            with open(folder + '/file', 'wb') as file: file.write(bytes(1_500_000))
        say([fails(fill, each) for each in ('/tmp', '.', '/dev/shm')] + [os.statvfs('/tmp').f_files])
    """

    assert run(sandbox, python(source), limits=SMALL).said == [None, None, "ENOSPC", 100_000]


@pytest.mark.parametrize(
    "start", ["os.fork() or (time.sleep(20), os._exit(0))", "_thread.start_new_thread(time.sleep, (20,))"]
)
def test_processes_and_threads_are_limited(sandbox, start):
    source = f"""
        import _thread
        try:
            for _ in range(40): {start}
            time.sleep(20)
        except (OSError, RuntimeError):
            print('refused')
    """

    ran = run(sandbox, python(source), limits=SMALL)

    # Before Linux 5.14, only the watcher counts them.
    assert ran.stdout == "refused\n" or "20 processes and threads" in ran.exit.reason


def test_sockets_are_limited(sandbox):
    ran = run(sandbox, python("held = [socket.socketpair() for _ in range(20)]; time.sleep(20)"), limits=SMALL)

    assert "30 open sockets" in ran.exit.reason


def test_a_file_is_limited(sandbox):
    assert "3 MB for one file" in run(sandbox, ["truncate", "-s", "4M", "file"], limits=SMALL).exit.reason


def test_a_server_yields_to_the_hub_and_cannot_raise_its_limits(sandbox):
    source = """
        from resource import *
        score = '/proc/self/oom_score_adj'
        say({
            'open files': getrlimit(RLIMIT_NOFILE),
            'core dumps': getrlimit(RLIMIT_CORE)[1] > 1,
            'low priority': [os.nice(0) >= 10, fails(os.nice, -1)],
            'killed first': [int(open(score).read()), fails(open, score, 'w')],
        })
    """

    assert run(sandbox, python(source), limits=SMALL).said == {
        "open files": [64, 64],
        "core dumps": False,
        "low priority": [True, "EPERM"],
        "killed first": [1000, "EROFS"],
    }


def test_node_works_within_the_smallest_limits(sandbox):
    needs_program("node")
    source = """
        const {Worker} = require('worker_threads');
        new WebAssembly.Memory({initial: 10});
        new Worker('console.log(require("child_process").execSync("echo 1").toString())', {eval: true});
    """

    assert run(sandbox, ["node", "-e", source], limits=Limits(memory_mb=64)).said == 1
