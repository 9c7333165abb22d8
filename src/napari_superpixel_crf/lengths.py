"""Units of length, however a file spells them."""

MICROMETRE = "µm"
MICROMETRES = {
    "pm": 1e-6,
    "Å": 1e-4,
    "nm": 1e-3,
    MICROMETRE: 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "dm": 1e5,
    "m": 1e6,
    "km": 1e9,
    "inch": 25_400.0,
}
"""The length of each unit, under its standard symbol."""

_PREFIXES = {"pico": "p", "nano": "n", "micro": "µ", "milli": "m", "centi": "c", "deci": "d", "": "", "kilo": "k"}
_SPELLINGS = {
    **{prefix + metre: symbol + "m" for prefix, symbol in _PREFIXES.items() for metre in ("meter", "metre")},
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "micron"), MICROMETRE),
    **dict.fromkeys(("angstrom", "å"), "Å"),
    **dict.fromkeys(("in", "inch", "inche"), "inch"),
}


def standard_unit(unit: str | None) -> str | None:
    """The symbol of a known unit, any other as it is, and None for pixels."""
    word = (unit or "").strip().lower().removesuffix("s")
    return None if not unit or word == "pixel" else _SPELLINGS.get(word, unit)


def millimetres(unit: str | None) -> float | None:
    """The length of a unit, or None if it is unknown."""
    length = MICROMETRES.get(standard_unit(unit) or "")
    return length and length / 1e3
