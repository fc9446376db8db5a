"""Compiled loops over the bytes of delimited text, which turn each cell into one integer.

A decimal as a program writes it, such as -12.50, becomes its digits, its sign and its number of
decimals. That gives both its value and its text, at a fraction of the text's size. Any other cell
becomes a negative code, which says where its text is.
"""

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.values import Array

QUOTE, LINE_FEED, RETURN, SPACE, MINUS, ZERO = b'"\n\r -0'
# A decimal's code is its digits, then a bit for its sign, then five for its number of decimals.
DIGITS_SHIFT, NEGATIVE, DECIMALS = 6, 32, 31
MAX_DIGITS, MAX_DECIMALS = 10**17, 22  # a double holds each power of ten up to that exactly
MAX_SPELLED = MAX_DECIMALS + 3  # bytes
POWERS = np.array([float(10**n) for n in range(DECIMALS + 1)])
LENGTH_BITS = 24  # of another cell's code; the rest is its start
IRREGULAR = -1
MIXER = 0x2545F4914F6CDD1D  # odd, and with no pattern in its bits


def _scan(text: Array, separator: int, point: int, longest: int, codes: Array) -> int:
    """Fills `codes` [column, row] from whole lines, and counts them, unless one is IRREGULAR."""
    at = row = 0
    while at < len(text):
        line = at
        if _byte(text, at) == LINE_FEED or _byte(text, at) == RETURN:
            codes[:, row] = -1
        else:
            for column in range(len(codes)):
                if column:
                    if _byte(text, at) != separator:
                        return IRREGULAR
                    at += 1
                codes[column, row], at = _cell(text, at, separator, point)
                if at == IRREGULAR:
                    return IRREGULAR
        at += _byte(text, at) == RETURN
        if _byte(text, at) != LINE_FEED or at - line >= longest:
            return IRREGULAR
        at, row = at + 1, row + 1
    return row


def _cell(text: Array, start: int, separator: int, point: int) -> tuple[int, int]:
    """Its code and its end. A quote must open the cell and close on its line."""
    quoted = _byte(text, start) == QUOTE
    start += quoted
    code, digits_end = _decimal(text, start, point)
    at = digits_end
    if code >= 0 and _byte(text, at) == separator and not quoted:  # most cells
        return code, at
    if quoted:
        while _byte(text, at) != QUOTE or _byte(text, at + 1) == QUOTE:
            if _byte(text, at) == LINE_FEED or _byte(text, at) == RETURN:
                return 0, IRREGULAR
            at += 1 + (_byte(text, at) == QUOTE)
    else:
        while (
            _byte(text, at) != separator
            and _byte(text, at) != LINE_FEED
            and _byte(text, at) != RETURN
        ):
            at += 1
    if _byte(text, start) == SPACE and _has_quote(text, start, at):
        return 0, IRREGULAR
    if code < 0 or at > digits_end:
        code = -1 - (start << LENGTH_BITS | at - start)
    return code, at + quoted


def _has_quote(text: Array, start: int, end: int) -> bool:
    while start < end and _byte(text, start) != QUOTE:
        start += 1
    return start < end


def _decimal(text: Array, start: int, point: int) -> tuple[int, int]:
    """The code of the decimal that starts here, or -1, and where reading stopped."""
    negative = _byte(text, start) == MINUS
    first = start + negative
    digits, at = _digits(text, first, 0)
    if at == first or (_byte(text, first) == ZERO and at > first + 1):
        return -1, at
    decimals = 0
    if _byte(text, at) == point:
        first = at + 1
        digits, at = _digits(text, first, digits)
        decimals = at - first
        if not 0 < decimals <= MAX_DECIMALS:
            return -1, at
    return digits << DIGITS_SHIFT | NEGATIVE * negative | decimals, at


def _digits(text: Array, at: int, digits: int) -> tuple[int, int]:
    """With those from `at` appended, as far as they fit."""
    while True:
        digit = _byte(text, at) - ZERO
        if digit < 0 or digit > 9 or digits >= MAX_DIGITS // 10:
            return digits, at
        digits, at = 10 * digits + digit, at + 1


def _byte(text: Array, at: int) -> int:
    """By an unsigned index, which numba need not test for counting from the end."""
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


def _intern(text: Array, codes: Array, slots: Array, offsets: Array, joined: Array) -> int:
    """Copies the distinct texts of the negative codes as Arrow lays them out, and counts them.

    Each such code becomes ~ its text's place. `slots` is a hash table of zeros, whose length is a
    power of two above the codes'.
    """
    count = 0
    for row in range(len(codes)):
        code = codes[row]
        if code >= 0:
            continue
        start = offsets[count]
        end, hashed = _copy(text, ~code, joined, start)
        slot = (hashed >> 32) & (len(slots) - 1)
        while slots[slot] and not _is_text(joined, start, end, offsets, slots[slot] - 1):
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            count += 1
            slots[slot], offsets[count] = count, end
        codes[row] = -slots[slot]
    return count


def _copy(text: Array, span: int, joined: Array, size: int) -> tuple[int, int]:
    """Appends a cell's text. Returns the new size, and the text's hash."""
    at, hashed = span >> LENGTH_BITS, 0
    end = at + (span & (1 << LENGTH_BITS) - 1)
    quoted = at > 0 and _byte(text, at - 1) == QUOTE
    while at < end:
        byte = _byte(text, at)
        joined[np.uint64(size)] = byte
        size, at, hashed = size + 1, at + 1, (hashed + byte) * MIXER
        if byte == QUOTE and quoted:  # it is written twice
            at += 1
    return size, hashed


def _is_text(joined: Array, start: int, end: int, offsets: Array, place: int) -> bool:
    """Whether those bytes are the text at that place."""
    other = offsets[place]
    differences = offsets[place + 1] - other - (end - start)
    if differences:
        return False
    for at in range(end - start):
        differences |= _byte(joined, start + at) ^ _byte(joined, other + at)
    return not differences


def _evaluate(codes: Array, others: Array, values: Array) -> None:
    """The nearest double to each decimal. A negative code picks one of `others`."""
    for row in range(len(codes)):
        code = codes[row]
        if code < 0:
            values[row] = others[~code]
            continue
        digits, power = code >> DIGITS_SHIFT, POWERS[code & DECIMALS]
        value = digits / power if digits < 2**53 else _long_quotient(digits, power)
        values[row] = -value if code & NEGATIVE else value


def _long_quotient(digits: int, power: float) -> float:
    """For more digits than a double holds. Dekker's exact product gives the first guess's remainder."""
    rounded = float(digits)
    guess = rounded / power
    (a, b), (c, d), product = _halves(guess), _halves(power), guess * power
    error = a * c - product + a * d + b * c + b * d
    return guess + (rounded - product - error + (digits - int(rounded))) / power


def _halves(value: float) -> tuple[float, float]:
    scaled = value * (2**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


def _spell(codes: Array, point: int, offsets: Array, joined: Array) -> None:
    """Each decimal's text as Arrow lays it out. A negative code's is empty."""
    size = 0
    for row in range(len(codes)):
        code = codes[row]
        if code >= 0:
            digits, decimals = code >> DIGITS_SHIFT, code & DECIMALS
            places = decimals + 1
            while places < 17 and digits >= 10**places:
                places += 1
            joined[size] = MINUS  # a digit overwrites it unless it is needed
            at = size = size + (code & NEGATIVE > 0) + places + (decimals > 0)
            for place in range(places):
                if place and place == decimals:
                    at -= 1
                    joined[at] = point
                at -= 1
                digits, joined[at] = digits // 10, ZERO + digits % 10
        offsets[row + 1] = size


make_inlinable(_cell)
scan, intern = compiled(_scan, "scan"), compiled(_intern, "intern")
evaluate, spell = compiled(_evaluate, "evaluate"), compiled(_spell, "spell")
