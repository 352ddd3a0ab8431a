"""A run in plain words, with what it costs in privacy, for whoever answers for a site."""

from collections.abc import Sequence

from s2cfcm_common.errors import InputError
from s2cfcm_common.logs import printable
from s2cfcm_common.privacy import accounting
from s2cfcm_common.protocol.messages import Describe
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.disclosure import allowance
from s2cfcm_site.ledger import Ledger


def terms_of(request: Describe, policy: Policy, ledger: Ledger) -> dict[str, str]:
    """Return each term by its heading. The site enforces all but `Aim`, which is only the coordinator's word."""
    job = request.job
    joined = [f"{own.column or 'classes'}: {', '.join(own.levels)} as {own.name}" for own in job.mergers]
    terms = {
        "Aim": f"{job.method}, in the {request.layout} layout",
        "Objects": f"those with {' and '.join(map(str, job.subgroup))}" if job.subgroup else "all",
        "Clusters on": ", ".join(job.features) or "every feature that this site allows",
        "Summarises": ", ".join(job.described),
        "Joins": "; ".join(joined),
        "Privacy cost": _cost(request, policy, ledger),
    }
    return {subject: _whole(text) for subject, text in terms.items() if text}


def in_columns(policy: Policy) -> str:
    """Say what taking part in the columns layout discloses."""
    reading = f"can read up to {policy.max_readable:.0%} of a column's variance beyond the class (policy.max_readable)"
    return (
        "in columns, the coordinator sees only pseudonyms and totals, but peers that hold an object learn its label, "
        f"and {reading if policy.max_readable < 1 else 'may read its cells, since policy.max_readable is 1'}"
    )


def _cost(request: Describe, policy: Policy, ledger: Ledger) -> str:
    if request.layout == "columns":
        return f"no formal guarantee: {in_columns(policy)}"
    try:
        loss = allowance(request, policy, ledger)
    except InputError as error:
        return f"more than is left. {error}"
    earlier = [spent for run, spent in ledger.losses.items() if run != request.run]
    if policy.epsilon:
        own, total = (accounting.epsilon_of(spent, policy.delta) for spent in (loss, loss + sum(earlier)))
        return f"up to ε = {own:.3g}, which brings all runs to ε = {total:.3g} of this site's {policy.epsilon:g}"
    if loss:
        return (
            f"up to ε = {request.epsilon:g} at δ = {request.delta:g}, if other sites add their share; {_after(earlier)}"
        )
    noise = max(policy.noise, request.noise)
    support = max(policy.min_support, request.min_support)
    if not noise:
        return f"no noise is added, so the sums may give records away; {_after(earlier)}"
    worth = "one object's worth" if noise == 1 else f"{noise:g} objects' worth"
    cost = f"no formal guarantee: sums get noise of {worth}, and counts rest on {support:g} objects"
    if request.job.regroups:
        cost += f"; if new, it is one of the {policy.max_subgroups} subgroups or joinings that a table answers"
    return f"{cost}; {_after(earlier)}"


def _after(earlier: Sequence[float]) -> str:
    return f"it is this site's run number {len(earlier) + 1}"


def _whole(text: str) -> str:
    """Make text safe for a terminal without cutting it short, since the end could hide a column."""
    return "".join(printable(text[start : start + 1000]) for start in range(0, len(text), 1000))
