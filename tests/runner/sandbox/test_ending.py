import asyncio
import gc
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import uvloop

from runner.sandbox import Exit, Spec
from runner.sandbox.pipes import Pipes
from tests.runner.sandbox.inside import finish, processes_with, python, run
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually

# Leaves a child in a session of its own. Both ignore what signals they can, and try to stop the first program.
DAEMON = python("""
    import signal
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
        os.kill(1, number)
    os.kill(1, signal.SIGSTOP)
    if not os.fork():
        os.setsid()
        say('ready')
        time.sleep(60)
    sys.stdin.read()
""")

# Starts a sandbox from a thread that then ends, or else kills itself at the given step of the start.
RUNNER = """
import asyncio, os, sys, threading, time
from pathlib import Path
from runner.sandbox import Sandbox, Spec, process, users
from runner.settings import Settings

mark, step, *command = sys.argv[1:]
sandbox = Sandbox(Settings(cache_dir=Path('/nonexistent')))
if step != 'running':
    setattr(process.Process, step, lambda *_: os.kill(os.getpid(), 9))
loop, started = asyncio.new_event_loop(), []
spec = Spec([*command, mark], read_only={'/' + mark: Path('/usr/bin')})
thread = threading.Thread(target=lambda: started.append(loop.run_until_complete(sandbox.start(spec))))
thread.start()
thread.join()
print(loop.run_until_complete(started[0].stdout.readline()).decode(), end='', flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize(("ending", "code"), [("kill", 137), ("end of input", 0)])
def test_nothing_is_left_when_a_server_ends(sandbox, ending, code):
    mark = secrets.token_hex()

    async def scenario():
        async with await sandbox.start(Spec([*DAEMON, mark])) as process:
            await process.stdout.readline()
            assert len(processes_with(mark)) == 2
            process.kill() if ending == "kill" else process.stdin.close()
            assert await process.wait() == Exit(code)
            assert not processes_with(mark)

    asyncio.run(scenario())


@needs_sandbox
@pytest.mark.parametrize("step", ["begin", "_receive", "running"])
def test_killing_the_runner_leaves_nothing(step):
    mark = secrets.token_hex()

    with subprocess.Popen([sys.executable, "-c", RUNNER, mark, step, *DAEMON], stdout=subprocess.PIPE) as runner:
        assert runner.stdout.readline() == (b'"ready"\n' if step == "running" else b"")
        runner.kill()

    assert runner.returncode == -9
    eventually(lambda: not processes_with(mark))


def test_a_cancelled_start_leaves_no_process_or_descriptor(sandbox):
    mark = secrets.token_hex()
    spec = Spec(["sleep", "60"], read_only={f"/{mark}": Path("/usr/bin")})

    async def scenario():
        # The event loop opens a spare descriptor with its first stream.
        await finish(sandbox, ["true"])
        before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
        for seconds in (0, 0.001, 0.005, 0.02, 0.05, 30):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds) as timeout, await sandbox.start(spec):
                    timeout.reschedule(None)
        await asyncio.sleep(0)
        assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208

    asyncio.run(scenario())
    eventually(lambda: not processes_with(mark))


def test_closing_a_pipe_twice_spares_the_file_that_took_its_number():
    with ExitStack() as ours, ExitStack() as theirs:
        pipes = Pipes(ours, theirs, as_nobody=False)
        pipes.close()
        with Path(__file__).open("rb") as file:
            pipes.close()

            assert file.read(6) == b"import"


def test_a_server_whose_pipes_are_full_can_be_closed(sandbox):
    async def scenario():
        process = await sandbox.start(Spec(["yes"]))
        process.stdin.write(bytes(1_000_000))
        await process.stdout.readline()
        await process.close()
        return await process.wait()

    assert asyncio.run(scenario()) == Exit(137)


def test_an_exit_gives_its_code_or_its_signal(sandbox):
    assert run(sandbox, ["sh", "-c", "exit 3"]).exit == Exit(3)
    assert run(sandbox, ["sh", "-c", "kill -PIPE $$"]).exit == Exit(141)


def test_orphans_are_reaped(sandbox):
    source = """
        os.system('true & true &')
        while len(list(filter(str.isdecimal, os.listdir('/proc')))) > 2:
            time.sleep(0.01)
        say('reaped')
    """

    assert asyncio.run(asyncio.wait_for(finish(sandbox, python(source)), 30)).said == "reaped"


def test_a_start_that_is_cancelled_under_uvloop_closes_no_descriptor_twice(sandbox):
    async def scenario():
        # libuv opens a spare descriptor with its first stream.
        await (await sandbox.start(Spec(["true"]))).close()
        before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
        for turns in range(1, 10):
            starting = asyncio.create_task(sandbox.start(Spec(["sleep", "60"])))
            for _ in range(turns):
                await asyncio.sleep(0)
            starting.cancel()
            await asyncio.wait([starting])
            # These take the numbers that have just become free.
            others = [os.open(os.devnull, os.O_RDONLY) for _ in range(20)]
            del starting
            gc.collect()
            for each in others:
                os.close(each)
        assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208

    # Otherwise each collection would walk all that the other tests have loaded.
    gc.freeze()
    try:
        uvloop.run(scenario())
    finally:
        gc.unfreeze()
