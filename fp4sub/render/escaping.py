"""Turn any text into a template that renders it unchanged."""

import re

# What Jinja would read as the start of a tag, and what reading a file would change.
_SPECIAL = re.compile(r"\{(?=[{%#\r]|\Z)|\r|\A\ufeff")


def as_template(text: str) -> str:
    if 0 < text.count("\r\n") == text.count("\r") == text.count("\n"):
        body = as_template(text.replace("\r\n", "\n"))
        return '{% filter replace("\\n", "\\r\\n") %}\n' + body + "{%+ endfilter %}"
    return _SPECIAL.sub(lambda found: f"{{{{ {found[0]!a} }}}}", text)
