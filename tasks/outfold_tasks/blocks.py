"""Long arrays a block at a time, so that intermediate results stay in the processor's cache."""


def in_blocks(count: int, size: int = 65_536) -> list[slice]:
    return [slice(at, at + size) for at in range(0, count, size)]
