"""Makes users' text safe to show to people, in a terminal or in a spreadsheet."""

import unicodedata

# The two patterns are written so that both Arrow and the explorer's script can use them.
#: A spreadsheet takes text that starts like this for a formula.
FORMULA_START = r"^[=+@\-]"
#: A sign or an @ before a single word or number, as in `-5`, `+44` and `@ann`, can do no harm in a spreadsheet.
HARMLESS_FORMULA = r"^[+@\-]([\p{L}\p{M}\p{N}_]*|[\d.,]+([eE][+\-]?\d+)?)$"

#: Unicode's classes of controls, direction marks and other invisible formatting, surrogates, and line breaks.
UNSAFE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
#: These invisible characters are part of the spelling of Persian, Indic scripts and emoji.
JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
#: A message shows at most this many characters of a value.
EXCERPT_CHARACTERS = 80


def printable(text: str) -> str:
    """Spell out control characters as escapes, so that the text cannot steer a terminal or break a line."""
    return text if text.isprintable() else "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if unicodedata.category(character) in UNSAFE_CATEGORIES and character not in JOINERS:
        return character.encode("unicode_escape").decode()
    return character


def shortened(text: str, most: int = EXCERPT_CHARACTERS) -> str:
    """Cut the text to at most `most` characters, the last of which is then an ellipsis."""
    return text if len(text) <= most else text[: most - 1] + "…"
