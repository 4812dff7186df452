"""The base class of errors that a user can act on."""


class TagwrightError(Exception):
    """An expected error. Its message states the cause and the remedy, and has no traceback.

    Subclasses take the message as their only argument, so that they can be pickled.
    """
