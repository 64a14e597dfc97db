"""What the user is told when the input is at fault."""


class InputError(ValueError):
    """Input that cannot be used. The message is one or two lines and names the cause."""


class InputWarning(UserWarning):
    """Input that can be used, but probably not as the user expects."""
