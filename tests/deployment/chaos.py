"""Runs in which seeded kills and cuts strike real processes at random moments."""

import shutil
import time
from collections import Counter

from deployment.federations import SITES
from deployment.launcher import until

FAULTS = ("kill a site", "kill the coordinator", "cut a link")


class Chaos:
    """The sites stay up from run to run, unless they are killed."""

    def __init__(self, deployment, rng):
        self._deployment, self._rng = deployment, rng
        self._links = {name: deployment.relay(delay=0.01) for name in SITES}
        self._sites = {name: self._start(name) for name in SITES}

    def _start(self, name):
        return self._deployment.site(name, once=False, coordinator=self._links[name].address)

    def run(self, faults):
        """One run. Returns the faults that struck before it ended, and whether it was kept, lost or changed."""
        deployment, rng, struck = self._deployment, self._rng, Counter()
        shutil.rmtree(deployment.out, ignore_errors=True)
        self._coordinator = deployment.coordinator("--resume", deadline=120)
        moments = sorted(rng.randint(-1, deployment.expected["summary"]["rounds"]) for _ in faults)
        for moment, fault in zip(moments, faults, strict=True):
            until(lambda moment=moment: not self._coordinator.alive or self._progress() >= moment)
            time.sleep(rng.uniform(0, 0.08))
            if self._coordinator.alive:
                self._strike(fault, rng.choice(SITES))
                struck[fault] += 1
        if self._coordinator.wait() or not all(site.alive for site in self._sites.values()):
            logs = [party.output[-2000:] for party in (self._coordinator, *self._sites.values())]
            return struck, "\n".join(["lost", *logs])
        found, wanted = (
            parts["summary"] | {site: parts[site] for site in SITES}
            for parts in (deployment.results(), deployment.expected)
        )
        changed = [part for part in wanted if found[part] != wanted[part]]
        return struck, "\n".join(["changed", *changed]) if changed else "kept"

    def _progress(self):
        """Rounds done; or -1 until a site has connected."""
        events = self._coordinator.events()
        connected = any(entry["event"] == "site connected" for entry in events)
        return max(entry.get("round", 0) for entry in events) if connected else -1

    def _strike(self, fault, site):
        if fault == "kill a site":
            self._sites[site].kill()
            self._sites[site] = self._start(site)
        elif fault == "kill the coordinator":
            self._coordinator.kill()
            self._coordinator = self._deployment.coordinator("--resume", deadline=120)
        else:
            self._links[site].cut(self._rng.uniform(0, 0.2))
