"""The real harnesses, from npm, on a PATH that holds no other."""

import platform
import shutil
import sys

from tests.support.npm import CACHE, npm_package

RESULTS = CACHE / "harnesses"
PACKAGES = {
    "claude": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "opencode": ("opencode-ai", "1.19.5"),
}
_PLATFORM = f"linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
# Install scripts are not run, so this does their one job: picking the platform's program.
_PROGRAMS = {
    "claude": f"../claude-code-{_PLATFORM}/claude",
    "codex": "bin/codex.js",
    "opencode": f"../opencode-{_PLATFORM}/bin/opencode",
}


def installed(harness):
    return (npm_package(*PACKAGES[harness]) / _PROGRAMS[harness]).resolve(strict=True)


def path_with(harness, folder):
    folder.mkdir()
    (folder / harness).symlink_to(installed(harness))
    (folder / "python3").symlink_to(sys.executable)
    for program in ("node", "git", "sh", "bash"):
        (folder / program).symlink_to(shutil.which(program))
    # OpenCode's skill tool needs ripgrep, and would download it. Codex ships one.
    modules = npm_package(*PACKAGES["codex"]).parent
    (folder / "rg").symlink_to(next(modules.glob(f"codex-{_PLATFORM}/vendor/**/rg")))
    return str(folder)
