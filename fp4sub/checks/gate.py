"""Keep `render` from writing a file that the server would refuse."""

import os
import signal
from collections.abc import Sequence
from itertools import groupby

from msgspec import structs

from fp4sub.checks.findings import Finding
from fp4sub.errors import SubmissionError
from fp4sub.render import Submission
from fp4sub.sources import Sources


def by_architecture(submissions: Sequence[Submission]) -> list[list[Submission]]:
    """The files of a group differ only in their header, so work on one serves the next."""
    groups = groupby(submissions, lambda each: (each.target.board, each.target.gpu))
    return [list(group) for _, group in groups]


def insist_on_rules(submissions: Sequence[Submission]) -> None:
    """Raise unless the server would take every one of these renders of the current folder."""
    groups = by_architecture(submissions)
    workers = min(len(groups), os.cpu_count() or 1)
    if workers > 1:
        from multiprocessing import get_context

        ignore_ctrl_c = signal.SIGINT, signal.SIG_IGN
        with get_context("fork").Pool(workers, signal.signal, ignore_ctrl_c) as pool:
            refusals = pool.map(_refusal, groups, chunksize=1)
    else:
        refusals = list(map(_refusal, groups))
    for refusal in filter(None, refusals):
        raise SubmissionError(refusal)


def with_origins(findings: Sequence[Finding], submission: Submission) -> tuple[Finding, ...]:
    """`submission` must be a render of the current folder's sources."""
    if not any(finding.line and finding.is_error for finding in findings):
        return tuple(findings)
    from fp4sub.render.origins import origins

    places = origins(submission, Sources())
    return tuple(structs.replace(each, origin=places.get(each.line or 0)) for each in findings)


def _refusal(group: list[Submission]) -> str | None:
    from fp4sub.checks.rules import check_rules

    for submission in group:
        steps = check_rules(submission.text.encode(), submission.target)
        if errors := [finding for step in steps for finding in step.findings if finding.is_error]:
            lines = [f"  {f.describe('submission.py')}" for f in with_origins(errors, submission)]
            cause = f"{submission.target} fails its checks, so nothing was written."
            return "\n".join([cause, *lines])
    return None
