"""Parses a request's JSON body, which must be an object."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser


class JsonObjectParser(JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        try:
            body = json.loads(stream.read())
        except json.JSONDecodeError as error:
            raise ParseError(f"The body is not valid JSON, at line {error.lineno}: {error.msg}.") from None
        except (ValueError, RecursionError):
            raise ParseError("The body is not valid JSON, or nests too deeply.") from None
        if not isinstance(body, dict):
            raise ParseError("The body must be a JSON object.")
        return body
