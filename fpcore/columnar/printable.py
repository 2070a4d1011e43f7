"""Makes users' text safe to show to people."""


def printable(text: str) -> str:
    """Spell out control characters as escapes, so that the text cannot steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def shortened(text: str, most: int) -> str:
    """Cut the text to at most `most` characters, the last of which is then an ellipsis."""
    return text if len(text) <= most else text[: most - 1] + "…"
