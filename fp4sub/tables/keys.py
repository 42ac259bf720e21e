"""Read a table's `keys` and `require`."""

import keyword
import re
from collections.abc import Sequence

from fp4sub.errors import unknown
from fp4sub.kernels import Kernel
from fp4sub.kernels.kernel import OwnKeys, Value
from fp4sub.tables.document import Entry

_RESERVED = {"when", "note", "kernel"}
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
_WORD = re.compile(r"[\w.+-]+", re.ASCII)  # so that it is one token wherever a template puts it


def own_keys(root: Entry, kernels: Sequence[type[Kernel]]) -> OwnKeys:
    """`kernels` are those that the keys are added to."""
    parts = root.fields("a table")
    declared = parts["keys"].fields("keys") if "keys" in parts else {}
    theirs = [key for kernel in kernels for key in kernel.choices]
    for key, entry in declared.items():
        if not _NAME.fullmatch(key) or keyword.iskeyword(key):
            entry.refuse(
                f"{key!r} cannot be a key. Start with a letter, and use no Python keyword."
            )
        if key in theirs:
            entry.refuse(f"{key} is already a key of the kernel. Set it in the rows.")
        if key in _RESERVED or any(key == each.name or hasattr(each, key) for each in kernels):
            entry.refuse(f"{key} has another meaning in a row. Choose another name.")
    rules = parts["require"].items("require") if "require" in parts else []
    return OwnKeys(
        tuple((key, _values(key, entry)) for key, entry in declared.items()),
        tuple(_expression(rule, [*declared, *theirs]) for rule in rules),
    )


def _values(key: str, entry: Entry) -> tuple[Value, ...]:
    """They are numbers or truth values if all of them are, and else words."""
    items = entry.items(key)
    if not items:
        entry.refuse(f"{key} has no values. List them, with its default first.")
    texts = [item.scalar(key, str) for item in items]
    if all(re.fullmatch(r"-?[0-9]+", text) for text in texts):
        return tuple(dict.fromkeys(item.scalar(key, int) for item in items))
    if all(text.lower() in ("true", "false") for text in texts):
        return tuple(dict.fromkeys(item.scalar(key, bool) for item in items))
    for item, text in zip(items, texts, strict=True):
        if not _WORD.fullmatch(text):
            item.refuse(f"{text!r} is no single word. Let the template turn a word into that text.")
    return tuple(dict.fromkeys(texts))


def _expression(rule: Entry, keys: Sequence[str]) -> str:
    from jinja2 import TemplateSyntaxError

    from fp4sub.kernels.own import keys_in  # its sandbox is slow to import

    expression = rule.scalar("a requirement", str)
    try:
        named = keys_in(expression)
    except (TemplateSyntaxError, RecursionError) as error:
        rule.refuse(f"cannot read {expression!r} as a Jinja expression: {error}")
    for name in named:
        if name not in keys:
            rule.refuse(unknown("key", name, keys))
    if not named:
        rule.refuse(f"{expression!r} names no key.")
    return expression
