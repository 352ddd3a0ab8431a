from s2cfcm_proto.v1 import basics_pb2 as _basics_pb2
from s2cfcm_proto.v1 import fitting_pb2 as _fitting_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Partition(_message.Message):
    __slots__ = ("predictors", "pull", "groups", "hold_outs")
    PREDICTORS_FIELD_NUMBER: _ClassVar[int]
    PULL_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    HOLD_OUTS_FIELD_NUMBER: _ClassVar[int]
    predictors: _containers.RepeatedCompositeFieldContainer[_fitting_pb2.Predictor]
    pull: float
    groups: int
    hold_outs: _containers.RepeatedCompositeFieldContainer[_fitting_pb2.HoldOut]
    def __init__(self, predictors: _Optional[_Iterable[_Union[_fitting_pb2.Predictor, _Mapping]]] = ..., pull: _Optional[float] = ..., groups: _Optional[int] = ..., hold_outs: _Optional[_Iterable[_Union[_fitting_pb2.HoldOut, _Mapping]]] = ...) -> None: ...

class TabulatedColumn(_message.Message):
    __slots__ = ("name", "levels", "placeholders")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    PLACEHOLDERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    levels: _containers.RepeatedScalarFieldContainer[str]
    placeholders: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., levels: _Optional[_Iterable[str]] = ..., placeholders: _Optional[_Iterable[float]] = ...) -> None: ...

class Grid(_message.Message):
    __slots__ = ("edges", "centres", "spreads")
    EDGES_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    SPREADS_FIELD_NUMBER: _ClassVar[int]
    edges: _basics_pb2.Array
    centres: _basics_pb2.Array
    spreads: _basics_pb2.Array
    def __init__(self, edges: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., centres: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., spreads: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Tabulate(_message.Message):
    __slots__ = ("partition", "numbers", "categories", "grid", "clip", "wanted", "sampled")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    CLIP_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_FIELD_NUMBER: _ClassVar[int]
    partition: Partition
    numbers: _containers.RepeatedCompositeFieldContainer[TabulatedColumn]
    categories: _containers.RepeatedCompositeFieldContainer[TabulatedColumn]
    grid: Grid
    clip: float
    wanted: _containers.RepeatedScalarFieldContainer[str]
    sampled: bool
    def __init__(self, partition: _Optional[_Union[Partition, _Mapping]] = ..., numbers: _Optional[_Iterable[_Union[TabulatedColumn, _Mapping]]] = ..., categories: _Optional[_Iterable[_Union[TabulatedColumn, _Mapping]]] = ..., grid: _Optional[_Union[Grid, _Mapping]] = ..., clip: _Optional[float] = ..., wanted: _Optional[_Iterable[str]] = ..., sampled: bool = ...) -> None: ...

class Endpoint(_message.Message):
    __slots__ = ("column", "time", "level", "negated")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    NEGATED_FIELD_NUMBER: _ClassVar[int]
    column: str
    time: str
    level: str
    negated: bool
    def __init__(self, column: _Optional[str] = ..., time: _Optional[str] = ..., level: _Optional[str] = ..., negated: bool = ...) -> None: ...

class EventCounts(_message.Message):
    __slots__ = ("partition", "endpoint", "times", "wanted", "untimed")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    UNTIMED_FIELD_NUMBER: _ClassVar[int]
    partition: Partition
    endpoint: Endpoint
    times: _basics_pb2.Array
    wanted: _containers.RepeatedScalarFieldContainer[str]
    untimed: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, partition: _Optional[_Union[Partition, _Mapping]] = ..., endpoint: _Optional[_Union[Endpoint, _Mapping]] = ..., times: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., wanted: _Optional[_Iterable[str]] = ..., untimed: _Optional[_Iterable[int]] = ...) -> None: ...

class CoxScores(_message.Message):
    __slots__ = ("partition", "endpoint", "hazards", "own_hazards", "by_site")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    HAZARDS_FIELD_NUMBER: _ClassVar[int]
    OWN_HAZARDS_FIELD_NUMBER: _ClassVar[int]
    BY_SITE_FIELD_NUMBER: _ClassVar[int]
    partition: Partition
    endpoint: Endpoint
    hazards: _basics_pb2.Array
    own_hazards: _basics_pb2.Array
    by_site: bool
    def __init__(self, partition: _Optional[_Union[Partition, _Mapping]] = ..., endpoint: _Optional[_Union[Endpoint, _Mapping]] = ..., hazards: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., own_hazards: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., by_site: bool = ...) -> None: ...

class Typicality(_message.Message):
    __slots__ = ("predictor",)
    PREDICTOR_FIELD_NUMBER: _ClassVar[int]
    predictor: _fitting_pb2.Predictor
    def __init__(self, predictor: _Optional[_Union[_fitting_pb2.Predictor, _Mapping]] = ...) -> None: ...

class Commission(_message.Message):
    __slots__ = ("table1", "describe", "outcomes")
    TABLE1_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    table1: bool
    describe: _containers.RepeatedScalarFieldContainer[str]
    outcomes: _containers.RepeatedCompositeFieldContainer[Endpoint]
    def __init__(self, table1: bool = ..., describe: _Optional[_Iterable[str]] = ..., outcomes: _Optional[_Iterable[_Union[Endpoint, _Mapping]]] = ...) -> None: ...
