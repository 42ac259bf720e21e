"""Output as it was printed, before a terminal, a chat or a CI log dressed it up.

Line numbers are kept: a line break that had been spelt out comes back as a carriage return.
"""

import re

SHORTCODES = {
    ":x:": "❌",
    ":cross_mark:": "❌",
    ":heavy_multiplication_x:": "✖",
    ":negative_squared_cross_mark:": "❎",
    ":no_entry:": "⛔",
    ":exclamation:": "❗",
    ":white_check_mark:": "✅",
    ":stopwatch:": "⏱",
    ":zap:": "⚡",
    ":snail:": "🐌",
}

_SHORTCODE = re.compile("|".join(SHORTCODES))
# Control characters other than BEL and ESC, marks of no width, and variation selectors.
_INVISIBLE = re.compile(
    r"[\x00-\x06\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f\xad"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_ESC = r"(?:[\x1b␛←\ufffd]|\^\[|ESC|\\{1,8}(?:x1[bB]|u001[bB]|033|e))"
_TERMINAL_CODE = re.compile(
    rf"{_ESC}\[[\d;:?]{{0,64}}[A-Za-z]"  # CSI: colours, and moves of the cursor
    rf"|{_ESC}\]\d[^\x07\x1b\r\n]{{0,256}}?(?:\x07|\^G|{_ESC}\\)"  # OSC: titles and links
    r"|\[\d[\d;]{0,64}[mK]"  # a colour whose ESC was lost
    r"|\x1b\(B|[\x07\x1b]"
)
_SPACE_OR_BOX = re.compile(r"[\xa0\u2000-\u200a\u202f\u3000\u2500-\u259f]")
_TIMESTAMP = r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?\]?"
_JOB_AND_STEP = r"[^\t\r\n]*\t[^\t\r\n]*\t(?=\d{4}-)"  # as `gh run view --log` gives them
_MARGIN = re.compile(
    rf"(?<![^\r\n])(?:{_JOB_AND_STEP})?(?:[ \t>|]|[-+*•] |{_TIMESTAMP})++"
    r"|\|[| ]{0,99}+(?![^\r\n])"
)
_ESCAPE = re.compile(r"\\{1,8}(?:([nrt\"'])|(u[\da-fA-F]{4}|x[\da-f]{2}|U000[\da-f]{5}))")
_ESCAPED = {"n": "\r", "r": "\r", "t": " "}


def plain(text: str) -> str:
    """Without colours, invisible characters, shortcodes, box edges and margins."""
    text = _TERMINAL_CODE.sub("", _INVISIBLE.sub("", text))
    text = _SHORTCODE.sub(lambda code: SHORTCODES[code[0]], text)
    return _MARGIN.sub("", _SPACE_OR_BOX.sub(" ", text))


def unescaped(text: str) -> str:
    """With the escapes of JSON's and Python's strings undone, however deeply they were nested."""

    def character(escape: re.Match[str]) -> str:
        letter, code = escape.groups()
        return _ESCAPED.get(letter, letter) if letter else chr(int(code[1:], 16))

    units = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")  # which joins surrogate pairs
