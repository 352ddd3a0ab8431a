"""A site's listener for its own operators."""

from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from s2cfcm_common.settings.addresses import Address
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import FilePath


class Services(Settings):
    """The node services. Wherever they listen, only holders of the operator's key are admitted."""

    model_config = ConfigDict(validate_default=True)

    listen: Address = "127.0.0.1:8471"
    """A port on loopback, or HOST:PORT."""
    calls: int = Field(default=2, ge=1, le=64)
    """The most calls at once."""
    credentials: FilePath = Path("operators")
    """The folder of the listener's and the operator's keys, which the site makes when it first starts."""

    @field_validator("listen", mode="before")
    @classmethod
    def _port_is_on_loopback(cls, value: object) -> object:
        return f"127.0.0.1:{value}" if str(value).isdecimal() else value


def _spelled_out(value: object) -> object:
    if not isinstance(value, str | int):
        return value
    if (word := str(value).lower()) in ("false", "off", "no"):
        return None
    return {} if word in ("true", "on", "yes") else {"listen": value}


ServicesSetting: TypeAlias = Annotated[Services | None, BeforeValidator(_spelled_out)]
"""`true`, `false`, a port, HOST:PORT, or the keys of `Services`."""
