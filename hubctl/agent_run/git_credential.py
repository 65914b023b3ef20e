"""The credential helper of a confined agent's git. git runs this file by path, so it uses only the standard library."""

from __future__ import annotations

import json
import sys
from pathlib import Path


def main() -> None:
    file, action = sys.argv[1:3]
    asked = dict(line.rstrip("\n").partition("=")[::2] for line in sys.stdin)
    minted = json.loads(Path(file).read_bytes())
    if action != "get" or asked.get("protocol") != "https" or asked.get("host", "").lower() != minted["host"]:
        return
    repo = "/".join(asked.get("path", "").lower().split("/")[:2]).removesuffix(".git")
    covering = (each for each in minted["tokens"] if repo in map(str.lower, each["repos"]))
    # For any other repo, GitHub's own refusal says more than a missing password would.
    print(f"username=x-access-token\npassword={next(covering, minted['tokens'][0])['token']}")


if __name__ == "__main__":
    main()
