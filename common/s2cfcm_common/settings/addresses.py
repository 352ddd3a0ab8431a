"""Network addresses in settings."""

import ipaddress
import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9_.-]+)):([0-9]{1,5})", address)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError("expected HOST:PORT, such as hub.example.org:8470 or [::1]:8470")
    # gRPC compares a certificate's IPv6 address as text, in its shortest form.
    return match[2] or ipaddress.IPv6Address(match[1]).compressed, int(match[3])


def _address(address: str) -> str:
    host, port = split_address(address)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


Address: TypeAlias = Annotated[str, AfterValidator(_address)]
