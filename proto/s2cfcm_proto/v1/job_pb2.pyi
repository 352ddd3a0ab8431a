from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Job(_message.Message):
    __slots__ = ("name", "features", "described", "subgroup", "mergers", "analyst", "method")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    DESCRIBED_FIELD_NUMBER: _ClassVar[int]
    SUBGROUP_FIELD_NUMBER: _ClassVar[int]
    MERGERS_FIELD_NUMBER: _ClassVar[int]
    ANALYST_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    name: str
    features: _containers.RepeatedScalarFieldContainer[str]
    described: _containers.RepeatedScalarFieldContainer[str]
    subgroup: _containers.RepeatedCompositeFieldContainer[Condition]
    mergers: _containers.RepeatedCompositeFieldContainer[Merger]
    analyst: str
    method: str
    def __init__(self, name: _Optional[str] = ..., features: _Optional[_Iterable[str]] = ..., described: _Optional[_Iterable[str]] = ..., subgroup: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., mergers: _Optional[_Iterable[_Union[Merger, _Mapping]]] = ..., analyst: _Optional[str] = ..., method: _Optional[str] = ...) -> None: ...

class Condition(_message.Message):
    __slots__ = ("column", "relation", "values")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    RELATION_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    column: str
    relation: str
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, column: _Optional[str] = ..., relation: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ...) -> None: ...

class Merger(_message.Message):
    __slots__ = ("column", "name", "levels")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    column: str
    name: str
    levels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, column: _Optional[str] = ..., name: _Optional[str] = ..., levels: _Optional[_Iterable[str]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("layouts", "features", "described", "subgroups", "approval", "undecided")
    LAYOUTS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    DESCRIBED_FIELD_NUMBER: _ClassVar[int]
    SUBGROUPS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    UNDECIDED_FIELD_NUMBER: _ClassVar[int]
    layouts: _containers.RepeatedScalarFieldContainer[str]
    features: _containers.RepeatedScalarFieldContainer[str]
    described: _containers.RepeatedScalarFieldContainer[str]
    subgroups: _containers.RepeatedScalarFieldContainer[str]
    approval: bool
    undecided: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, layouts: _Optional[_Iterable[str]] = ..., features: _Optional[_Iterable[str]] = ..., described: _Optional[_Iterable[str]] = ..., subgroups: _Optional[_Iterable[str]] = ..., approval: bool = ..., undecided: _Optional[_Iterable[str]] = ...) -> None: ...
