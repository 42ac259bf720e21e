"""The phrases in which the service and its upload tool print results.

A phrase may stand anywhere in a line, since line breaks get lost in pasting. Every repeat is
bounded or follows a fixed word, so that a scan takes time in proportion to the text.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

UNITS = {"ns": -9, "µs": -6, "\N{GREEK SMALL LETTER MU}s": -6, "us": -6, "ms": -3, "s": 0}
NUMBER = r"\d{1,18}(?:\.\d++)?(?:[eE][-+]?\d{1,2})?"

_UNIT = r"(?:[nµ\N{GREEK SMALL LETTER MU}um]s|s\b)"
_PLUS_MINUS = r"(?:±|\+/?-)"
# The FP4 boards' cases are sizes. Any other's may have words too, or a single size.
_SIZE = r"[A-Za-z_]{1,16}+:\s{0,99}+(?:\d++|[\[(][\d,\s]{1,999}+[\])])"
_SIZES = rf"{_SIZE}(?:\s{{0,99}}+;\s{{0,99}}+{_SIZE})++"
_KEY = r"[A-Za-z_]\w{0,39}+:"
_FIELD = rf"{_KEY}\s{{0,99}}+(?:[\w.+-]{{1,99}}+|[\[(][\w.+,'\s-]{{0,999}}+[\])])"
_FIELDS = rf"(?:{_FIELD}(?:\s{{0,99}}+;\s{{0,99}}+{_FIELD})++|{_KEY} \d++(?![\w.;]))"
_SHAPE = "<a shape>"  # which stands for one of those
_LINE_START, _LINE_END = r"(?<![^\r\n])", r"(?![^\r\n])"
_TOOL_ERROR = r"(?:(?:Application )?[Ee]rror: )?"

# Where two phrases start at one place, the earlier in this table is taken.
_PHRASES = {
    "harness": (
        r"(?P<series>benchmark|test)(?:\.(?P<index>\d{1,6})\.(?P<key>\w{1,16})|-count)"
        rf"\"?:[ \t]*+\"?(?=(?P<value>{_SHAPE}|[^\s\"]{{0,99}}))(?:{_SHAPE})?"
    ),
    "check": r"(?<![A-Za-z_])check\"?:[ \t]*+\"?(?P<verdict>\w*)",
    "mean": (
        rf"⏱\s*+(?:(?P<no_time>\N{{EN DASH}}(?!\s*\d))|(?P<time>{NUMBER})\s*+"
        rf"(?:{_PLUS_MINUS}\s*+(?P<error>{NUMBER})\s*+)?(?P<unit>{_UNIT}))?"
    ),
    "extremes": (
        rf"⚡\s*+(?P<best>{NUMBER})\s*+(?P<best_unit>{_UNIT})\s*+"
        rf"🐌\s*+(?P<worst>{NUMBER})\s*+(?P<worst_unit>{_UNIT})"
    ),
    "cross": rf"❌[\s*`]*+(?:(?P<failed_shape>{_SHAPE})(?P<was_timed>\s+failed\s+testing:?)?)?",
    "tick": rf"✅[\s*`]*+(?:(?P<passed_shape>{_SHAPE})|\w+(?: run)? successful|Passed \d)",
    "crash": r"# (?P<stage>\w+ failed)|❗ *+(?=Could not find|Failure)",
    "title": r"on \w{1,16}(?P<secret_title> \(secret\))? (?=✅ success|❌ failure)",
    "output": (
        rf"(?:#{{1,6}} *+|{_LINE_START})"
        rf"(?:(?:Program|Compiler) std(?:out|err)|Profiling {_SHAPE}):?"
        r"(?:[-\s\d>|.:TZ\[\]]{0,99}+```)?"  # the opening fence, behind any margin
    ),
    "heading": (
        rf"(?:#{{1,6}} *+|{_LINE_START}\**+)(?P<section>Ranked Benchmark|Benchmarks)"
        rf"(?=:|[ *]*+{_LINE_END})|## "
    ),
    "fence": r"```",
    "score": (
        r"Geomean\s+score(?:\s+\((?P<scope>public|secret)\))?\s+on\s+(?P<scored_on>\w+):\s+"
        rf"(?P<geomean>{NUMBER})\s+s"
    ),
    "run": (
        r"(?P<mode>[a-z]{1,16}+) on (?P<runner>\w{1,16}): (?P<outcome>passed|failed) "
        rf"\(score: (?:(?P<seconds>{NUMBER})|-)\)(?P<secret_run> \[secret)?"
    ),
    "summary": r"\"(?:submission_id|runs)\"\s*+:",
    "job": (
        rf"{_TOOL_ERROR}Submission \d+ (?:status: )?(?P<ending>failed|timed_out|hacked)(?P<why>:)?"
    ),
    "progress": r"Submission \d+ (?:accepted|status: (?:pending|queued|running|done|succeeded))",
    "pending": rf"{_TOOL_ERROR}Timed out waiting for submission|Status: +pending",
    "refusal": (
        rf"{_TOOL_ERROR}(?:Server returned status (?P<status>\d++)[\w ]{{0,40}}+:"
        r"|Server processing error:|(?=Rate limit exceeded))"
    ),
    "shape": _SHAPE,
    # What looks like a failure and is none: a file's name, a passed test's remark, a shell option.
    "harmless": r"(?:File|\"file_name\"): +[^\s,]+|Maximum error:|pipefail",
    # What tells of a time or a failure, and is part of no phrase above.
    "stray": (
        rf"[⚡🐌⏰⏲✗✘✕✖❎❗⛔🚫🔴]|{_PLUS_MINUS} *+{NUMBER} *+{_UNIT}"
        r"|Geomean score|\(score:|Submission \d+ \w+:|(?:benchmark|test)\.\d+\.[a-z]"
        r"|(?i:fail|timed[\s_]out|hacked|traceback|mismatch|error(?:\]|\"?:(?! *+null))"
        r"|(?:tests|benchmarks|leaderboard)\s+missing|could\s+not\s+find\s+any"
        r"|(?:passed|success)\W{1,9}false)"
    ),
}
_TOKEN = "|".join(f"(?P<{name}>{phrase})" for name, phrase in _PHRASES.items())

# Authors cross off their own ideas too. This is what the service puts after a cross.
SERVICE_FAILURE = re.compile(
    r"\W*+(?:(?:Compilation|Testing|Benchmarking|Profiling|Leaderboard run|Running \w+) failed"
    r"|(?:Tests|Benchmarks|Leaderboard) missing|failure\W*+$|\w[\w ]* failed(?: \(|\W*+$))"
)
MESSAGE_END = re.compile(
    rf"[\r\n❌✅⏱]|```|\*\*|## |\", *\"|(?:benchmark|test)\.\d|check:|{_SIZES}"
)


def tokens(text: str, has_only_sizes: bool) -> Iterator[re.Match[str]]:
    """The pattern takes 3 ms to compile, which most runs of `diff` can do without."""
    return re.finditer(_TOKEN.replace(_SHAPE, _SIZES if has_only_sizes else _FIELDS), text)


def seconds(number: str, unit: str) -> float:
    return float(Decimal(number).scaleb(UNITS[unit]))
