"""A table as lines of CSV. Arrow writes the cells that it would write as `field_of` does."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.lines import LONE_BLANK, field_of

BATCH = 65_536  # rows
# Outside these sizes, Python and Arrow begin to use an exponent at different points.
SMALLEST, LARGEST = 1e-4, 1e9
PLAIN_TEXT = r'^[\pL\pN][^,"\r\n]*$'


def lines_of(table: pa.Table) -> Iterator[pa.Buffer]:
    for batch in table.to_batches(BATCH):
        fields = list(map(_fields_of, batch.columns))
        if len(fields) == 1:
            fields = [pc.if_else(pc.equal(fields[0], ""), LONE_BLANK, fields[0])]
        fields[-1] = _joined(fields[-1], "\n", between="")
        lines = _joined(*fields, between=",")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _fields_of(cells: pa.Array) -> pa.Array:
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.string()).fill_null("")
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        fields, sizes = cells.cast(pa.string()), pc.abs(cells)
        is_whole = pc.equal(pc.floor(cells), cells)
        if pc.any(is_whole).as_py():
            fields = pc.if_else(is_whole, _joined(fields, ".0", between=""), fields)
        plain = pc.and_(
            pc.or_(pc.greater_equal(sizes, SMALLEST), is_whole), pc.less(sizes, LARGEST)
        )
    elif pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        fields = cells.cast(pa.string())
        plain = pc.match_substring_regex(fields, PLAIN_TEXT)
    else:
        return _one_by_one(cells)
    others = pc.invert(plain.fill_null(False))
    return pc.replace_with_mask(fields, others, _one_by_one(cells.filter(others)))


def _one_by_one(cells: pa.Array) -> pa.Array:
    return pa.array(list(map(field_of, cells.to_pylist())), pa.string())


def _joined(*parts: "pa.Array | str", between: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)
