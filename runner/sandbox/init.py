"""The sandbox's first program, and its process 1. It runs inside, so it imports only the standard library.

It reads a plan from the runner's socket, finishes the sandbox, gives up its capabilities and starts the server. It
exits when the server does or when that socket closes, and the kernel then kills all that is left inside. A parent-death
signal would not do: it follows a thread, and is lost if the runner dies before it is set.
"""

# Importing pathlib or json would slow every start, and only the runner writes the plan.
# ruff: noqa: PTH103, PTH110, PTH112, PTH120, PTH123, PTH208, S302, S606

import ctypes
import marshal
import os
import resource
import select
import socket
import sys
import warnings  # noqa: F401  execvpe imports it, when this process may no longer be able to read Python's files.

# The runner reads one of these bytes at a time. FAILED is followed by the reason.
DESCRIPTOR, STARTED, FAILED = b"d", b"s", b"f"

_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_NOEXEC, _MS_REMOUNT, _MS_BIND, _MS_REC = 1, 2, 4, 8, 32, 4096, 16384
_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_CAPBSET_READ, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 4, 22, 23, 24, 38
_CAPABILITY_VERSION, _SECCOMP_MODE_FILTER, _SO_ATTACH_FILTER, _MNT_DETACH = 0x20080522, 2, 26, 2
_SIGINT, _SIGPIPE, _SIGCHLD, _SIGXFSZ = 2, 13, 17, 25
_SCRATCH = "/run/sandbox/scratch"
_libc = ctypes.CDLL(None, use_errno=True)


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def _call(name: str, *arguments: object) -> None:
    widened = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    if getattr(_libc, name)(*widened) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _bind(source: str, target: str) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), None, _MS_BIND | _MS_REC, None)


def make_files(files: dict[str, str], scratch: list[str], options: str, mounts: list[str], user: int) -> None:
    for path, text in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        _write(path, text)
    # One file system holds every scratch folder, so that one limit covers them. bubblewrap can't limit inodes.
    os.makedirs(_SCRATCH)
    _call("mount", b"tmpfs", _SCRATCH.encode(), b"tmpfs", _MS_NOSUID | _MS_NODEV, options.encode())
    for folder in scratch:
        os.makedirs(folder, exist_ok=True)
        os.makedirs(_SCRATCH + folder)
        # What bubblewrap mounted below this folder, such as a Python in /tmp, must stay in view.
        for path in (each for each in mounts if each.startswith(folder + "/")):
            os.makedirs(_SCRATCH + (path if os.path.isdir(path) else os.path.dirname(path)), exist_ok=True)
            if not os.path.exists(_SCRATCH + path):
                _write(_SCRATCH + path, "")
            _bind(path, _SCRATCH + path)
        os.chown(_SCRATCH + folder, user, user)
        _bind(_SCRATCH + folder, folder)
    _call("umount2", _SCRATCH.encode(), _MNT_DETACH)


def hand_out_sockets(
    runner: socket.socket, routing: list[bytes], listeners: list[tuple[str, int]], dns: str, resets: bytes
) -> None:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as netlink:
        for message in routing:
            netlink.send(message)
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind((dns, 53))
        socket.send_fds(runner, [DESCRIPTOR], [resolver.fileno()])
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_TCP) as packets:
        packets.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, bytes(_Filter(len(resets) // 8, resets)))
        socket.send_fds(runner, [DESCRIPTOR], [packets.fileno()])
    for address, port in listeners:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            with socket.create_server((address, port), family=family) as listener:
                socket.send_fds(runner, [DESCRIPTOR], [listener.fileno()])
        except OSError:
            # A kernel without IPv6 could not have dialled such an address either.
            if family == socket.AF_INET:
                raise


def lock_down(user: int, seccomp: bytes) -> None:
    _write("/proc/sys/user/max_user_namespaces", "0")
    _write("/proc/self/oom_score_adj", "1000")
    # With /proc read-only, the server can't take those two back.
    for path, flags in (("/", 0), ("/dev", 0), ("/proc", _MS_NOEXEC)):
        flags |= _MS_REMOUNT | _MS_BIND | _MS_RDONLY | _MS_NOSUID | _MS_NODEV
        _call("mount", None, path.encode(), None, flags, None)
    capability = 0
    while _libc.prctl(_PR_CAPBSET_READ, ctypes.c_ulong(capability)) >= 0:
        _call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
        capability += 1
    if user:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # The server has the same user, and must not trace this process or take its socket.
    _call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)
    _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.byref(_Filter(len(seccomp) // 8, seccomp)), 0, 0)


def start_server(command: list[bytes], env: dict[bytes, bytes], cwd: str, rlimits: dict[str, int], nice: int) -> int:
    failure, report = os.pipe()
    if server := os.fork():
        os.close(report)
        if reason := os.read(failure, 500):
            raise OSError(reason.decode(errors="replace"))
        return server
    try:
        os.setsid()
        os.nice(nice)
        os.chdir(cwd)
        for name, wanted in rlimits.items():
            most = resource.getrlimit(getattr(resource, name))[1]
            resource.setrlimit(getattr(resource, name), (wanted if most < 0 else min(wanted, most),) * 2)
        # Python ignores these two, and a program would inherit that.
        for number in (_SIGPIPE, _SIGXFSZ):
            _libc.signal(number, None)
        os.execvpe(command[0], command, env)
    except OSError as error:
        os.write(report, f"{os.fsdecode(command[0])[:200]} can't be run: {error.strerror}".encode(errors="replace"))
    finally:
        os._exit(127)


def wait_for(server: int, runner: socket.socket) -> int:
    # Importing `signal` would cost every start some milliseconds for its enums.
    import _signal  # type: ignore[import-not-found]

    woken, wake = os.pipe2(os.O_NONBLOCK)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_SIGCHLD, lambda *_: None)
    _signal.signal(_SIGINT, _signal.SIG_IGN)
    while True:
        child, status = os.waitpid(-1, os.WNOHANG)
        if child == server:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        ready = select.select([runner.fileno(), woken], [], [], 0 if child else None)[0]
        if runner.fileno() in ready:
            return 137
        if ready:
            os.read(woken, 4096)


def main(channel: int) -> int:
    os.closerange(3, channel)
    os.closerange(channel + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    # The number is moved down because `select` takes none above 1023.
    runner = socket.socket(fileno=os.dup(channel))
    os.close(channel)
    os.umask(0o022)
    try:
        with runner.makefile("rb") as stream:
            plan = marshal.loads(stream.read(int(stream.readline())))
        socket.send_fds(runner, [DESCRIPTOR], [os.open("/proc", os.O_RDONLY)])
        make_files(**plan["files"])
        hand_out_sockets(runner, **plan["network"])
        lock_down(**plan["lock_down"])
        server = start_server(**plan["server"])
    except OSError as error:
        runner.sendall(FAILED + str(error).encode(errors="replace"))
        return 1
    runner.sendall(STARTED)
    return wait_for(server, runner)


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1])))
