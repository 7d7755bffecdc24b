"""The error that users see, whichever stage finds the fault."""


class InputError(Exception):
    """Input that cannot be used. The text gives the place, the cause and the remedy."""
