"""A comparison as plain text, Markdown or JSON."""

import re
from collections.abc import Iterator

from fp4sub.cli.output import printable
from fp4sub.history.comparison import Comparison

MAX_MARKDOWN_SOURCE = 50_000  # characters; GitHub takes 65,536 in a comment


def overview(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Each line above the source, after the kind of line that it is."""
    if comparison.title:
        yield "heading", comparison.title
    yield "old", f"- {printable(comparison.old.name)}"
    yield "new", f"+ {printable(comparison.new.name)}"
    if comparison.table:
        yield "heading", "\nTable"
        yield from (("row", f"  {printable(str(change))}") for change in comparison.table)
    for timings in comparison.timings:
        yield "heading", f"\nTimes, {printable(timings.setting)}"
        rows = [change.cells for change in timings.changes]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for shape, old, new, change, verdict in rows:
            figures = f"{old:>{widths[1]}} → {new:>{widths[2]}} µs  {change:>{widths[3]}}"
            yield "time", f"  {shape:<{widths[0]}}  {figures}  {verdict}"
    if comparison.remarks:
        yield "remarks", "".join(f"\n{printable(remark)}" for remark in comparison.remarks)
    if comparison.hunks:
        yield "heading", f"\nSource, {comparison.tally}"


def as_plain(comparison: Comparison) -> str:
    return "\n".join([*(line for _, line in overview(comparison)), *_source(comparison)])


def as_markdown(comparison: Comparison | str) -> str:
    if isinstance(comparison, str):
        return f"{_escape(comparison)}\n"
    blocks = [
        f"### {_escape(comparison.title or 'Changes')}",
        f"From {_escape(comparison.old.name)} to {_escape(comparison.new.name)}.",
    ]
    if comparison.table:
        blocks += "**Table**", "\n".join(f"- {_escape(str(each))}" for each in comparison.table)
    for timings in comparison.timings:
        rows = ["| Shape | Old, µs | New, µs | Change | |", "|---|--:|--:|--:|---|"]
        rows += [f"| {' | '.join(map(_escape, change.cells))} |" for change in timings.changes]
        blocks += f"**Times, {_escape(timings.setting)}**", "\n".join(rows)
    blocks += map(_escape, comparison.remarks)
    if comparison.hunks:
        source = "\n".join(_source(comparison))
        if len(source) > MAX_MARKDOWN_SOURCE:
            source = source[:MAX_MARKDOWN_SOURCE].rpartition("\n")[0]
            source += "\n  ⋯ cut short here; --unified prints everything"
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
        summary = f"<details><summary>Source, {comparison.tally}</summary>"
        blocks += summary, f"{fence}diff\n{source}\n{fence}", "</details>"
    return "\n\n".join(blocks) + "\n"


def as_json(comparison: Comparison | str) -> dict[str, object]:
    if isinstance(comparison, str):
        return {"old": None, "remarks": [comparison]}
    hunks = [
        {
            "old_line": hunk.old.start + 1,
            "new_line": hunk.new.start + 1,
            "lines": [line.sign + line.text for line in hunk.lines],
        }
        for hunk in comparison.hunks
    ]
    return {
        "target": comparison.title or None,
        "old": comparison.old.name,
        "new": comparison.new.name,
        "differs": comparison.differs,
        "table": comparison.table,
        "timings": comparison.timings,
        "remarks": comparison.remarks,
        "hunks": hunks,
    }


def _source(comparison: Comparison) -> Iterator[str]:
    for part in comparison.source():
        if isinstance(part, str):
            yield f"  {part}"
        else:
            yield from (printable(f"{line.sign} {line.text}".rstrip()) for line in part)


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$@!]", r"\\\g<0>", printable(text))
