"""Numbers with a unit or a currency: 45,000 kms, 1780cc, $12, USD 5."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.labels import Labels, normalised

NUMBER = r"[-+\x{2212}]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?"
WORD = r"[\p{L}°][\p{L}\p{M}°/^·.]*[23]?"
# Only a currency may come first: A12 and "Store 12" are names.
CURRENCY = r"[A-Z]{0,2}\p{Sc}|(?:USD|EUR|GBP|JPY|INR|CHF|CAD|AUD|CNY|SEK|NOK|DKK|PLN|BRL|Rs)\.?"
QUANTITY = (
    rf"^(?P<sign>[-+\x{{2212}}(]?)(?P<before>{CURRENCY})? ?(?P<number>\(?{NUMBER}) ?"
    rf"(?P<after>(?:\p{{Sc}}|{WORD})(?:[ /](?:{WORD}|100 ?km)){{0,2}}|/{WORD})?(?P<end>[-)]?)$"
)
SYNONYMS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹"}
CASE_MATTERS = re.compile(r"[mM](W|Wh|J|Pa|Hz|V)|[MGT]b(ps|/s)?")
ORDINALS = {"st", "nd", "rd", "th"}


def split_units(cells: pa.Array) -> tuple[pa.Array, Labels]:
    """Each cell's number as text, and its unit: "" for a bare number, and code -1 for no number."""
    parts = pc.extract_regex(normalised(cells), QUANTITY)
    sign, before, number, after, end = (pc.struct_field(parts, [place]) for place in range(5))
    written = pc.binary_join_element_wise(before, after, " ").dictionary_encode()
    spellings = [_usual_spelling(unit.strip()) for unit in written.dictionary.to_pylist()]
    units = pa.array(spellings, pa.string()).take(written.indices).dictionary_encode()
    codes = np.asarray(units.indices.fill_null(-1))
    return pc.binary_join_element_wise(sign, number, end, ""), Labels(codes, units.dictionary)


def _usual_spelling(unit: str) -> str | None:
    """So that km, Km. and kms are one unit, while mW and MW are two."""
    if CASE_MATTERS.fullmatch(unit):
        return unit
    unit = " ".join(unit.lower().replace(".", " ").split())
    if unit in ORDINALS:
        return None
    if len(unit) > 2 and unit.isalpha() and not unit.endswith(("ps", "ss", "us")):
        unit = unit.removesuffix("es" if unit.endswith("ches") else "s")
    return SYNONYMS.get(unit, unit)
