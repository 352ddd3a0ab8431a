"""What a site's own operator sees and decides: its runs, its budget, and the runs that await approval."""

import math
from pathlib import Path
from typing import Any

from s2cfcm.deployment.dialling import dial
from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.identity import Credentials
from s2cfcm_common.privacy import accounting
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.policy import Policy
from s2cfcm_proto.v1.federation_pb2 import Welcome
from s2cfcm_site.connection import knock
from s2cfcm_site.ledger import SECRET_FILE, Ledger
from s2cfcm_site.register import AWAITING, Register

_PATIENCE = 3.0


def site_status(settings: SiteSettings, out: Path) -> dict[str, Any]:
    if not (out / SECRET_FILE).exists():
        raise InputError(f"{out}: no site has run with this folder. Give --out as `s2cfcm site` has it.")
    ledger = Ledger.open(out)
    welcome = _welcome(settings)
    runs = []
    for own in Register(out).read().values():
        state = "declined" if own.decision == "declined" else own.state
        if welcome.standing and own.run not in welcome.open_runs and own.state in (AWAITING, "approved"):
            state = "withdrawn"
        is_bounded = own.run in ledger.losses and own.run not in ledger.unbudgeted
        runs.append(
            {
                "run": own.run,
                "name": own.name,
                "state": state,
                "detail": own.detail,
                "analyst": own.analyst,
                "asked": own.asked,
                "terms": own.terms,
                "decided": own.decided or None,
                "epsilon": _epsilon(ledger.losses[own.run], settings.policy) if is_bounded else None,
            }
        )
    return {
        "sites": [{"name": Credentials.of(settings).name, "connected": welcome.connected}],
        "runs": runs,
        "budget": _budget(ledger, settings.policy),
    }


def _welcome(settings: SiteSettings) -> Welcome:
    try:
        with dial(settings) as channel:
            return knock(channel, _PATIENCE)
    except S2CFCMError:  # `check` says why
        return Welcome()


def _budget(ledger: Ledger, policy: Policy) -> dict[str, Any]:
    left = max(accounting.loss_of(policy.epsilon, policy.delta) - ledger.loss, 0) if policy.epsilon else math.inf
    return {
        "epsilon": policy.epsilon,
        "delta": policy.delta,
        "spent": None if ledger.unbudgeted or ledger.unaccounted else _epsilon(ledger.loss, policy),
        "left": _epsilon(left, policy),
        "runs": len(ledger.losses),
        "runs_without_budget": len(ledger.unbudgeted),
        "subgroups": len(ledger.subgroups),
        "max_subgroups": policy.max_subgroups,
    }


def _epsilon(loss: float, policy: Policy) -> float | None:
    return accounting.epsilon_of(loss, policy.delta) if loss < math.inf else None
