"""Which channel of a recording is meant."""

MIX = "mix"
_NAMES = {"left": "1", "l": "1", "a": "1", "right": "2", "r": "2", "b": "2", MIX: MIX}


def channel_named(text: str) -> str | None:
    """A channel as `load_clip` takes it: its number from 1, or MIX. None if `text` names none."""
    name = text.strip().lower()
    if name.isascii() and name.isdigit() and len(name) < 4:
        return str(int(name)) if int(name) else None
    return _NAMES.get(name)
