from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Knock(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("protocol", "site", "time")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    site: str
    time: float
    def __init__(self, protocol: _Optional[int] = ..., site: _Optional[str] = ..., time: _Optional[float] = ...) -> None: ...

class Uplink(_message.Message):
    __slots__ = ("exchange", "chunk", "hello", "description", "offer", "moments", "rows_reply", "judgement", "roster", "memberships", "receipt", "induced_reply", "refusal", "farewell", "validation", "prototypes")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    MOMENTS_FIELD_NUMBER: _ClassVar[int]
    ROWS_REPLY_FIELD_NUMBER: _ClassVar[int]
    JUDGEMENT_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FIELD_NUMBER: _ClassVar[int]
    MEMBERSHIPS_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    INDUCED_REPLY_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FAREWELL_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    PROTOTYPES_FIELD_NUMBER: _ClassVar[int]
    exchange: int
    chunk: bytes
    hello: Hello
    description: Description
    offer: Offer
    moments: Moments
    rows_reply: RowsReply
    judgement: Judgement
    roster: Roster
    memberships: Memberships
    receipt: Receipt
    induced_reply: InducedReply
    refusal: Refusal
    farewell: Farewell
    validation: Validation
    prototypes: Prototypes
    def __init__(self, exchange: _Optional[int] = ..., chunk: _Optional[bytes] = ..., hello: _Optional[_Union[Hello, _Mapping]] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., offer: _Optional[_Union[Offer, _Mapping]] = ..., moments: _Optional[_Union[Moments, _Mapping]] = ..., rows_reply: _Optional[_Union[RowsReply, _Mapping]] = ..., judgement: _Optional[_Union[Judgement, _Mapping]] = ..., roster: _Optional[_Union[Roster, _Mapping]] = ..., memberships: _Optional[_Union[Memberships, _Mapping]] = ..., receipt: _Optional[_Union[Receipt, _Mapping]] = ..., induced_reply: _Optional[_Union[InducedReply, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., farewell: _Optional[_Union[Farewell, _Mapping]] = ..., validation: _Optional[_Union[Validation, _Mapping]] = ..., prototypes: _Optional[_Union[Prototypes, _Mapping]] = ...) -> None: ...

class Downlink(_message.Message):
    __slots__ = ("exchange", "chunk", "describe", "prepare", "weigh", "rows_round", "judge", "rows_finish", "enlist", "group", "columns_round", "columns_finish", "induced_round", "induced_finish", "conclude", "validate", "consult")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    PREPARE_FIELD_NUMBER: _ClassVar[int]
    WEIGH_FIELD_NUMBER: _ClassVar[int]
    ROWS_ROUND_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    ROWS_FINISH_FIELD_NUMBER: _ClassVar[int]
    ENLIST_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_ROUND_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FINISH_FIELD_NUMBER: _ClassVar[int]
    INDUCED_ROUND_FIELD_NUMBER: _ClassVar[int]
    INDUCED_FINISH_FIELD_NUMBER: _ClassVar[int]
    CONCLUDE_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_FIELD_NUMBER: _ClassVar[int]
    CONSULT_FIELD_NUMBER: _ClassVar[int]
    exchange: int
    chunk: bytes
    describe: Describe
    prepare: Prepare
    weigh: Weigh
    rows_round: RowsRound
    judge: Judge
    rows_finish: RowsFinish
    enlist: Enlist
    group: Group
    columns_round: ColumnsRound
    columns_finish: ColumnsFinish
    induced_round: InducedRound
    induced_finish: InducedFinish
    conclude: Conclude
    validate: Validate
    consult: Consult
    def __init__(self, exchange: _Optional[int] = ..., chunk: _Optional[bytes] = ..., describe: _Optional[_Union[Describe, _Mapping]] = ..., prepare: _Optional[_Union[Prepare, _Mapping]] = ..., weigh: _Optional[_Union[Weigh, _Mapping]] = ..., rows_round: _Optional[_Union[RowsRound, _Mapping]] = ..., judge: _Optional[_Union[Judge, _Mapping]] = ..., rows_finish: _Optional[_Union[RowsFinish, _Mapping]] = ..., enlist: _Optional[_Union[Enlist, _Mapping]] = ..., group: _Optional[_Union[Group, _Mapping]] = ..., columns_round: _Optional[_Union[ColumnsRound, _Mapping]] = ..., columns_finish: _Optional[_Union[ColumnsFinish, _Mapping]] = ..., induced_round: _Optional[_Union[InducedRound, _Mapping]] = ..., induced_finish: _Optional[_Union[InducedFinish, _Mapping]] = ..., conclude: _Optional[_Union[Conclude, _Mapping]] = ..., validate: _Optional[_Union[Validate, _Mapping]] = ..., consult: _Optional[_Union[Consult, _Mapping]] = ...) -> None: ...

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

class Hello(_message.Message):
    __slots__ = ("protocol",)
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    def __init__(self, protocol: _Optional[int] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("reason", "bad_input")
    REASON_FIELD_NUMBER: _ClassVar[int]
    BAD_INPUT_FIELD_NUMBER: _ClassVar[int]
    reason: str
    bad_input: bool
    def __init__(self, reason: _Optional[str] = ..., bad_input: bool = ...) -> None: ...

class Conclude(_message.Message):
    __slots__ = ("summary",)
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    summary: str
    def __init__(self, summary: _Optional[str] = ...) -> None: ...

class Farewell(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Describe(_message.Message):
    __slots__ = ("run", "layout", "precision", "min_support")
    RUN_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    run: str
    layout: str
    precision: str
    min_support: float
    def __init__(self, run: _Optional[str] = ..., layout: _Optional[str] = ..., precision: _Optional[str] = ..., min_support: _Optional[float] = ...) -> None: ...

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

class Description(_message.Message):
    __slots__ = ("objects", "features", "classes", "labelled", "notes", "fingerprint")
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    LABELLED_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    objects: int
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    classes: _containers.RepeatedScalarFieldContainer[str]
    labelled: _containers.RepeatedScalarFieldContainer[int]
    notes: _containers.RepeatedScalarFieldContainer[str]
    fingerprint: str
    def __init__(self, objects: _Optional[int] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., classes: _Optional[_Iterable[str]] = ..., labelled: _Optional[_Iterable[int]] = ..., notes: _Optional[_Iterable[str]] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class Clusters(_message.Message):
    __slots__ = ("class_names", "classes")
    CLASS_NAMES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    class_names: _containers.RepeatedScalarFieldContainer[str]
    classes: Array
    def __init__(self, class_names: _Optional[_Iterable[str]] = ..., classes: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("tested", "right_alone", "right_together", "kept_own_model")
    TESTED_FIELD_NUMBER: _ClassVar[int]
    RIGHT_ALONE_FIELD_NUMBER: _ClassVar[int]
    RIGHT_TOGETHER_FIELD_NUMBER: _ClassVar[int]
    KEPT_OWN_MODEL_FIELD_NUMBER: _ClassVar[int]
    tested: int
    right_alone: int
    right_together: int
    kept_own_model: bool
    def __init__(self, tested: _Optional[int] = ..., right_alone: _Optional[int] = ..., right_together: _Optional[int] = ..., kept_own_model: bool = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("sizes", "verdict", "entropy", "squares", "scatter")
    SIZES_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    SQUARES_FIELD_NUMBER: _ClassVar[int]
    SCATTER_FIELD_NUMBER: _ClassVar[int]
    sizes: Array
    verdict: Verdict
    entropy: float
    squares: Array
    scatter: Array
    def __init__(self, sizes: _Optional[_Union[Array, _Mapping]] = ..., verdict: _Optional[_Union[Verdict, _Mapping]] = ..., entropy: _Optional[float] = ..., squares: _Optional[_Union[Array, _Mapping]] = ..., scatter: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Prototypes(_message.Message):
    __slots__ = ("clusters", "mass", "centres", "support")
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    clusters: Array
    mass: Array
    centres: Array
    support: Array
    def __init__(self, clusters: _Optional[_Union[Array, _Mapping]] = ..., mass: _Optional[_Union[Array, _Mapping]] = ..., centres: _Optional[_Union[Array, _Mapping]] = ..., support: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Consult(_message.Message):
    __slots__ = ("tool", "features", "peaks", "seed")
    TOOL_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    PEAKS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    tool: str
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    peaks: int
    seed: int
    def __init__(self, tool: _Optional[str] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., peaks: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class Prepare(_message.Message):
    __slots__ = ("features", "classes", "peaks", "init", "seed")
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    PEAKS_FIELD_NUMBER: _ClassVar[int]
    INIT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    classes: _containers.RepeatedScalarFieldContainer[str]
    peaks: int
    init: str
    seed: int
    def __init__(self, features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., classes: _Optional[_Iterable[str]] = ..., peaks: _Optional[int] = ..., init: _Optional[str] = ..., seed: _Optional[int] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("groups", "peaks", "within", "notes")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    PEAKS_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    groups: Prototypes
    peaks: Prototypes
    within: Array
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, groups: _Optional[_Union[Prototypes, _Mapping]] = ..., peaks: _Optional[_Union[Prototypes, _Mapping]] = ..., within: _Optional[_Union[Array, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Judge(_message.Message):
    __slots__ = ("centres", "classes", "say")
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    SAY_FIELD_NUMBER: _ClassVar[int]
    centres: Array
    classes: Array
    say: Array
    def __init__(self, centres: _Optional[_Union[Array, _Mapping]] = ..., classes: _Optional[_Union[Array, _Mapping]] = ..., say: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Judgement(_message.Message):
    __slots__ = ("by_means", "by_neighbours", "tested")
    BY_MEANS_FIELD_NUMBER: _ClassVar[int]
    BY_NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    TESTED_FIELD_NUMBER: _ClassVar[int]
    by_means: float
    by_neighbours: float
    tested: float
    def __init__(self, by_means: _Optional[float] = ..., by_neighbours: _Optional[float] = ..., tested: _Optional[float] = ...) -> None: ...

class Pull(_message.Message):
    __slots__ = ("own", "other")
    OWN_FIELD_NUMBER: _ClassVar[int]
    OTHER_FIELD_NUMBER: _ClassVar[int]
    own: float
    other: float
    def __init__(self, own: _Optional[float] = ..., other: _Optional[float] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("classes", "centres")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    classes: Array
    centres: Array
    def __init__(self, classes: _Optional[_Union[Array, _Mapping]] = ..., centres: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Weigh(_message.Message):
    __slots__ = ("supervisions", "starts", "pull", "fuzziness")
    SUPERVISIONS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    PULL_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    supervisions: Array
    starts: _containers.RepeatedCompositeFieldContainer[Start]
    pull: Pull
    fuzziness: float
    def __init__(self, supervisions: _Optional[_Union[Array, _Mapping]] = ..., starts: _Optional[_Iterable[_Union[Start, _Mapping]]] = ..., pull: _Optional[_Union[Pull, _Mapping]] = ..., fuzziness: _Optional[float] = ...) -> None: ...

class Moments(_message.Message):
    __slots__ = ("weights", "second", "variances")
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    VARIANCES_FIELD_NUMBER: _ClassVar[int]
    weights: Array
    second: Array
    variances: Array
    def __init__(self, weights: _Optional[_Union[Array, _Mapping]] = ..., second: _Optional[_Union[Array, _Mapping]] = ..., variances: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Scoring(_message.Message):
    __slots__ = ("weighing", "clusters", "classes", "coefficients", "bias")
    WEIGHING_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    weighing: int
    clusters: Array
    classes: Array
    coefficients: Array
    bias: Array
    def __init__(self, weighing: _Optional[int] = ..., clusters: _Optional[_Union[Array, _Mapping]] = ..., classes: _Optional[_Union[Array, _Mapping]] = ..., coefficients: _Optional[_Union[Array, _Mapping]] = ..., bias: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class RowsRound(_message.Message):
    __slots__ = ("scorings",)
    SCORINGS_FIELD_NUMBER: _ClassVar[int]
    scorings: _containers.RepeatedCompositeFieldContainer[Scoring]
    def __init__(self, scorings: _Optional[_Iterable[_Union[Scoring, _Mapping]]] = ...) -> None: ...

class Summed(_message.Message):
    __slots__ = ("prototypes", "entropy", "label_cost")
    PROTOTYPES_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    LABEL_COST_FIELD_NUMBER: _ClassVar[int]
    prototypes: Prototypes
    entropy: float
    label_cost: float
    def __init__(self, prototypes: _Optional[_Union[Prototypes, _Mapping]] = ..., entropy: _Optional[float] = ..., label_cost: _Optional[float] = ...) -> None: ...

class RowsReply(_message.Message):
    __slots__ = ("sums",)
    SUMS_FIELD_NUMBER: _ClassVar[int]
    sums: _containers.RepeatedCompositeFieldContainer[Summed]
    def __init__(self, sums: _Optional[_Iterable[_Union[Summed, _Mapping]]] = ...) -> None: ...

class Design(_message.Message):
    __slots__ = ("classes", "start", "founders", "objects", "tie", "shrinkage", "anchor", "width", "metric", "class_shares")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FOUNDERS_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    TIE_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    CLASS_SHARES_FIELD_NUMBER: _ClassVar[int]
    classes: Array
    start: Array
    founders: Array
    objects: int
    tie: float
    shrinkage: float
    anchor: float
    width: float
    metric: str
    class_shares: Array
    def __init__(self, classes: _Optional[_Union[Array, _Mapping]] = ..., start: _Optional[_Union[Array, _Mapping]] = ..., founders: _Optional[_Union[Array, _Mapping]] = ..., objects: _Optional[int] = ..., tie: _Optional[float] = ..., shrinkage: _Optional[float] = ..., anchor: _Optional[float] = ..., width: _Optional[float] = ..., metric: _Optional[str] = ..., class_shares: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Trial(_message.Message):
    __slots__ = ("design", "scoring", "mass", "first", "second", "own_mass", "part", "founded")
    DESIGN_FIELD_NUMBER: _ClassVar[int]
    SCORING_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    OWN_MASS_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    FOUNDED_FIELD_NUMBER: _ClassVar[int]
    design: Design
    scoring: Scoring
    mass: Array
    first: Array
    second: Array
    own_mass: Array
    part: float
    founded: Array
    def __init__(self, design: _Optional[_Union[Design, _Mapping]] = ..., scoring: _Optional[_Union[Scoring, _Mapping]] = ..., mass: _Optional[_Union[Array, _Mapping]] = ..., first: _Optional[_Union[Array, _Mapping]] = ..., second: _Optional[_Union[Array, _Mapping]] = ..., own_mass: _Optional[_Union[Array, _Mapping]] = ..., part: _Optional[float] = ..., founded: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Validate(_message.Message):
    __slots__ = ("trials",)
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    trials: _containers.RepeatedCompositeFieldContainer[Trial]
    def __init__(self, trials: _Optional[_Iterable[_Union[Trial, _Mapping]]] = ...) -> None: ...

class Validation(_message.Message):
    __slots__ = ("tested", "gaps", "squares")
    TESTED_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    SQUARES_FIELD_NUMBER: _ClassVar[int]
    tested: int
    gaps: Array
    squares: Array
    def __init__(self, tested: _Optional[int] = ..., gaps: _Optional[_Union[Array, _Mapping]] = ..., squares: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class RowsFinish(_message.Message):
    __slots__ = ("clusters", "centres", "coefficients", "bias", "precision", "trial", "suspect")
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_FIELD_NUMBER: _ClassVar[int]
    clusters: Clusters
    centres: Array
    coefficients: Array
    bias: Array
    precision: Array
    trial: _containers.RepeatedCompositeFieldContainer[Trial]
    suspect: bool
    def __init__(self, clusters: _Optional[_Union[Clusters, _Mapping]] = ..., centres: _Optional[_Union[Array, _Mapping]] = ..., coefficients: _Optional[_Union[Array, _Mapping]] = ..., bias: _Optional[_Union[Array, _Mapping]] = ..., precision: _Optional[_Union[Array, _Mapping]] = ..., trial: _Optional[_Iterable[_Union[Trial, _Mapping]]] = ..., suspect: bool = ...) -> None: ...

class InducedRound(_message.Message):
    __slots__ = ("clusters", "centres", "peers", "beta", "supervision", "label_noise", "fuzziness")
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    SUPERVISION_FIELD_NUMBER: _ClassVar[int]
    LABEL_NOISE_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    clusters: Clusters
    centres: Array
    peers: Array
    beta: Array
    supervision: float
    label_noise: float
    fuzziness: float
    def __init__(self, clusters: _Optional[_Union[Clusters, _Mapping]] = ..., centres: _Optional[_Union[Array, _Mapping]] = ..., peers: _Optional[_Union[Array, _Mapping]] = ..., beta: _Optional[_Union[Array, _Mapping]] = ..., supervision: _Optional[float] = ..., label_noise: _Optional[float] = ..., fuzziness: _Optional[float] = ...) -> None: ...

class InducedReply(_message.Message):
    __slots__ = ("prototypes", "disagreement", "unsupervised", "label_cost")
    PROTOTYPES_FIELD_NUMBER: _ClassVar[int]
    DISAGREEMENT_FIELD_NUMBER: _ClassVar[int]
    UNSUPERVISED_FIELD_NUMBER: _ClassVar[int]
    LABEL_COST_FIELD_NUMBER: _ClassVar[int]
    prototypes: Prototypes
    disagreement: Array
    unsupervised: float
    label_cost: float
    def __init__(self, prototypes: _Optional[_Union[Prototypes, _Mapping]] = ..., disagreement: _Optional[_Union[Array, _Mapping]] = ..., unsupervised: _Optional[float] = ..., label_cost: _Optional[float] = ...) -> None: ...

class InducedFinish(_message.Message):
    __slots__ = ("last",)
    LAST_FIELD_NUMBER: _ClassVar[int]
    last: InducedRound
    def __init__(self, last: _Optional[_Union[InducedRound, _Mapping]] = ...) -> None: ...

class Enlist(_message.Message):
    __slots__ = ("classes",)
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, classes: _Optional[_Iterable[str]] = ...) -> None: ...

class Roster(_message.Message):
    __slots__ = ("ids", "labels", "notes")
    IDS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ids: Array
    labels: Array
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Union[Array, _Mapping]] = ..., labels: _Optional[_Union[Array, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("groups", "init", "seed")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    INIT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    groups: int
    init: str
    seed: int
    def __init__(self, groups: _Optional[int] = ..., init: _Optional[str] = ..., seed: _Optional[int] = ...) -> None: ...

class ColumnsRound(_message.Message):
    __slots__ = ("targets", "weights", "heard", "anchor", "shrinkage", "metric", "parts")
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    HEARD_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    targets: Array
    weights: Array
    heard: float
    anchor: float
    shrinkage: float
    metric: str
    parts: int
    def __init__(self, targets: _Optional[_Union[Array, _Mapping]] = ..., weights: _Optional[_Union[Array, _Mapping]] = ..., heard: _Optional[float] = ..., anchor: _Optional[float] = ..., shrinkage: _Optional[float] = ..., metric: _Optional[str] = ..., parts: _Optional[int] = ...) -> None: ...

class Memberships(_message.Message):
    __slots__ = ("codes", "step", "coarse", "nearest_cost", "shrinkage_cost", "anchor")
    CODES_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    COARSE_FIELD_NUMBER: _ClassVar[int]
    NEAREST_COST_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_COST_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    codes: Array
    step: float
    coarse: bool
    nearest_cost: float
    shrinkage_cost: float
    anchor: float
    def __init__(self, codes: _Optional[_Union[Array, _Mapping]] = ..., step: _Optional[float] = ..., coarse: bool = ..., nearest_cost: _Optional[float] = ..., shrinkage_cost: _Optional[float] = ..., anchor: _Optional[float] = ...) -> None: ...

class ColumnsFinish(_message.Message):
    __slots__ = ("clusters", "result", "shares")
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    clusters: Clusters
    result: ColumnsRound
    shares: Array
    def __init__(self, clusters: _Optional[_Union[Clusters, _Mapping]] = ..., result: _Optional[_Union[ColumnsRound, _Mapping]] = ..., shares: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...
