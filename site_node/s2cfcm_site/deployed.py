"""A site that stays up: it follows its settings file, keeps a register of runs, and may wait for approval."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.identity import Credentials, read_id_secret
from s2cfcm_common.logs import log, printable
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.job import Offer
from s2cfcm_common.protocol.messages import Conclude, Describe, Hello, Refusal, Reply, Request
from s2cfcm_common.settings.deployment import SiteSettings, last_folder
from s2cfcm_common.settings.loading import stamp
from s2cfcm_common.storage import claim_work_folder
from s2cfcm_proto.v1.federation_pb2 import Welcome
from s2cfcm_site.certificate_signing import CertificateSigner
from s2cfcm_site.columns.releases import Releases
from s2cfcm_site.ledger import SECRET_FILE, Ledger
from s2cfcm_site.register import AWAITING, Register
from s2cfcm_site.selection import offer_of
from s2cfcm_site.site import AwaitingApprovalError, Site, privately
from s2cfcm_site.source import OnDisk
from s2cfcm_site.terms import terms_of


def table_on_disk(settings: SiteSettings, folder: Callable[[str], Path] = Path) -> OnDisk:
    features = tuple(settings.features) if settings.features else None
    others = (*settings.policy.describe, *(settings.policy.subgroups or ()))
    return OnDisk(settings.data, settings.table_schema, folder, features, others=others)


class DeployedSite(Site):
    """`read` gives the settings as `file` now has them. `on_summary` takes a run's folder and its summary."""

    def __init__(
        self, file: Path, read: Callable[[], SiteSettings], out: Path, on_summary: Callable[[Path, str], None]
    ) -> None:
        self._file = file
        self._read = read
        self._out = out
        self._on_summary = on_summary
        settings = read()
        self.settings = settings
        self.name = Credentials.of(settings).name
        self.may_return_at_once = False  # after its last refusal, since that coordinator will not ask the same again
        self._register = Register(out)
        self._standing = False
        self._greeted: object = None  # the files' stamps at the last greeting
        self._offered: tuple[object, Offer] = None, Offer()
        secret = read_id_secret(settings.id_secret)
        signer = CertificateSigner(settings)
        # A budget, and the noise that must not change, belong to the site and not to a folder.
        previous = _previous_folder(file, out)
        ledger = Ledger.open(out, previous)
        super().__init__(self._on_disk(), settings.policy, secret, signer, ledger, settings.dask)
        if previous:
            self._releases.merge(Releases(previous))
            log("took over the ledger of the last --out folder", folder=previous)

    def refresh(self) -> None:
        """Read the settings, for dialling. A run that has begun keeps its own, and bad ones refuse the next."""
        self._greeted = self._stamps()
        self.may_return_at_once = False
        with suppress(InputError):
            self.settings = self._read()

    def hello(self, welcome: Welcome | None = None) -> Reply:
        self._standing = bool(welcome and welcome.standing)
        if not (welcome and welcome.standing):
            return super().hello()
        undecided: tuple[str, ...] = ()
        if self.settings.policy.approval:
            runs = self._register.read()
            undecided = tuple(run for run in welcome.open_runs if run in runs and runs[run].state == AWAITING)
        return self._release(Hello(offer=replace(self._offer(), undecided=undecided)), "", 0)

    def is_hello_stale(self) -> bool:
        return self._greeted != self._stamps()

    def prepare(self, request: Describe) -> None:
        with privately("its settings cannot be read"):
            settings = self._read()
            self.settings = settings
            self._secret = read_id_secret(settings.id_secret)
        self._storage = self._on_disk()
        self._policy = settings.policy
        self._scheduler = settings.dask
        self._signer = CertificateSigner(settings)

        job = request.job
        asked = digest(request).hex()
        known = self._register.read().get(request.run) if self._policy.approval else None
        if known and known.digest != asked:  # a decision covers only the request that it was made on
            known = None
        if known and known.decision == "declined":
            raise InputError(f"It has declined this run. {known.decided['reason']}".strip())
        needs_approval = self._policy.approval and request.layout in self._policy.layouts
        waits = needs_approval and not (known and known.decision)
        terms = terms_of(request, self._policy, self._ledger)
        facts = {"name": printable(job.name), "analyst": printable(job.analyst), "digest": asked, "terms": terms}
        if not waits:
            self._note("running", **facts)
            return
        if not (known and known.state == AWAITING):
            self._register.add(request.run, AWAITING, **facts)
        raise AwaitingApprovalError(f"The run {request.run} awaits approval; see `s2cfcm status` at the site.")

    def answer(self, exchange: int, request: Request) -> Reply:
        was_busy = self.busy
        reply = super().answer(exchange, request)
        if was_busy and isinstance(request, Conclude):
            self._note("stopped" if request.abandoned else "finished")
        return reply

    def refuse(self, exchange: int, error: Exception) -> Reply:
        refusal = super().refuse(exchange, error)
        self.may_return_at_once = self._standing and exchange > 0
        if isinstance(refusal, Refusal) and self.run and not refusal.undecided:
            self._note("refused", reason=printable(str(error)))
        return refusal

    def _note(self, state: str, **facts: object) -> None:
        """Add to the register. A failure here does not stop the run, since the audit log is the binding record."""
        try:
            self._register.add(self.run, state, **facts)
        except S2CFCMError as error:
            log("cannot add to the list of runs", logging.ERROR, cause=str(error.__cause__ or error))

    def _offer(self) -> Offer:
        """The columns on offer. The table is read again only when it or the settings have changed."""
        settings = self.settings
        source = settings, stamp(settings.data)
        if source != self._offered[0]:
            try:
                offer = offer_of(table_on_disk(settings).load()[0], settings.policy)
            except S2CFCMError as error:
                log("cannot read the table", logging.ERROR, cause=str(error))
                offer = Offer(approval=settings.policy.approval)
            self._offered = source, offer
        return self._offered[1]

    def _stamps(self) -> object:
        return [
            stamp(path) for path in (self._file, self.settings.data, self.settings.certificate, self._register.path)
        ]

    def _on_disk(self) -> OnDisk:
        return replace(table_on_disk(self.settings, self._run_folder), on_summary=self._on_summary)

    def _run_folder(self, run: str) -> Path:
        if run:
            claim_work_folder(self._out / run, site=self.name)
        return self._out / run


def _previous_folder(file: Path, out: Path) -> Path | None:
    """The folder that this kit last ran with, if that is another one and still holds the site's secret."""
    folder = last_folder(file)
    with suppress(OSError, ValueError):
        if folder and (folder / SECRET_FILE).exists() and not folder.samefile(out):
            return folder
    return None
