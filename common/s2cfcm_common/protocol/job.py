"""The messages of job.proto as Python values. That file says what each field means."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    name: str = ""
    features: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
