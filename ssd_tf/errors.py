"""The one exception that commands show without a traceback."""


class UserError(Exception):
    """A mistake the user can mend. The message is one sentence: the file, the cause and the cure."""
