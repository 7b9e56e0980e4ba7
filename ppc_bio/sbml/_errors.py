"""The refusal of a valid file that cannot be translated."""


class UnsupportedError(NotImplementedError, ValueError):
    """A file uses a feature that the translation does not have. The message names it."""
