"""The errors that are a user's to mend."""


class VpdmError(Exception):
    """A mistake in a file, a setting or a request. The message gives the cause and the remedy."""


class RequestError(VpdmError, ValueError):
    """A malformed request to a model. The message names the field."""
