"""Errors whose message is one sentence for the user, with the cause and the cure."""


class InputError(ValueError):
    """The user's image, labels, settings or file cannot be used as given."""


class UnitsError(InputError):
    """The channels lack a unit that the work needs, such as SUV. Declaring it may be the cure."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""
