"""How every part of the Hub says no."""

from __future__ import annotations


class Refusal(Exception):
    """Something was not done. Each problem is one line that names its cause."""

    status = 400

    def __init__(self, *problems: str, field: str | None = None) -> None:
        super().__init__(*problems)
        self.problems = list(problems)
        # The form field that the problems belong beside, if there is one.
        self.field = field

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """Also for what exists but is not the asker's to see, so that the two look alike."""

    status = 404


class Conflict(Refusal):
    status = 409
