"""The one way out of a site."""

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.messages import Feature, Prototypes, Reply, parts
from s2cfcm_common.settings.policy import Policy


def release(reply: Reply, policy: Policy) -> Reply:
    """Let a reply out if it keeps the site's rules. Its maker has seen to that; this is the backstop."""
    for part in parts(reply):
        thin_centre = isinstance(part, Prototypes) and (part.support < int(policy.min_support)).any()
        thin_mean = isinstance(part, Feature) and 0 < part.support < policy.min_support
        if thin_centre or thin_mean:
            raise RunError(
                f"A {type(reply).__name__} was held back: it rests on fewer than {policy.min_support:g} objects."
            )
    return reply
