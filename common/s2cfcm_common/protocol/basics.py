"""The parts that messages of both layouts are built from."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.settings.method import MAX_SITES

Amount: TypeAlias = Annotated[float, Is(least=0)]


@dataclass(frozen=True)
class Member:
    name: str = ""
    key: bytes = b""
    signature: bytes = b""
    certificates: bytes = b""


@dataclass(frozen=True)
class Ring:
    sites: Annotated[int, Is(least=1, most=MAX_SITES)]
    place: Annotated[int, Is(least=0, most=MAX_SITES)]
    versions: bytes
    neighbours: tuple[Member, ...]
