"""What a check has to say about a file."""

from typing import Literal

from msgspec import Struct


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
