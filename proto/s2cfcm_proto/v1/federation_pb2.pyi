from s2cfcm_proto.v1 import basics_pb2 as _basics_pb2
from s2cfcm_proto.v1 import columns_pb2 as _columns_pb2
from s2cfcm_proto.v1 import job_pb2 as _job_pb2
from s2cfcm_proto.v1 import queries_pb2 as _queries_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ping(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("protocol", "site", "time", "standing", "open_runs", "connected")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    OPEN_RUNS_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    site: str
    time: float
    standing: bool
    open_runs: _containers.RepeatedScalarFieldContainer[str]
    connected: bool
    def __init__(self, protocol: _Optional[int] = ..., site: _Optional[str] = ..., time: _Optional[float] = ..., standing: bool = ..., open_runs: _Optional[_Iterable[str]] = ..., connected: bool = ...) -> None: ...

class Uplink(_message.Message):
    __slots__ = ("exchange", "chunk", "hello", "description", "pseudonyms", "part", "sampled", "costs", "hits", "final_statistics", "refusal", "farewell", "answer")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    PSEUDONYMS_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    FINAL_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FAREWELL_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    exchange: int
    chunk: bytes
    hello: Hello
    description: Description
    pseudonyms: _columns_pb2.Pseudonyms
    part: _columns_pb2.Part
    sampled: _columns_pb2.Sampled
    costs: _columns_pb2.Costs
    hits: _columns_pb2.Hits
    final_statistics: _columns_pb2.FinalStatistics
    refusal: Refusal
    farewell: Farewell
    answer: Answer
    def __init__(self, exchange: _Optional[int] = ..., chunk: _Optional[bytes] = ..., hello: _Optional[_Union[Hello, _Mapping]] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., pseudonyms: _Optional[_Union[_columns_pb2.Pseudonyms, _Mapping]] = ..., part: _Optional[_Union[_columns_pb2.Part, _Mapping]] = ..., sampled: _Optional[_Union[_columns_pb2.Sampled, _Mapping]] = ..., costs: _Optional[_Union[_columns_pb2.Costs, _Mapping]] = ..., hits: _Optional[_Union[_columns_pb2.Hits, _Mapping]] = ..., final_statistics: _Optional[_Union[_columns_pb2.FinalStatistics, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., farewell: _Optional[_Union[Farewell, _Mapping]] = ..., answer: _Optional[_Union[Answer, _Mapping]] = ...) -> None: ...

class Downlink(_message.Message):
    __slots__ = ("exchange", "chunk", "describe", "list_ids", "align", "sample", "prepare", "embed", "group", "maximise", "expect", "regress", "calibrate", "score", "columns_finish", "conclude", "ask")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    LIST_IDS_FIELD_NUMBER: _ClassVar[int]
    ALIGN_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    PREPARE_FIELD_NUMBER: _ClassVar[int]
    EMBED_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    MAXIMISE_FIELD_NUMBER: _ClassVar[int]
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    REGRESS_FIELD_NUMBER: _ClassVar[int]
    CALIBRATE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FINISH_FIELD_NUMBER: _ClassVar[int]
    CONCLUDE_FIELD_NUMBER: _ClassVar[int]
    ASK_FIELD_NUMBER: _ClassVar[int]
    exchange: int
    chunk: bytes
    describe: Describe
    list_ids: _columns_pb2.ListIds
    align: _columns_pb2.Align
    sample: _columns_pb2.Sample
    prepare: _columns_pb2.Prepare
    embed: _columns_pb2.Embed
    group: _columns_pb2.Group
    maximise: _columns_pb2.Maximise
    expect: _columns_pb2.Expect
    regress: _columns_pb2.Regress
    calibrate: _columns_pb2.Calibrate
    score: _columns_pb2.Score
    columns_finish: _columns_pb2.ColumnsFinish
    conclude: Conclude
    ask: Ask
    def __init__(self, exchange: _Optional[int] = ..., chunk: _Optional[bytes] = ..., describe: _Optional[_Union[Describe, _Mapping]] = ..., list_ids: _Optional[_Union[_columns_pb2.ListIds, _Mapping]] = ..., align: _Optional[_Union[_columns_pb2.Align, _Mapping]] = ..., sample: _Optional[_Union[_columns_pb2.Sample, _Mapping]] = ..., prepare: _Optional[_Union[_columns_pb2.Prepare, _Mapping]] = ..., embed: _Optional[_Union[_columns_pb2.Embed, _Mapping]] = ..., group: _Optional[_Union[_columns_pb2.Group, _Mapping]] = ..., maximise: _Optional[_Union[_columns_pb2.Maximise, _Mapping]] = ..., expect: _Optional[_Union[_columns_pb2.Expect, _Mapping]] = ..., regress: _Optional[_Union[_columns_pb2.Regress, _Mapping]] = ..., calibrate: _Optional[_Union[_columns_pb2.Calibrate, _Mapping]] = ..., score: _Optional[_Union[_columns_pb2.Score, _Mapping]] = ..., columns_finish: _Optional[_Union[_columns_pb2.ColumnsFinish, _Mapping]] = ..., conclude: _Optional[_Union[Conclude, _Mapping]] = ..., ask: _Optional[_Union[Ask, _Mapping]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("protocol", "offer")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    offer: _job_pb2.Offer
    def __init__(self, protocol: _Optional[int] = ..., offer: _Optional[_Union[_job_pb2.Offer, _Mapping]] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("reason", "bad_input", "undecided")
    REASON_FIELD_NUMBER: _ClassVar[int]
    BAD_INPUT_FIELD_NUMBER: _ClassVar[int]
    UNDECIDED_FIELD_NUMBER: _ClassVar[int]
    reason: str
    bad_input: bool
    undecided: bool
    def __init__(self, reason: _Optional[str] = ..., bad_input: bool = ..., undecided: bool = ...) -> None: ...

class Conclude(_message.Message):
    __slots__ = ("summary", "abandoned")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    summary: str
    abandoned: bool
    def __init__(self, summary: _Optional[str] = ..., abandoned: bool = ...) -> None: ...

class Farewell(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Describe(_message.Message):
    __slots__ = ("run", "layout", "precision", "min_support", "noise", "epsilon", "delta", "job")
    RUN_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    run: str
    layout: str
    precision: str
    min_support: float
    noise: float
    epsilon: float
    delta: float
    job: _job_pb2.Job
    def __init__(self, run: _Optional[str] = ..., layout: _Optional[str] = ..., precision: _Optional[str] = ..., min_support: _Optional[float] = ..., noise: _Optional[float] = ..., epsilon: _Optional[float] = ..., delta: _Optional[float] = ..., job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("name", "ties", "sign", "two_valued", "values", "zeros", "other_ties", "kind", "weight", "by_row")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIES_FIELD_NUMBER: _ClassVar[int]
    SIGN_FIELD_NUMBER: _ClassVar[int]
    TWO_VALUED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ZEROS_FIELD_NUMBER: _ClassVar[int]
    OTHER_TIES_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    BY_ROW_FIELD_NUMBER: _ClassVar[int]
    name: str
    ties: float
    sign: int
    two_valued: bool
    values: _containers.RepeatedScalarFieldContainer[float]
    zeros: float
    other_ties: float
    kind: str
    weight: float
    by_row: bool
    def __init__(self, name: _Optional[str] = ..., ties: _Optional[float] = ..., sign: _Optional[int] = ..., two_valued: bool = ..., values: _Optional[_Iterable[float]] = ..., zeros: _Optional[float] = ..., other_ties: _Optional[float] = ..., kind: _Optional[str] = ..., weight: _Optional[float] = ..., by_row: bool = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("objects", "labelled", "features", "shapes", "classes", "notes", "fingerprint", "version", "member", "noise", "budget", "whole_noise", "min_support", "total_weight", "described", "unmatched", "offsets")
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    LABELLED_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    BUDGET_FIELD_NUMBER: _ClassVar[int]
    WHOLE_NOISE_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    DESCRIBED_FIELD_NUMBER: _ClassVar[int]
    UNMATCHED_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    objects: int
    labelled: int
    features: _containers.RepeatedCompositeFieldContainer[_basics_pb2.Feature]
    shapes: _containers.RepeatedCompositeFieldContainer[Shape]
    classes: _containers.RepeatedScalarFieldContainer[str]
    notes: _containers.RepeatedScalarFieldContainer[str]
    fingerprint: str
    version: bytes
    member: _basics_pb2.Member
    noise: float
    budget: float
    whole_noise: bool
    min_support: float
    total_weight: float
    described: _containers.RepeatedCompositeFieldContainer[_basics_pb2.Feature]
    unmatched: _containers.RepeatedScalarFieldContainer[str]
    offsets: float
    def __init__(self, objects: _Optional[int] = ..., labelled: _Optional[int] = ..., features: _Optional[_Iterable[_Union[_basics_pb2.Feature, _Mapping]]] = ..., shapes: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ..., classes: _Optional[_Iterable[str]] = ..., notes: _Optional[_Iterable[str]] = ..., fingerprint: _Optional[str] = ..., version: _Optional[bytes] = ..., member: _Optional[_Union[_basics_pb2.Member, _Mapping]] = ..., noise: _Optional[float] = ..., budget: _Optional[float] = ..., whole_noise: bool = ..., min_support: _Optional[float] = ..., total_weight: _Optional[float] = ..., described: _Optional[_Iterable[_Union[_basics_pb2.Feature, _Mapping]]] = ..., unmatched: _Optional[_Iterable[str]] = ..., offsets: _Optional[float] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("query", "noise", "classes", "included")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    INCLUDED_FIELD_NUMBER: _ClassVar[int]
    query: _queries_pb2.Query
    noise: float
    classes: _containers.RepeatedScalarFieldContainer[str]
    included: bool
    def __init__(self, query: _Optional[_Union[_queries_pb2.Query, _Mapping]] = ..., noise: _Optional[float] = ..., classes: _Optional[_Iterable[str]] = ..., included: bool = ...) -> None: ...

class Ask(_message.Message):
    __slots__ = ("questions", "rings", "digests")
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    RINGS_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    rings: _containers.RepeatedCompositeFieldContainer[_basics_pb2.Ring]
    digests: bytes
    def __init__(self, questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ..., rings: _Optional[_Iterable[_Union[_basics_pb2.Ring, _Mapping]]] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("masked", "own", "notes")
    MASKED_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    masked: _basics_pb2.Array
    own: _basics_pb2.Array
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, masked: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., own: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...
