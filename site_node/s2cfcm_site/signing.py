"""How a site vouches for its masking key, and checks its neighbours', so that the coordinator cannot pose as one."""

import hmac
from dataclasses import dataclass
from typing import Protocol

from s2cfcm_common.protocol.basics import Member
from s2cfcm_common.protocol.contents import digest


class Signer(Protocol):
    @property
    def name(self) -> str: ...

    def sign(self, run: str, key: bytes) -> Member: ...

    def accepts(self, run: str, member: Member) -> bool:
        """Whether this is the key of the site that it names, for this run."""


@dataclass(frozen=True)
class SimulatedSigner:
    """A simulation has no certificates, so its sites vouch by a secret that they share."""

    name: str
    secret: bytes

    def sign(self, run: str, key: bytes) -> Member:
        return Member(self.name, key, hmac.digest(self.secret, statement(run, self.name, key), "sha256"))

    def accepts(self, run: str, member: Member) -> bool:
        expected = hmac.digest(self.secret, statement(run, member.name, member.key), "sha256")
        return hmac.compare_digest(member.signature, expected)


def statement(run: str, name: str, key: bytes) -> bytes:
    """What a site signs."""
    return b"s2cfcm masking key " + digest((run, name, key))
