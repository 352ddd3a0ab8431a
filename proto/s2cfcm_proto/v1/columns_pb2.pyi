from s2cfcm_proto.v1 import basics_pb2 as _basics_pb2
from s2cfcm_proto.v1 import describing_pb2 as _describing_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListIds(_message.Message):
    __slots__ = ("classes", "model")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    model: str
    def __init__(self, classes: _Optional[_Iterable[str]] = ..., model: _Optional[str] = ...) -> None: ...

class Pseudonyms(_message.Message):
    __slots__ = ("ids", "notes")
    IDS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ids: _basics_pb2.Array
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ("count", "places")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    count: int
    places: _basics_pb2.Array
    def __init__(self, count: _Optional[int] = ..., places: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Total(_message.Message):
    __slots__ = ("words", "block", "contexts")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    words: _basics_pb2.Array
    block: int
    contexts: bytes
    def __init__(self, words: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., block: _Optional[int] = ..., contexts: _Optional[bytes] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("masked", "bic")
    MASKED_FIELD_NUMBER: _ClassVar[int]
    BIC_FIELD_NUMBER: _ClassVar[int]
    masked: _basics_pb2.Array
    bic: _basics_pb2.Array
    def __init__(self, masked: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., bic: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Align(_message.Message):
    __slots__ = ("ring", "rows", "holders", "counted", "voters", "digests")
    RING_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    VOTERS_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    ring: _basics_pb2.Ring
    rows: Rows
    holders: _basics_pb2.Array
    counted: _basics_pb2.Array
    voters: int
    digests: bytes
    def __init__(self, ring: _Optional[_Union[_basics_pb2.Ring, _Mapping]] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., holders: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., counted: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., voters: _Optional[int] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("votes", "labelled_share", "unlabelled_share")
    VOTES_FIELD_NUMBER: _ClassVar[int]
    LABELLED_SHARE_FIELD_NUMBER: _ClassVar[int]
    UNLABELLED_SHARE_FIELD_NUMBER: _ClassVar[int]
    votes: Total
    labelled_share: float
    unlabelled_share: float
    def __init__(self, votes: _Optional[_Union[Total, _Mapping]] = ..., labelled_share: _Optional[float] = ..., unlabelled_share: _Optional[float] = ...) -> None: ...

class Sampled(_message.Message):
    __slots__ = ("ids", "labelled", "labelled_chosen", "disputed")
    IDS_FIELD_NUMBER: _ClassVar[int]
    LABELLED_FIELD_NUMBER: _ClassVar[int]
    LABELLED_CHOSEN_FIELD_NUMBER: _ClassVar[int]
    DISPUTED_FIELD_NUMBER: _ClassVar[int]
    ids: _basics_pb2.Array
    labelled: int
    labelled_chosen: int
    disputed: int
    def __init__(self, ids: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., labelled: _Optional[int] = ..., labelled_chosen: _Optional[int] = ..., disputed: _Optional[int] = ...) -> None: ...

class Prepare(_message.Message):
    __slots__ = ("rows", "folds", "supervision", "total_weight", "pull", "shrinkage", "metric")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    SUPERVISION_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    PULL_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    rows: Rows
    folds: int
    supervision: float
    total_weight: float
    pull: float
    shrinkage: float
    metric: str
    def __init__(self, rows: _Optional[_Union[Rows, _Mapping]] = ..., folds: _Optional[int] = ..., supervision: _Optional[float] = ..., total_weight: _Optional[float] = ..., pull: _Optional[float] = ..., shrinkage: _Optional[float] = ..., metric: _Optional[str] = ...) -> None: ...

class Embed(_message.Message):
    __slots__ = ("digests",)
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    digests: bytes
    def __init__(self, digests: _Optional[bytes] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("embedding", "leads", "clusters", "init", "seed", "digests")
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    LEADS_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    INIT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    embedding: Total
    leads: bool
    clusters: int
    init: str
    seed: int
    digests: bytes
    def __init__(self, embedding: _Optional[_Union[Total, _Mapping]] = ..., leads: bool = ..., clusters: _Optional[int] = ..., init: _Optional[str] = ..., seed: _Optional[int] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Maximise(_message.Message):
    __slots__ = ("groups", "clusters", "influence", "gain", "digests")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    INFLUENCE_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    groups: Total
    clusters: int
    influence: float
    gain: float
    digests: bytes
    def __init__(self, groups: _Optional[_Union[Total, _Mapping]] = ..., clusters: _Optional[int] = ..., influence: _Optional[float] = ..., gain: _Optional[float] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Expect(_message.Message):
    __slots__ = ("evidence",)
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    evidence: Total
    def __init__(self, evidence: _Optional[_Union[Total, _Mapping]] = ...) -> None: ...

class Costs(_message.Message):
    __slots__ = ("fit", "baseline", "shrinkage", "partition", "agreement")
    FIT_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    fit: float
    baseline: float
    shrinkage: float
    partition: float
    agreement: float
    def __init__(self, fit: _Optional[float] = ..., baseline: _Optional[float] = ..., shrinkage: _Optional[float] = ..., partition: _Optional[float] = ..., agreement: _Optional[float] = ...) -> None: ...

class Regress(_message.Message):
    __slots__ = ("scores", "momentum", "digests")
    SCORES_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    scores: Total
    momentum: float
    digests: bytes
    def __init__(self, scores: _Optional[_Union[Total, _Mapping]] = ..., momentum: _Optional[float] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Calibrate(_message.Message):
    __slots__ = ("scores",)
    SCORES_FIELD_NUMBER: _ClassVar[int]
    scores: Total
    def __init__(self, scores: _Optional[_Union[Total, _Mapping]] = ...) -> None: ...

class Hits(_message.Message):
    __slots__ = ("tested", "alone", "together", "added", "unrelated")
    TESTED_FIELD_NUMBER: _ClassVar[int]
    ALONE_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    UNRELATED_FIELD_NUMBER: _ClassVar[int]
    tested: int
    alone: int
    together: int
    added: int
    unrelated: bool
    def __init__(self, tested: _Optional[int] = ..., alone: _Optional[int] = ..., together: _Optional[int] = ..., added: _Optional[int] = ..., unrelated: bool = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("first", "count", "digests")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    first: int
    count: int
    digests: bytes
    def __init__(self, first: _Optional[int] = ..., count: _Optional[int] = ..., digests: _Optional[bytes] = ...) -> None: ...

class ColumnsFinish(_message.Message):
    __slots__ = ("total", "commission")
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    COMMISSION_FIELD_NUMBER: _ClassVar[int]
    total: Total
    commission: _describing_pb2.Commission
    def __init__(self, total: _Optional[_Union[Total, _Mapping]] = ..., commission: _Optional[_Union[_describing_pb2.Commission, _Mapping]] = ...) -> None: ...

class FinalStatistics(_message.Message):
    __slots__ = ("sizes", "counted", "entropy", "squares", "tables")
    SIZES_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    SQUARES_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    sizes: _basics_pb2.Array
    counted: _basics_pb2.Array
    entropy: float
    squares: float
    tables: str
    def __init__(self, sizes: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., counted: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., entropy: _Optional[float] = ..., squares: _Optional[float] = ..., tables: _Optional[str] = ...) -> None: ...
