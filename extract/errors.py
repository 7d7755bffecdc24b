"""The error that users see."""


class InputError(Exception):
    """Input that cannot be used. The text gives the place, the cause and the remedy."""
