"""A site: it answers the coordinator's requests, and knows nothing of how they travel."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.columns import ColumnsRequest
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.job import Job, Offer
from s2cfcm_common.protocol.messages import Ask, Conclude, Describe, Description, Question, Refusal, Reply, Request
from s2cfcm_common.queries.fitting import ToolGroups
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site import answers
from s2cfcm_site.answers.offsets import with_offsets
from s2cfcm_site.answers.workspace import Workspace
from s2cfcm_site.audit import log_reply
from s2cfcm_site.columns.answers import ColumnsSite, Finished
from s2cfcm_site.columns.keys import Keys
from s2cfcm_site.columns.releases import Releases
from s2cfcm_site.columns.sums import BlindSums
from s2cfcm_site.disclosure import Disclosure
from s2cfcm_site.fingerprints import digest_and_order
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.results import SiteResult
from s2cfcm_site.selection import offer_of, select
from s2cfcm_site.signing import Signer, SimulatedSigner
from s2cfcm_site.source import SiteStorage
from s2cfcm_site.subgroups import members, some_objects
from s2cfcm_site.tables import Table

if TYPE_CHECKING:
    from s2cfcm_proto.v1.federation_pb2 import Welcome

_RUN_NAME = re.compile(r"[0-9A-Za-z][0-9A-Za-z-]{0,63}")  # it becomes a folder's
_UNWRITABLE = "it cannot write its results"
_TOOLS = {"mountain": "mountain", "genetic": "search"}


class PrivateInputError(InputError):
    """An error that may quote cells or paths, so that the coordinator is told only `public`."""

    def __init__(self, message: str, public: str) -> None:
        super().__init__(message)
        self.public = public


class AwaitingApprovalError(RunError):
    """The site has yet to decide on the run."""


@contextmanager
def privately(public: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PrivateInputError(str(error), public) from None


def _public_reason(error: Exception) -> str:
    if isinstance(error, PrivateInputError):
        return f"{error.public}. Its own log says why."
    failure = error.__cause__ or error.__context__
    if isinstance(failure, OSError) and os.sep in str(error):  # such messages name their folder
        return f"it cannot use its disk ({os.strerror(failure.errno or 0)}). Its own log says where."
    return str(error) if isinstance(error, S2CFCMError) else "it failed to answer. Its own log says why."


class Site:
    """Set-up requests build a site's state. Any other changes nothing, so repeating it repeats its reply.

    `secret` is the one that all sites share. `scheduler` is that of the site's Dask cluster. `salt` varies the noise.
    """

    def __init__(
        self,
        storage: SiteStorage,
        policy: Policy,
        secret: bytes,
        signer: Signer,
        ledger: Ledger,
        scheduler: str | None = None,
        salt: bytes = b"",
    ) -> None:
        self._storage, self._policy, self._secret = storage, policy, secret
        self._signer, self._ledger, self._scheduler, self._salt = signer, ledger, scheduler, salt
        self.run, self.rounds = "", 0
        self._job = Job()
        self._rows: tuple[Workspace, Disclosure] | None = None
        self._columns: ColumnsSite | None = None
        self._releases = Releases(ledger.path.parent if ledger.path else None)
        self.recording = False  # whether a columns run's result holds every sum that this site decoded
        self._set_up: dict[int, tuple[bytes, Reply]] = {}  # with its request's digest

    @classmethod
    def simulated(cls, name: str, storage: SiteStorage, policy: Policy, secret: bytes, seed: int = 0) -> Self:
        """One user owns all of a simulation, so its noise is keyed by the seed and the tables, and can be repeated."""
        ledger = Ledger(subkey(b"a simulation", name.encode()))
        return cls(storage, policy, secret, SimulatedSigner(name, secret), ledger, salt=f"seed {seed}".encode())

    @property
    def busy(self) -> bool:
        return bool(self._rows or self._columns)

    def hello(self, welcome: "Welcome | None" = None) -> Reply:
        return self._release(messages.Hello(), "", 0)

    def is_hello_stale(self) -> bool:
        """Whether the site has changed since its last greeting, so that it should dial again."""
        return False

    def prepare(self, request: Describe) -> None:
        """Called before a run's table is read. A deployed site reads its settings again, and may withhold approval."""

    def answer(self, exchange: int, request: Request) -> Reply:
        if isinstance(request, Describe) and request.run != self.run:
            self._begin(request)
        reply = self._handle_once(exchange, request) if messages.is_set_up(request) else self._handle(request)
        return self._release(reply, self.run, exchange, request)

    def refuse(self, exchange: int, error: Exception) -> Reply:
        """Forget the run's state, and say why in words that may leave."""
        self.forget()
        refusal = Refusal(
            _public_reason(error), isinstance(error, InputError), isinstance(error, AwaitingApprovalError)
        )
        return self._release(refusal, self.run, exchange)

    def _release(self, reply: Reply, run: str, exchange: int, request: Request | None = None) -> Reply:
        with privately(_UNWRITABLE):
            audit = self._storage.audit(run)
        if audit:
            log_reply(audit, run, exchange, request, reply, self._job if run else None)
        return reply

    def _handle_once(self, exchange: int, request: Request) -> Reply:
        """The coordinator repeats the set-up on each new stream."""
        asked = messages.request_digest(request)
        if exchange not in self._set_up:
            self._set_up[exchange] = asked, self._handle(request)
        first_asked, reply = self._set_up[exchange]
        if asked != first_asked:
            raise RunError(f"The coordinator's request {exchange} differs from the one that set this run up.")
        return reply

    def forget(self) -> None:
        """Drop the run's state. If the run goes on, its set-up reads the table again."""
        if self._rows:
            self._rows[0].close()
        self._rows, self._columns, self._set_up = None, None, {}

    def _begin(self, request: Describe) -> None:
        if not _RUN_NAME.fullmatch(request.run):
            raise RunError("A run's name may hold only letters, digits and hyphens.")
        self.forget()
        self.run, self.rounds = request.run, 0

    def _handle(self, request: Request) -> Reply:
        if isinstance(request, Describe):
            return self._describe(request)
        if isinstance(request, Conclude):
            if self._rows:
                self._ledger.save()
            if self.busy and request.summary:
                with privately(_UNWRITABLE):
                    self._storage.conclude(self.run, request.summary)
            self.forget()
            return messages.Farewell()
        self.rounds += 1
        if self.rounds > self._policy.max_rounds:
            raise RunError(
                f"This site answers at most {self._policy.max_rounds} rounds in a run (its policy.max_rounds). "
                "Loosen the tolerance, or ask the site to raise its limit."
            )
        if self._rows and isinstance(request, Ask):
            return self._answer(request, *self._rows)
        if not (self._columns and isinstance(request, ColumnsRequest)):
            raise RunError(f"The coordinator sent {type(request).__name__} outside a run of that layout.")
        reply = self._columns.answer(request)
        if not isinstance(reply, Finished):
            return reply
        self._deliver(reply.result)
        return reply.receipt

    def _answer(self, ask: Ask, workspace: Workspace, disclosure: Disclosure) -> messages.Answer:
        for question in ask.questions:
            if (
                isinstance(question.query, ToolGroups)
                and (tool := _TOOLS[question.query.init]) not in self._policy.services
            ):
                raise InputError(f"This site does not offer {tool} to the coordinator (its policy.services).")

        def compute(question: Question) -> Mapping[str, ArrayLike]:
            return with_offsets(answers.compute(workspace, question), question.query, disclosure)

        answer = disclosure.answer(ask, compute, workspace.table.rows)
        notes, result = workspace.take_notes(), workspace.take_result()
        if result:
            self._ledger.save()
            self._deliver(replace(result, privacy=disclosure.report() if self._ledger.path else None))
        return answer if disclosure.budget else replace(answer, notes=notes)

    def _deliver(self, result: SiteResult) -> None:
        with privately(_UNWRITABLE):
            self._storage.deliver(self.run, result, self._job.mergers)

    def _load(self) -> tuple[Table, bytes]:
        with privately("it cannot read its table"):
            return self._storage.load()

    def _describe(self, request: Describe) -> Description:
        if self.busy:
            raise RunError("The coordinator sent Describe twice in one run.")
        self._job = request.job
        self.prepare(request)
        if request.layout not in self._policy.layouts:
            raise InputError(
                f"This site does not take part in the {request.layout} layout (its policy.layouts). "
                "To take part, it must list that layout there."
            )
        if request.layout == "columns" and (self._policy.epsilon or request.epsilon):
            whose = "This site has a privacy budget (policy" if self._policy.epsilon else "The run has a budget (model"
            raise InputError(f"{whose}.epsilon), which the columns layout cannot keep.")
        whole, source_digest = self._load()
        offer = offer_of(whole, self._policy)
        selected = select(whole, request.job, offer)
        if request.layout == "rows":
            described = self._describe_rows(request, whole, offer, selected.table, source_digest)
        else:
            offered = replace(whole, columns={name: whole.columns[name] for name in offer.features})
            described = self._describe_columns(request, selected.table, offered, source_digest)
        return replace(described, unmatched=selected.unmatched)

    def _describe_columns(self, request: Describe, table: Table, offered: Table, source_digest: bytes) -> Description:
        if request.job.subgroup:
            raise InputError("A subgroup needs the rows layout, since in columns peers would see who is in it.")
        self._ledger.record_unbudgeted(self.run)
        keys = Keys(self.run, self._secret, self._ledger.secret, self._salt)
        sums = BlindSums(keys, self._signer, self._ledger, source_digest + digest(request), self._policy)
        self._columns = ColumnsSite(
            table, request, self._policy, sums, self._releases, self._storage.saved_model, self.recording, offered
        )
        return self._columns.describe()

    def _describe_rows(
        self, request: Describe, whole: Table, offer: Offer, table: Table, source_digest: bytes
    ) -> Description:
        """`table` has the job's columns of the `whole`, and as yet all its objects."""
        meets = members(whole, request.job.subgroup, offer.subgroups) if request.job.subgroup else None
        if self._policy.min_change is not None:
            self._ledger.admit(whole, self._policy.min_change)
        noisy = self._policy.noise or request.noise or self._policy.epsilon or request.epsilon
        version, order = digest_and_order(whole) if noisy else (b"", None)
        is_whole = len(table.columns) == len(whole.columns) and not table.described
        columns = b"" if is_whole else digest((tuple(table.columns), tuple(table.described)))
        disclosure = Disclosure(request, self._policy, self._ledger, self._signer, version, self._salt, columns)
        disclosure.admit_regrouping()
        kept = None if meets is None else disclosure.subgroup(meets, order)
        if kept is not None:
            table = some_objects(table, kept)
        described = disclosure.describe(table, source_digest)
        # A simulation's shared secret is random, and its runs must repeat.
        sketch_key = subkey(b"" if self._salt else self._secret, b"classes", self._salt or self.run.encode())
        # In single precision, an extreme model could magnify rounding errors past an object's bound.
        precision = "float64" if disclosure.budget else request.precision
        self._rows = Workspace(table, precision, disclosure, order, sketch_key, self._scheduler, kept), disclosure
        return described
