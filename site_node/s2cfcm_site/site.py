"""A site: it answers the coordinator's requests, and knows nothing of how they travel."""

import hmac
import re

from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.messages import Conclude, Describe, Description, Refusal, Reply, Request
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.door import release
from s2cfcm_site.preparing.describing import describe_features, level_counts
from s2cfcm_site.rounds.columns import ColumnsHalf
from s2cfcm_site.rounds.receipt import Finished
from s2cfcm_site.rounds.rows import RowsHalf
from s2cfcm_site.services.consulted import consulted
from s2cfcm_site.source import Premises
from s2cfcm_site.tables import Table

_RUN_NAME = re.compile(r"[0-9A-Za-z][0-9A-Za-z-]{0,63}")  # it becomes a folder's


class PrivateInputError(InputError):
    """An error that may quote cells, so that the coordinator hears only that there was one."""


class Site:
    """Set-up requests build a site's state. A round changes nothing, so repeating one repeats its reply.

    `secret` keys the hashes of ids, and the table's fingerprint. `scheduler` is that of the site's Dask cluster.
    """

    def __init__(self, premises: Premises, policy: Policy, secret: bytes, scheduler: str | None = None) -> None:
        self._premises, self._policy, self._secret = premises, policy, secret
        self._scheduler = scheduler
        self.run, self.rounds = "", 0
        self._half: RowsHalf | ColumnsHalf | None = None
        self._min_support = policy.min_support
        self._set_up: dict[int, Reply] = {}

    @property
    def busy(self) -> bool:
        return self._half is not None

    def hello(self) -> Reply:
        return self._release(messages.Hello(), "", 0)

    def answer(self, exchange: int, request: Request) -> Reply:
        if isinstance(request, Describe) and request.run != self.run:
            self._begin(request)
        if not isinstance(request, messages.SetUp):
            reply = self._handle(request)
        elif (known := self._set_up.get(exchange)) is None:  # else the coordinator is briefing a new stream
            reply = self._set_up[exchange] = self._handle(request)
        else:
            reply = known
        return self._release(reply, self.run, exchange)

    def refuse(self, exchange: int, error: Exception) -> Reply:
        """Forget the run's state, and say why in words that may leave."""
        self._forget()
        public = isinstance(error, S2CFCMError) and not isinstance(error, PrivateInputError)
        cause = "it cannot read its table" if isinstance(error, PrivateInputError) else "it failed to answer"
        reason = str(error) if public else f"{cause}. Its own log says why."
        return self._release(Refusal(reason, isinstance(error, InputError)), self.run, exchange)

    def _release(self, reply: Reply, run: str, exchange: int) -> Reply:
        return release(reply, self._policy, self._premises.audit(run), run, exchange)

    def _forget(self) -> None:
        if isinstance(self._half, RowsHalf):
            self._half.close()
        self._half, self._set_up = None, {}

    def _begin(self, request: Describe) -> None:
        if not _RUN_NAME.fullmatch(request.run):
            raise RunError("A run's name may hold only letters, digits and hyphens.")
        self._forget()
        self.run, self.rounds = request.run, 0

    def _handle(self, request: Request) -> Reply:
        if isinstance(request, Describe):
            return self._describe(request)
        if isinstance(request, Conclude):
            if self._half:
                self._premises.conclude(self.run, request.summary)
            self._forget()
            return messages.Farewell()
        self.rounds += 1
        if self.rounds > self._policy.max_rounds:
            raise RunError(
                f"This site answers at most {self._policy.max_rounds} rounds in a run (its policy.max_rounds). "
                "Loosen the tolerance, or ask the site to raise its limit."
            )
        if isinstance(request, messages.Consult):
            return self._consult(request)
        if isinstance(self._half, RowsHalf) and isinstance(request, messages.RowsRequest):  # noqa: SIM114
            reply = self._half.answer(request)
        elif isinstance(self._half, ColumnsHalf) and isinstance(request, messages.ColumnsRequest):
            reply = self._half.answer(request)
        else:
            raise RunError(f"The coordinator sent {type(request).__name__} outside a run of that layout.")
        if not isinstance(reply, Finished):
            return reply
        self._premises.deliver(self.run, reply.result)
        return reply.receipt

    def _consult(self, request: messages.Consult) -> messages.Prototypes:
        """A run's only round, so that its groups cannot be set against other sums from the same run."""
        if request.tool not in self._policy.services:
            raise InputError(f"This site does not offer {request.tool} to the coordinator (its policy.services).")
        if not isinstance(self._half, RowsHalf) or self.rounds > 1:
            raise RunError("The coordinator sent Consult out of turn.")
        self._half = None
        return consulted(self._load()[0], request, self._min_support)

    def _load(self) -> tuple[Table, bytes]:
        try:
            return self._premises.load()
        except InputError as error:
            raise PrivateInputError(str(error)) from None

    def _describe(self, request: Describe) -> Description:
        if self._half:
            raise RunError("The coordinator sent Describe twice in one run.")
        if request.layout not in self._policy.layouts:
            raise InputError(f"This site does not take part in the {request.layout} layout (its policy.layouts).")
        table, digest = self._load()
        min_support = self._min_support = max(self._policy.min_support, request.min_support)
        if request.layout == "rows":
            self._half = RowsHalf(table, request.precision, min_support, self._scheduler)
        else:
            self._half = ColumnsHalf(table, request.precision, min_support, self._secret)
        return Description(
            objects=table.rows,
            features=describe_features(table, min_support) if request.layout == "rows" else (),
            classes=table.labels.levels if table.labels else (),
            labelled=tuple(level_counts(table.labels)) if table.labels else (),
            notes=table.notes,
            fingerprint=hmac.digest(self._secret, digest + f"{self.run} {min_support}".encode(), "sha256").hex(),
        )
