"""What a check has to say about a file."""

from typing import Literal

from msgspec import Struct

from fp4sub.boards import Destination


class Finding(Struct, frozen=True):
    rule: str
    message: str
    line: int | None = None
    severity: Literal["error", "notice"] = "error"
    origin: str | None = None  # the file and line of the template or table behind `line`

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    def describe(self, file: str) -> str:
        place = f"{file}:{self.line}" if self.line else file
        origin = f" (from {self.origin})" if self.origin else ""
        return f"{place}{origin}: {self.message}"


def only_here(
    rule: str, what: str, remedy: str, line: int | None, target: Destination | None
) -> Finding:
    """Of something that is on this machine alone, which is enough for a GPU of the user's own."""
    message = f"{what} will not be on the runner, which is sent this file alone. {remedy}"
    return Finding(rule, message, line, "notice" if target and not target.listed else "error")
