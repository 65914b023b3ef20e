"""The exceptions by which every part of the Hub refuses a request, and the problems that they carry."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

# The keys and list indexes that lead to a field, such as ("plugins", 2, "replace").
FieldPath = tuple[str | int, ...]


def path_text(path: FieldPath) -> str:
    """The path as people write it: plugins[2].replace."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


@dataclass(frozen=True)
class Problem:
    """One cause of a refusal. Code reads its `code` and `path`; people read `str(problem)`."""

    message: str
    path: FieldPath = ()
    # If this is empty, the Refusal fills in its own code.
    code: str = ""
    # The words that a message such as "is missing." continues. Empty if the message is a whole sentence.
    subject: str = ""
    # What the line starts with, each followed by a colon: a file's name, or a place in a list.
    labels: tuple[str, ...] = ()

    @classmethod
    def about(cls, path: FieldPath, predicate: str, code: str = "") -> Problem:
        """A problem whose line has the field as its subject: "mcp.url is missing." """
        return cls(predicate, path, code, subject=path_text(path))

    def labelled(self, label: str) -> Problem:
        """The same problem, with "label: " at the start of its line."""
        return replace(self, labels=(label, *self.labels))

    def under(self, *parent: str | int) -> Problem:
        """The same problem, found inside the field `parent`, which then starts both its path and its line."""
        return replace(self, path=(*parent, *self.path)).labelled(path_text(parent))

    @property
    def sentence(self) -> str:
        """The line without its labels."""
        return f"{self.subject} {self.message}" if self.subject else self.message

    def __str__(self) -> str:
        return ": ".join([*self.labels, self.sentence])


class Refusal(Exception):
    """A request was not carried out. Each problem names one cause.

    A problem may be given as a plain sentence. `field` and `code` apply to each problem that has none of its own.
    """

    status = 400
    code = "invalid"

    def __init__(self, *problems: str | Problem, field: str | None = None, code: str | None = None) -> None:
        super().__init__(*problems)
        # The form field beside which the problems are shown, if there is one.
        self.field = field
        self.code = code or self.code
        given = (each if isinstance(each, Problem) else Problem(each) for each in problems)
        path = (str(field),) if field else ()
        self.details = [replace(each, path=each.path or path, code=each.code or self.code) for each in given]

    @property
    def problems(self) -> list[str]:
        """The lines that people read."""
        return [str(problem) for problem in self.details]

    def __str__(self) -> str:
        return "\n".join(self.problems)

    def as_api_body(self) -> dict[str, Any]:
        details = [{"code": each.code, "field": list(each.path), "message": each.message} for each in self.details]
        return {"problems": self.problems, "details": details}

    def as_data(self) -> dict[str, Any]:
        """Built-in values only, to pass between processes as JSON or a pickle."""
        return {"details": [asdict(problem) for problem in self.details], "field": self.field}

    @staticmethod
    def from_data(data: dict[str, Any]) -> Refusal:
        """The reverse of `as_data`, as a plain Refusal."""
        details = (each | {"path": tuple(each["path"]), "labels": tuple(each["labels"])} for each in data["details"])
        return Refusal(*(Problem(**each) for each in details), field=data["field"])


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    """Also raised for what exists but the asker may not see, so that the two cases look alike."""

    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"
