"""The one path out of a site in the rows layout: bound, add noise, mask, account. The site then logs what leaves.

A query's answer is bounded where it is computed, and `Statistic` declares the bound. Nothing else in it is let out.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.privacy import accounting, masks
from s2cfcm_common.privacy.streams import Stream, normals, subkey
from s2cfcm_common.protocol.basics import Ring
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.messages import Answer, Ask, Describe, Description, Question, ask_digest
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_common.queries.statistics import UNBOUNDED, Statistic
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site import description, subgroups
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import Signer
from s2cfcm_site.tables import Table

PRIVACY_FORMAT = 1
MAX_RUN_EPSILON = 1000.0
MAX_SUBGROUP_EPSILON = 10.0  # a run's budget stands in for the objects that a subgroup leaves out
_MIN_SHARE_LEFT = 1e-3  # of a budget; a run with less would learn nothing
_MAX_WORD = 2.0**62
_ROUNDING = 1 + 1e-9


class Disclosure:
    """One run's rules at one site.

    `version` is a digest of the whole table, and `columns` of the job's choice among its columns, if it makes one.
    `salt` is a simulation's seed.
    """

    def __init__(
        self,
        request: Describe,
        policy: Policy,
        ledger: Ledger,
        signer: Signer,
        version: bytes,
        salt: bytes = b"",
        columns: bytes = b"",
    ) -> None:
        self._request, self._policy, self._ledger, self._signer = request, policy, ledger, signer
        self.min_support = max(policy.min_support, request.min_support)
        self.noise = max(policy.noise, request.noise)
        self.budget = allowance(request, policy, ledger)
        # Noise is fixed by the table and the question, so asking again gives the same answer. A budget pays for each
        # run, so there the noise is new in each, and the version tells nothing of other runs.
        rules = digest((request.precision, self.min_support, self.noise, self.budget, bool(policy.epsilon)))
        self.whole_table_key = subkey(ledger.secret, b"table", version, request.run.encode() if self.budget else b"")
        # Secret draws that last as long as the table would cancel between two subgroups, so each has its own.
        self.regrouped = request.job.regroups
        regrouping = digest((request.job.subgroup, request.job.mergers, self.own_noise))
        self.table_key = subkey(self.whole_table_key, regrouping) if self.regrouped else self.whole_table_key
        self._version = version
        rules += columns
        self._noise_key = subkey(self.table_key, b"noise", rules, salt)
        self._rules = rules
        self._private_key = b""
        self._ring: Ring | None = None
        self._masks: masks.Masks | None = None
        self._encoding = b""

    @property
    def sharing(self) -> int:
        """How many sites' shares make up a sum's noise: any but one. A site with a budget relies on no other."""
        return max(self._ring.sites - 1, 1) if self._ring and not self._policy.epsilon else 1

    @property
    def own_noise(self) -> float:
        """The scale of all that lasts: the site's, if it has any. Two runs at other scales could be solved for it."""
        return self._policy.noise or self._request.noise

    @property
    def offsets(self) -> float:
        """The lasting noise on Table 1 and outcomes, in objects' worth."""
        return self.own_noise if self._request.job.subgroup and not self.budget else 0.0

    def admit_regrouping(self) -> None:
        """Count a subgroup, or a way of joining levels, against the table's limit. The site's own budget needs none."""
        if not (self.regrouped and self.noise) or self._policy.epsilon:
            return
        if self._request.epsilon > MAX_SUBGROUP_EPSILON:
            raise InputError(
                f"A budget above ε = {MAX_SUBGROUP_EPSILON:g} does not hide the objects between two subgroups. "
                "Lower model.epsilon, or remove it."
            )
        table = subkey(self._ledger.secret, b"subgroups", self._version)
        self._ledger.admit_subgroup(table, subkey(self.table_key, b"subgroup"), self._policy.max_subgroups)

    def subgroup(self, meets: Flags, order: Integers | None) -> Flags:
        """Those of a subgroup's members that the run uses. Under a budget it uses all, and `describe` may refuse."""
        if self.budget:
            return meets
        if self.noise and order is not None:
            keys = subkey(self.whole_table_key, b"mean left out"), subkey(self.table_key, b"left out")
            meets = subgroups.thinned(meets, order, self.own_noise, *keys)
        if meets.sum() < self._policy.min_subgroup:
            beside = ", beside the few that it leaves out" if self.noise else ""
            raise description.too_small(f"{self._policy.min_subgroup} (its policy.min_subgroup){beside}")
        return meets

    def describe(self, table: Table, source_digest: bytes) -> Description:
        run, stream = self._request.run, Stream(subkey(self.table_key, b"description", self._rules))
        if self.budget:
            loss = accounting.DESCRIPTION_SHARE * self.budget
            self._charge({subkey(self.table_key, b"description", self._rules, b"charge"): loss})
            least = self._policy.min_subgroup if self._request.job.subgroup else 0
            chance = self._naming_chance(loss)
            described = description.under_budget(table, self.min_support, loss, chance, stream, least)
        else:
            self._ledger.record_unbudgeted(run)
            described = description.for_rows(table, self.min_support, self.noise, stream)
        # Derived, so that a restarted site has the same masks, and a changed table has other ones.
        self._private_key = subkey(self._noise_key, b"masks", run.encode(), source_digest)
        member = self._signer.sign(run, masks.public_key(self._private_key))
        return replace(
            described,
            fingerprint=member.key.hex(),
            version=subkey(self.table_key, b"version"),
            member=member,
            noise=self.noise,
            min_support=self.min_support,
            budget=self.budget,
            offsets=self.offsets,
            whole_noise=bool(self._policy.epsilon),
        )

    def answer(self, ask: Ask, compute: Callable[[Question], Mapping[str, ArrayLike]], objects: int) -> Answer:
        """`compute` gives a question's exact statistics, and the counts that they name as their support."""
        for ring in ask.rings:
            self._join(ring)
        for question in ask.questions:
            self._admit(question)
            self._encoding = question.digest if isinstance(question.query, Encode) else self._encoding
        digests = [question.digest for question in ask.questions]
        keys = [subkey(self._noise_key, ask_digest(self._ring, self._encoding, [own])) for own in digests]
        self._charge({subkey(key, b"charge"): own.loss for key, own in zip(keys, ask.questions, strict=True)})

        cells: list[Floats] = []
        for question in ask.questions:
            values = compute(question)
            cells += [self._supported(values, *rule, question.included, objects) for rule in question.rules.items()]
        words, summed = self._with_noise(cells, ask.questions, keys)
        masked = self._masked(words[summed], ask_digest(self._ring, self._encoding, digests), ask.digests)
        return Answer(masked, words[~summed])

    def report(self) -> dict[str, Any]:
        """`privacy.json`, as the ledger stands. A loss with no bound is null."""
        ledger, policy = self._ledger, self._policy
        delta = policy.delta if policy.epsilon else self._request.delta
        losses = ledger.losses.get(self._request.run, 0.0), ledger.loss
        this_run, all_runs = (accounting.epsilon_of(loss, delta) if loss < math.inf else None for loss in losses)
        return {
            "format": PRIVACY_FORMAT,
            "noise": self.noise,
            "min_support": self.min_support,
            "guaranteed": bool(self.budget),
            "delta": delta,
            "epsilon_run": this_run,
            "epsilon_all_runs": all_runs,
            "epsilon_budget": policy.epsilon,
            "runs": len(ledger.losses),
            "runs_without_budget": len(ledger.unbudgeted),
            "unaccounted_tables": ledger.unaccounted,
        }

    def _join(self, ring: Ring) -> None:
        if self._ring:
            raise MalformedError("the ring of sites comes twice")
        self._masks = join_ring(self._request.run, ring, self._private_key, self._signer, self._ledger)
        self._ring = ring

    def _admit(self, question: Question) -> None:
        kind = type(question.query).__name__
        if question.noise < self.noise:
            raise RunError(f"This site adds noise of at least {self.noise:g}, but {kind} asks for {question.noise:g}.")
        if self.budget and any(part.bound == UNBOUNDED or part.exact for part in question.rules.values()):
            raise InputError(f"This site has a privacy budget, and the loss of {kind} has no bound.")

    def _charge(self, questions: Mapping[bytes, float]) -> None:
        run, ledger = self._request.run, self._ledger
        if self.budget and ledger.losses.get(run, 0.0) + ledger.unpaid(questions) > self.budget * _ROUNDING:
            raise RunError("This site's privacy budget for the run would be overspent, so it answers no more.")
        ledger.charge(run, questions, durably=bool(self.budget))

    def _naming_chance(self, loss: float) -> float:
        """A description's part of the half of δ that covers the naming of rare levels.

        It goes by the loss that is charged, since a coordinator could spend a whole budget on descriptions.
        """
        budgets = [(self._policy.epsilon, self._policy.delta), (self._request.epsilon, self._request.delta)]
        return min(delta / 2 * loss / accounting.loss_of(epsilon, delta) for epsilon, delta in budgets if epsilon)

    def _supported(
        self, values: Mapping[str, ArrayLike], name: str, part: Statistic, included: bool, objects: int
    ) -> Floats:
        """The cells to send, with zeros for any that rest on too few objects. Under a budget noise alone must do."""
        if part.summed:
            return part.packed(values[name]) if included else np.zeros(part.size)
        if self.budget:
            return part.packed(values[name])
        value = np.reshape(values[name], part.shape)
        thin = np.asarray(values[part.support] if part.support else objects) < self.min_support
        return part.packed(np.where(thin.reshape(thin.shape + (1,) * (value.ndim - thin.ndim)), 0.0, value))

    def _with_noise(
        self, cells: list[Floats], questions: Sequence[Question], keys: list[bytes]
    ) -> tuple[Integers, Flags]:
        """Each statistic's `cells` as whole steps, all joined; and which of them are summed over sites."""
        parts = [(part, question.noise) for question in questions for part in question.rules.values()]
        sizes = [len(own) for own in cells]
        exact = np.concatenate([np.empty(0), *cells])
        if any(question.noise for question in questions):
            share = math.sqrt(self.sharing)
            deviations = [0 if own.exact else noise * own.unit / (share if own.summed else 1) for own, noise in parts]
            counts = (sum(part.size for part in question.rules.values()) for question in questions)
            draws = normals(np.concatenate([Stream(key).words(n) for key, n in zip(keys, counts, strict=True)]))
            exact += draws * np.array(deviations).repeat(sizes)
        steps = np.rint(exact / np.array([part.step(noise) for part, noise in parts]).repeat(sizes))
        if not np.abs(steps).max(initial=0) < _MAX_WORD:
            raise RunError("A statistic at this site is not a finite number.")
        return steps.astype(np.int64), np.array([part.summed for part, _ in parts], bool).repeat(sizes)

    def _masked(self, summed: Integers, question: bytes, theirs: bytes) -> Integers:
        """With a checksum, by which the coordinator knows that the masks cancelled and nothing was damaged."""
        words = summed.view(np.uint64)
        if not len(words):
            return words
        if not (self._ring and self._masks) or len(theirs) != masks.DIGEST_BYTES * len(self._ring.neighbours):
            raise MalformedError("a sum was asked for without a ring of sites, or without the neighbours' digests")
        words = np.append(words, masks.checksum(words))
        self._masks.apply(words, question, theirs)
        return words


def join_ring(run: str, ring: Ring, private_key: bytes, signer: Signer, ledger: Ledger) -> masks.Masks:
    """A site's masks, once its neighbours' keys have been checked."""
    names = [member.name for member in ring.neighbours] + [signer.name]
    expected = len(masks.neighbours(ring.place, ring.sites)) + 1
    if ring.place >= ring.sites or len(names) != expected or len(set(names)) != expected:
        raise MalformedError("the ring of sites does not list each of this site's neighbours once")
    # A ring that was checked once stays good, so that a run resumes after certificates expire or are reissued.
    checked = digest((run, ring))
    if checked != ledger.ring:
        for member in ring.neighbours:
            if len(member.key) != 32 or not signer.accepts(run, member):
                raise MalformedError(f"the masking key of {member.name[:64]!r} is not signed by that site for this run")
        ledger.ring = checked
        ledger.save()
    return masks.Masks(private_key, ring.place, ring.sites, [member.key for member in ring.neighbours])


def allowance(request: Describe, policy: Policy, ledger: Ledger) -> float:
    """The privacy loss that this run may reach, or 0 for any."""
    asked = accounting.loss_of(request.epsilon, request.delta) if request.epsilon else 0.0
    if not policy.epsilon:
        # A budget stands in for the secret weights and decoys, so an empty one must not switch a real site's off.
        is_empty = ledger.path and policy.noise and request.epsilon > MAX_RUN_EPSILON
        return accounting.loss_of(MAX_RUN_EPSILON, request.delta) if is_empty else asked
    whole = accounting.loss_of(policy.epsilon, policy.delta)
    left = whole - sum(loss for run, loss in ledger.losses.items() if run != request.run)
    budget = f"This site's privacy budget (policy.epsilon = {policy.epsilon:g})"
    if left < _MIN_SHARE_LEFT * whole:
        raise InputError(f"{budget} is spent, counting all earlier runs. Only the site can raise it.")
    if asked > left * _ROUNDING:
        most = math.floor(accounting.epsilon_of(left, request.delta) * 1000) / 1000
        raise InputError(f"{budget} has room for a run of ε = {most:g} at most. Lower model.epsilon to that.")
    return min(asked, left) or left
