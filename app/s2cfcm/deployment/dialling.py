"""How a site or an analyst reaches the coordinator."""

import os

import grpc

from s2cfcm_common.identity import Credentials
from s2cfcm_common.protocol.channels import site_options
from s2cfcm_common.settings.deployment import AnalystSettings, SiteSettings, is_loopback

_EXEMPT = "no_grpc_proxy"  # gRPC heeds it before `no_proxy`, and for a proxy that it is given too
_OWN_EXEMPTIONS = os.environ.get(_EXEMPT)


def dial(settings: SiteSettings | AnalystSettings) -> grpc.Channel:
    """A channel to the coordinator. Credentials are read each time, so that a renewal needs no restart."""
    own = Credentials.of(settings)
    credentials = grpc.ssl_channel_credentials(own.authority, own.key, own.chain)
    options = site_options(is_loopback(settings.coordinator), _proxy(settings))
    return grpc.secure_channel(f"dns:///{settings.coordinator}", credentials, options)


def _proxy(settings: SiteSettings | AnalystSettings) -> str | None:
    """gRPC itself reads the environment only in small letters."""
    exempt = "" if settings.proxy else _OWN_EXEMPTIONS or _variable("no_proxy")
    if os.environ.get(_EXEMPT, os.environ.get("no_proxy", "")) != exempt:
        os.environ[_EXEMPT] = exempt
    if settings.proxy or is_loopback(settings.coordinator):
        return settings.proxy
    return next(filter(None, map(_variable, ("grpc_proxy", "https_proxy", "http_proxy"))), None)


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper(), "")
