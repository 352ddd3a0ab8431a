"""What an analyst submits to a standing coordinator."""

from s2cfcm_common.settings.method import Method


class SubmittedMethod(Method):
    """A job's method, once the coordinator has accepted it."""

    analyst: str
