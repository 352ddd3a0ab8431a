"""A coordinator in this process that asks sites whatever a test wants, and reads their words as they come."""

import numpy as np

from deployment.federations import noise_secret
from s2cfcm_common.features import Variable
from s2cfcm_common.privacy import masks
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_common.protocol.messages import Describe
from s2cfcm_common.queries.algorithms import ask
from s2cfcm_common.queries.preparing import Marginals
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.aggregation import Aggregator
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data


class Digested(InMemory):
    """As a file does, it gives a digest of its cells."""

    def load(self):
        return self.table, b"".join(np.asarray(column).tobytes() for column in self.table.columns.values())


def values_of(name, objects=50):
    return np.random.default_rng(list(name.encode())).normal(size=(objects, 2))


def site_of(name, values=None, ledger=None, signer=None, **policy):
    storage = Digested(table_from_data(values_of(name) if values is None else values, None))
    signer = signer or SimulatedSigner(name, b"shared")
    return Site(storage, Policy(**policy), b"shared", signer, ledger or Ledger(noise_secret(name)))


def marginals(copies=1, mean=0.0):
    """Of the first column, so many times over."""
    name = next(iter(table_from_data(values_of("any"), None).columns))
    return Marginals((Variable(name, mean=mean, variance=1.0),) * copies, 6.0, detailed=False)


class Session:
    """One run. Every request passes a site's guard."""

    def __init__(self, sites, run="run", noise=0.0, epsilon=0.0, min_support=0.0):
        self.sites, self._guards, self._number = sites, [Guard() for _ in sites], 0
        self.descriptions = self.send([Describe(run, "rows", "float64", min_support, noise, epsilon)] * len(sites))
        self.aggregator = Aggregator(self.descriptions)

    def exchange(self, query, included=None):
        """What an honest coordinator would send."""
        return next(self.aggregator.run(ask(query, 0.1, included=included)))

    def send(self, requests):
        """None skips a site."""
        self._number += 1
        replies = []
        for site, guard, request in zip(self.sites, self._guards, requests, strict=True):
            if request:
                guard.request(request)
            replies.append(request and site.answer(self._number, request))
        return replies

    def ask(self, query, included=None):
        """The sites' answers, and the result."""
        exchange = self.exchange(query, included)
        answers = self.send(exchange.requests)
        return answers, exchange.decode(answers)[0]


def watch_masking(monkeypatch):
    """Returns a list that receives each answer's (words before masking, mask)."""
    seen, real = [], masks.Masks.apply

    def apply(self, words, question, theirs):
        plain = words.copy()
        real(self, words, question, theirs)
        seen.append((plain, words - plain))

    monkeypatch.setattr(masks.Masks, "apply", apply)
    return seen
