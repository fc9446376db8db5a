"""What every table of a page needs, to be read on a phone and on paper."""

import re

LONG_WORD = 16  # characters
# Users' text is escaped, so every tag here is a template's own.
TABLE = re.compile(r"<table\b.*?</table>", re.DOTALL)
HEAD = re.compile(r"<tr><th\b.*?</tr>", re.DOTALL)
TEXT = re.compile(r"(?<=>)[^<]+")
CHARACTER = r"(?:&[#\w]+;|[^\s&])"  # an escaped one counts as one
WORD = re.compile(rf"{CHARACTER}{{{LONG_WORD + 1},}}")
JOINT = re.compile(r"(?<=[_:=/])(?=\w)|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z][.,])(?=\w)")
NUMBER = re.compile(r"[-+\d.,]+")


def with_tables_laid_out(page: str) -> str:
    return TABLE.sub(lambda table: _laid_out(table[0]), page)


def _laid_out(table: str) -> str:
    """Its head repeats on each printed page, long names wrap, and what is still too wide scrolls."""
    table = HEAD.sub(r"<thead>\g<0></thead>", table, count=1)
    table = TEXT.sub(lambda text: _wrapping(text[0]), table)
    return f'<div class="scroll">{table}</div>'


def _wrapping(text: str) -> str:
    """The title keeps a name whole for whoever searches the file."""
    broken = WORD.sub(lambda word: _breakable(word[0]), text)
    if broken == text:
        return text
    title = text.replace('"', "&#34;")
    return f'<span title="{title}">{broken}</span>'


def _breakable(word: str) -> str:
    """At its joints, such as underscores. Only a part that is itself very long is cut elsewhere."""
    if NUMBER.fullmatch(word):
        return word
    parts = JOINT.split(word)
    pieces = (re.findall(rf"{CHARACTER}{{1,{LONG_WORD + 8}}}", part) for part in parts)
    return "<wbr>".join(piece for some in pieces for piece in some)
