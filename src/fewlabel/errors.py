"""Errors that the command prints as one message, without a traceback."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and the fix."""


class TrainingError(RuntimeError):
    """A fit gave nothing that may be scored, such as a non-finite loss."""
