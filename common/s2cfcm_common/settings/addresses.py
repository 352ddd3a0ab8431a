"""Network addresses in settings."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9_.-]+)):([0-9]{1,5})", address)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError("expected HOST:PORT, such as hub.example.org:8470 or [::1]:8470")
    return match[1] or match[2], int(match[3])


def _address(address: str) -> str:
    split_address(address)
    return address


Address: TypeAlias = Annotated[str, AfterValidator(_address)]
