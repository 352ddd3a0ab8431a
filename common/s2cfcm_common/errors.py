"""The failures that users are told about in plain words, each with its exit status."""


class S2CFCMError(Exception):
    """A failure whose message names the place, the cause and the remedy."""

    exit_status = 1


class InputError(S2CFCMError, ValueError):
    """Bad data or settings."""

    exit_status = 2


class RunError(S2CFCMError, RuntimeError):
    """A run that could not go on."""


class ChangedError(InputError):
    """Input that differs from what an unfinished run began with. That run can still be resumed."""
