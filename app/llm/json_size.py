"""Measures JSON from a model before it is parsed or walked, which costs by the value and not by the byte."""

_QUOTES_PER_VALUE = 4


def values_in(text: bytes, most: int) -> int:
    """About how many values the JSON text holds, or any number above `most`. It need not be valid."""
    bare = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    if bare.count(b'"') > _QUOTES_PER_VALUE * most:
        return most + 1
    structure = b"".join(bare.split(b'"')[::2])
    return len(structure) - len(structure.translate(None, b",[{"))


def is_within(value: object, *, depth: int, values: int) -> bool:
    """Whether parsed JSON nests no deeper, and holds no more values. It looks at no more than that."""
    level = [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth, values = depth - 1, values - sum(map(len, containers))
        if depth < 0 or values < 0:
            return False
        level = [item for held in containers for item in (held.values() if isinstance(held, dict) else held)]
    return True
