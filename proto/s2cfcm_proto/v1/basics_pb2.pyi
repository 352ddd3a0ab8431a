from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Array(_message.Message):
    __slots__ = ("type", "shape", "data")
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        FLOAT64: _ClassVar[Array.Type]
        FLOAT32: _ClassVar[Array.Type]
        INT64: _ClassVar[Array.Type]
        INT32: _ClassVar[Array.Type]
        UINT64: _ClassVar[Array.Type]
        UINT8: _ClassVar[Array.Type]
        BOOL: _ClassVar[Array.Type]
    FLOAT64: Array.Type
    FLOAT32: Array.Type
    INT64: Array.Type
    INT32: Array.Type
    UINT64: Array.Type
    UINT8: Array.Type
    BOOL: Array.Type
    TYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    type: Array.Type
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, type: _Optional[_Union[Array.Type, str]] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Feature(_message.Message):
    __slots__ = ("name", "categorical", "categories", "support", "mean", "variance")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CATEGORICAL_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    categorical: bool
    categories: _containers.RepeatedScalarFieldContainer[str]
    support: int
    mean: float
    variance: float
    def __init__(self, name: _Optional[str] = ..., categorical: bool = ..., categories: _Optional[_Iterable[str]] = ..., support: _Optional[int] = ..., mean: _Optional[float] = ..., variance: _Optional[float] = ...) -> None: ...

class Member(_message.Message):
    __slots__ = ("name", "key", "signature", "certificates")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATES_FIELD_NUMBER: _ClassVar[int]
    name: str
    key: bytes
    signature: bytes
    certificates: bytes
    def __init__(self, name: _Optional[str] = ..., key: _Optional[bytes] = ..., signature: _Optional[bytes] = ..., certificates: _Optional[bytes] = ...) -> None: ...

class Ring(_message.Message):
    __slots__ = ("sites", "place", "versions", "neighbours")
    SITES_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    sites: int
    place: int
    versions: bytes
    neighbours: _containers.RepeatedCompositeFieldContainer[Member]
    def __init__(self, sites: _Optional[int] = ..., place: _Optional[int] = ..., versions: _Optional[bytes] = ..., neighbours: _Optional[_Iterable[_Union[Member, _Mapping]]] = ...) -> None: ...
