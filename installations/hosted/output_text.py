"""Makes what a hosted server wrote fit to store and show: masked, plain and short. It uses no database."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from formats.text import quoted_line
from policy.masking import MASK, Mask
from policy.masking.echoes import MIN_LENGTH

MAX_LINE_LENGTH = 2000
# A host name at its longest, with a port.
MAX_NAME_LENGTH = 260

# Colours and cursor movements; titles and links, with the text that they carry; and the two-character escapes.
_TERMINAL_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]|\x1b[\]PX^_][^\x07\x1b]*+(?:\x07|\x1b\\)?|\x1b[ -/]*+[0-~]"
)


class OutputCleaner:
    def __init__(self, secrets: Collection[str]) -> None:
        self._mask = Mask(secrets)
        # Resolvers ignore case, so a server's library may have changed it.
        self._lowercase_mask = Mask([each.lower() for each in secrets])
        # In a reply, a short secret is masked only beside its name, since it could be any word. Here that does no harm.
        short = [re.escape(each) for each in secrets if len(each) < MIN_LENGTH and any(map(str.isalnum, each))]
        either = "|".join(sorted(short, key=len, reverse=True)) or "(?!)"
        self._short = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.IGNORECASE)

    def line(self, text: str) -> str:
        # Escapes go first, since a colour may stand in the middle of a secret.
        return self._shown(_TERMINAL_ESCAPE.sub("", text), self._mask, MAX_LINE_LENGTH)

    def name(self, text: str) -> str:
        return self._shown(text.lower(), self._lowercase_mask, MAX_NAME_LENGTH)

    def _shown(self, text: str, mask: Mask, limit: int) -> str:
        masked = mask.text(text)
        if len(text) > limit:
            # The two differ from where the cut has left half of a secret.
            masked = os.path.commonprefix([masked, mask.text(text[:limit])]) + "…"  # noqa: RUF071
        return quoted_line(self._short.sub(MASK.decode(), masked).expandtabs(4).rstrip(), limit)
