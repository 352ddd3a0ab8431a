from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Submission(_message.Message):
    __slots__ = ("protocol", "token", "runs")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    token: str
    runs: _containers.RepeatedCompositeFieldContainer[SubmittedRun]
    def __init__(self, protocol: _Optional[int] = ..., token: _Optional[str] = ..., runs: _Optional[_Iterable[_Union[SubmittedRun, _Mapping]]] = ...) -> None: ...

class SubmittedRun(_message.Message):
    __slots__ = ("settings", "swept")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SWEPT_FIELD_NUMBER: _ClassVar[int]
    settings: str
    swept: str
    def __init__(self, settings: _Optional[str] = ..., swept: _Optional[str] = ...) -> None: ...

class RunReference(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: str
    def __init__(self, run: _Optional[str] = ...) -> None: ...

class RunStatus(_message.Message):
    __slots__ = ("run", "submission", "name", "analyst", "state", "detail", "bad_input", "submitted", "ended", "swept")
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBMISSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ANALYST_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    BAD_INPUT_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    SWEPT_FIELD_NUMBER: _ClassVar[int]
    run: str
    submission: str
    name: str
    analyst: str
    state: str
    detail: str
    bad_input: bool
    submitted: str
    ended: str
    swept: str
    def __init__(self, run: _Optional[str] = ..., submission: _Optional[str] = ..., name: _Optional[str] = ..., analyst: _Optional[str] = ..., state: _Optional[str] = ..., detail: _Optional[str] = ..., bad_input: bool = ..., submitted: _Optional[str] = ..., ended: _Optional[str] = ..., swept: _Optional[str] = ...) -> None: ...

class RunList(_message.Message):
    __slots__ = ("runs",)
    RUNS_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[RunStatus]
    def __init__(self, runs: _Optional[_Iterable[_Union[RunStatus, _Mapping]]] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SiteStatus(_message.Message):
    __slots__ = ("name", "connected", "layouts", "approval")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    LAYOUTS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    connected: bool
    layouts: _containers.RepeatedScalarFieldContainer[str]
    approval: bool
    def __init__(self, name: _Optional[str] = ..., connected: bool = ..., layouts: _Optional[_Iterable[str]] = ..., approval: bool = ...) -> None: ...

class FederationStatus(_message.Message):
    __slots__ = ("sites", "runs", "features", "described", "subgroups")
    SITES_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    DESCRIBED_FIELD_NUMBER: _ClassVar[int]
    SUBGROUPS_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedCompositeFieldContainer[SiteStatus]
    runs: _containers.RepeatedCompositeFieldContainer[RunStatus]
    features: _containers.RepeatedScalarFieldContainer[str]
    described: _containers.RepeatedScalarFieldContainer[str]
    subgroups: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sites: _Optional[_Iterable[_Union[SiteStatus, _Mapping]]] = ..., runs: _Optional[_Iterable[_Union[RunStatus, _Mapping]]] = ..., features: _Optional[_Iterable[str]] = ..., described: _Optional[_Iterable[str]] = ..., subgroups: _Optional[_Iterable[str]] = ...) -> None: ...

class FilePart(_message.Message):
    __slots__ = ("name", "content")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    content: bytes
    def __init__(self, name: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...
