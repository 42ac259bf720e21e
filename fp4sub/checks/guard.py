"""kernelguard, the server's filter for submissions that game the harness."""

import ast
import functools
import re
from types import SimpleNamespace

import kernelguard

from fp4sub.checks.findings import Finding

# Some detectors take time with the square of a word's length: minutes, for one embedded binary.
_LONG_WORD = re.compile(r"(?<![^\W_])([^\W_]{60})[^\W_]+([^\W_]{60})")


@functools.cache
def _children(node: ast.AST) -> list[ast.AST]:
    return list(ast.iter_child_nodes(node))


@functools.cache
def _walk(root: ast.AST) -> list[ast.AST]:
    nodes = [root]
    for node in nodes:
        nodes += _children(node)
    return nodes


# Its detectors spend most of their time walking the same trees again, and never change them.
kernelguard.ast = SimpleNamespace(**vars(ast) | {"walk": _walk, "iter_child_nodes": _children})


def analyse(text: str) -> tuple[Finding, ...]:
    """The verdict of `analyze_code`, without the hashes that it also computes."""
    facts = kernelguard.build_submission_facts(_LONG_WORD.sub(r"\1\2", text))
    matches = [match for detect in kernelguard.CODE_DETECTORS for match in detect(facts)]
    _walk.cache_clear()
    _children.cache_clear()
    _, refused = kernelguard.classify(matches)
    findings = []
    for match in matches:
        evidence = f"{match['pattern']} ({match['evidence']})"
        outcome = kernelguard.get_rule_policy(match["pattern"]).max_outcome
        if refused and outcome == kernelguard.AUTO_FILTER:
            message = f"kernelguard rejects the file for {evidence}. Rewrite that part."
            findings.append(Finding("kernelguard", message))
        else:
            message = f"kernelguard notes {evidence}, which does not stop the file."
            findings.append(Finding("kernelguard", message, severity="notice"))
    return tuple(findings)
