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
    __slots__ = ("exchange", "chunk", "hello", "description", "roster", "part", "sampled", "costs", "hits", "receipt", "refusal", "farewell", "answer")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FAREWELL_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    exchange: int
    chunk: bytes
    hello: Hello
    description: Description
    roster: Roster
    part: Part
    sampled: Sampled
    costs: Costs
    hits: Hits
    receipt: Receipt
    refusal: Refusal
    farewell: Farewell
    answer: Answer
    def __init__(self, exchange: _Optional[int] = ..., chunk: _Optional[bytes] = ..., hello: _Optional[_Union[Hello, _Mapping]] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., roster: _Optional[_Union[Roster, _Mapping]] = ..., part: _Optional[_Union[Part, _Mapping]] = ..., sampled: _Optional[_Union[Sampled, _Mapping]] = ..., costs: _Optional[_Union[Costs, _Mapping]] = ..., hits: _Optional[_Union[Hits, _Mapping]] = ..., receipt: _Optional[_Union[Receipt, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., farewell: _Optional[_Union[Farewell, _Mapping]] = ..., answer: _Optional[_Union[Answer, _Mapping]] = ...) -> None: ...

class Downlink(_message.Message):
    __slots__ = ("exchange", "chunk", "describe", "enlist", "align", "sample", "prepare", "embed", "group", "maximise", "expect", "regress", "calibrate", "score", "columns_finish", "conclude", "ask")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    ENLIST_FIELD_NUMBER: _ClassVar[int]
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
    enlist: Enlist
    align: Align
    sample: Sample
    prepare: Prepare
    embed: Embed
    group: Group
    maximise: Maximise
    expect: Expect
    regress: Regress
    calibrate: Calibrate
    score: Score
    columns_finish: ColumnsFinish
    conclude: Conclude
    ask: Ask
    def __init__(self, exchange: _Optional[int] = ..., chunk: _Optional[bytes] = ..., describe: _Optional[_Union[Describe, _Mapping]] = ..., enlist: _Optional[_Union[Enlist, _Mapping]] = ..., align: _Optional[_Union[Align, _Mapping]] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., prepare: _Optional[_Union[Prepare, _Mapping]] = ..., embed: _Optional[_Union[Embed, _Mapping]] = ..., group: _Optional[_Union[Group, _Mapping]] = ..., maximise: _Optional[_Union[Maximise, _Mapping]] = ..., expect: _Optional[_Union[Expect, _Mapping]] = ..., regress: _Optional[_Union[Regress, _Mapping]] = ..., calibrate: _Optional[_Union[Calibrate, _Mapping]] = ..., score: _Optional[_Union[Score, _Mapping]] = ..., columns_finish: _Optional[_Union[ColumnsFinish, _Mapping]] = ..., conclude: _Optional[_Union[Conclude, _Mapping]] = ..., ask: _Optional[_Union[Ask, _Mapping]] = ...) -> None: ...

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
    __slots__ = ("run", "layout", "precision", "min_support", "noise", "epsilon", "delta")
    RUN_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    run: str
    layout: str
    precision: str
    min_support: float
    noise: float
    epsilon: float
    delta: float
    def __init__(self, run: _Optional[str] = ..., layout: _Optional[str] = ..., precision: _Optional[str] = ..., min_support: _Optional[float] = ..., noise: _Optional[float] = ..., epsilon: _Optional[float] = ..., delta: _Optional[float] = ...) -> None: ...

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

class Description(_message.Message):
    __slots__ = ("objects", "labelled", "features", "shapes", "classes", "notes", "fingerprint", "version", "member", "noise", "budget", "whole_noise", "min_support", "total_weight")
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
    objects: int
    labelled: int
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    shapes: _containers.RepeatedCompositeFieldContainer[Shape]
    classes: _containers.RepeatedScalarFieldContainer[str]
    notes: _containers.RepeatedScalarFieldContainer[str]
    fingerprint: str
    version: bytes
    member: Member
    noise: float
    budget: float
    whole_noise: bool
    min_support: float
    total_weight: float
    def __init__(self, objects: _Optional[int] = ..., labelled: _Optional[int] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., shapes: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ..., classes: _Optional[_Iterable[str]] = ..., notes: _Optional[_Iterable[str]] = ..., fingerprint: _Optional[str] = ..., version: _Optional[bytes] = ..., member: _Optional[_Union[Member, _Mapping]] = ..., noise: _Optional[float] = ..., budget: _Optional[float] = ..., whole_noise: bool = ..., min_support: _Optional[float] = ..., total_weight: _Optional[float] = ...) -> None: ...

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

class Question(_message.Message):
    __slots__ = ("query", "noise", "classes", "included")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    INCLUDED_FIELD_NUMBER: _ClassVar[int]
    query: Query
    noise: float
    classes: _containers.RepeatedScalarFieldContainer[str]
    included: bool
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ..., noise: _Optional[float] = ..., classes: _Optional[_Iterable[str]] = ..., included: bool = ...) -> None: ...

class Ask(_message.Message):
    __slots__ = ("questions", "rings", "digests")
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    RINGS_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    rings: _containers.RepeatedCompositeFieldContainer[Ring]
    digests: bytes
    def __init__(self, questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ..., rings: _Optional[_Iterable[_Union[Ring, _Mapping]]] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("masked", "own", "notes")
    MASKED_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    masked: Array
    own: Array
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, masked: _Optional[_Union[Array, _Mapping]] = ..., own: _Optional[_Union[Array, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Query(_message.Message):
    __slots__ = ("magnitudes", "marginals", "encode", "class_counts", "class_names", "e_step", "basis_moments", "residuals", "validate", "finish", "induced_step", "induced_finish", "tool_groups", "held_out_counts")
    MAGNITUDES_FIELD_NUMBER: _ClassVar[int]
    MARGINALS_FIELD_NUMBER: _ClassVar[int]
    ENCODE_FIELD_NUMBER: _ClassVar[int]
    CLASS_COUNTS_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAMES_FIELD_NUMBER: _ClassVar[int]
    E_STEP_FIELD_NUMBER: _ClassVar[int]
    BASIS_MOMENTS_FIELD_NUMBER: _ClassVar[int]
    RESIDUALS_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    INDUCED_STEP_FIELD_NUMBER: _ClassVar[int]
    INDUCED_FINISH_FIELD_NUMBER: _ClassVar[int]
    TOOL_GROUPS_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_COUNTS_FIELD_NUMBER: _ClassVar[int]
    magnitudes: Magnitudes
    marginals: Marginals
    encode: Encode
    class_counts: ClassCounts
    class_names: ClassNames
    e_step: EStep
    basis_moments: BasisMoments
    residuals: Residuals
    validate: Validate
    finish: Finish
    induced_step: InducedStep
    induced_finish: InducedFinish
    tool_groups: ToolGroups
    held_out_counts: HeldOutCounts
    def __init__(self, magnitudes: _Optional[_Union[Magnitudes, _Mapping]] = ..., marginals: _Optional[_Union[Marginals, _Mapping]] = ..., encode: _Optional[_Union[Encode, _Mapping]] = ..., class_counts: _Optional[_Union[ClassCounts, _Mapping]] = ..., class_names: _Optional[_Union[ClassNames, _Mapping]] = ..., e_step: _Optional[_Union[EStep, _Mapping]] = ..., basis_moments: _Optional[_Union[BasisMoments, _Mapping]] = ..., residuals: _Optional[_Union[Residuals, _Mapping]] = ..., validate: _Optional[_Union[Validate, _Mapping]] = ..., finish: _Optional[_Union[Finish, _Mapping]] = ..., induced_step: _Optional[_Union[InducedStep, _Mapping]] = ..., induced_finish: _Optional[_Union[InducedFinish, _Mapping]] = ..., tool_groups: _Optional[_Union[ToolGroups, _Mapping]] = ..., held_out_counts: _Optional[_Union[HeldOutCounts, _Mapping]] = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ("name", "categorical", "categories", "support", "mean", "variance", "binary", "logarithmic", "shift", "floor", "ordinal", "special", "weight", "by_row")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CATEGORICAL_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    BINARY_FIELD_NUMBER: _ClassVar[int]
    LOGARITHMIC_FIELD_NUMBER: _ClassVar[int]
    SHIFT_FIELD_NUMBER: _ClassVar[int]
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    ORDINAL_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    BY_ROW_FIELD_NUMBER: _ClassVar[int]
    name: str
    categorical: bool
    categories: _containers.RepeatedScalarFieldContainer[str]
    support: int
    mean: float
    variance: float
    binary: bool
    logarithmic: bool
    shift: float
    floor: float
    ordinal: bool
    special: _containers.RepeatedScalarFieldContainer[float]
    weight: float
    by_row: bool
    def __init__(self, name: _Optional[str] = ..., categorical: bool = ..., categories: _Optional[_Iterable[str]] = ..., support: _Optional[int] = ..., mean: _Optional[float] = ..., variance: _Optional[float] = ..., binary: bool = ..., logarithmic: bool = ..., shift: _Optional[float] = ..., floor: _Optional[float] = ..., ordinal: bool = ..., special: _Optional[_Iterable[float]] = ..., weight: _Optional[float] = ..., by_row: bool = ...) -> None: ...

class Magnitudes(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class Marginals(_message.Message):
    __slots__ = ("variables", "clip", "detailed")
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    CLIP_FIELD_NUMBER: _ClassVar[int]
    DETAILED_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    clip: float
    detailed: bool
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., clip: _Optional[float] = ..., detailed: bool = ...) -> None: ...

class Encode(_message.Message):
    __slots__ = ("variables", "features", "sample")
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    sample: float
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., sample: _Optional[float] = ...) -> None: ...

class ClassCounts(_message.Message):
    __slots__ = ("named",)
    NAMED_FIELD_NUMBER: _ClassVar[int]
    named: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, named: _Optional[_Iterable[str]] = ...) -> None: ...

class ClassNames(_message.Message):
    __slots__ = ("named", "full")
    NAMED_FIELD_NUMBER: _ClassVar[int]
    FULL_FIELD_NUMBER: _ClassVar[int]
    named: _containers.RepeatedScalarFieldContainer[str]
    full: Array
    def __init__(self, named: _Optional[_Iterable[str]] = ..., full: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Mixture(_message.Message):
    __slots__ = ("log_weights", "centres", "whitening", "floor", "log_rates", "fuzziness")
    LOG_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    WHITENING_FIELD_NUMBER: _ClassVar[int]
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    LOG_RATES_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    log_weights: Array
    centres: Array
    whitening: Array
    floor: Array
    log_rates: Array
    fuzziness: float
    def __init__(self, log_weights: _Optional[_Union[Array, _Mapping]] = ..., centres: _Optional[_Union[Array, _Mapping]] = ..., whitening: _Optional[_Union[Array, _Mapping]] = ..., floor: _Optional[_Union[Array, _Mapping]] = ..., log_rates: _Optional[_Union[Array, _Mapping]] = ..., fuzziness: _Optional[float] = ...) -> None: ...

class EStep(_message.Message):
    __slots__ = ("mixture", "objects", "wanted", "categorical", "pull", "typical_cost", "cost_bound", "extra_noise", "sparing", "displacement")
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    CATEGORICAL_FIELD_NUMBER: _ClassVar[int]
    PULL_FIELD_NUMBER: _ClassVar[int]
    TYPICAL_COST_FIELD_NUMBER: _ClassVar[int]
    COST_BOUND_FIELD_NUMBER: _ClassVar[int]
    EXTRA_NOISE_FIELD_NUMBER: _ClassVar[int]
    SPARING_FIELD_NUMBER: _ClassVar[int]
    DISPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    mixture: Mixture
    objects: str
    wanted: _containers.RepeatedScalarFieldContainer[str]
    categorical: int
    pull: float
    typical_cost: float
    cost_bound: float
    extra_noise: float
    sparing: bool
    displacement: float
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., objects: _Optional[str] = ..., wanted: _Optional[_Iterable[str]] = ..., categorical: _Optional[int] = ..., pull: _Optional[float] = ..., typical_cost: _Optional[float] = ..., cost_bound: _Optional[float] = ..., extra_noise: _Optional[float] = ..., sparing: bool = ..., displacement: _Optional[float] = ...) -> None: ...

class Basis(_message.Message):
    __slots__ = ("offsets", "scales", "landmarks", "origins", "gains")
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    LANDMARKS_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    GAINS_FIELD_NUMBER: _ClassVar[int]
    offsets: Array
    scales: Array
    landmarks: Array
    origins: Array
    gains: Array
    def __init__(self, offsets: _Optional[_Union[Array, _Mapping]] = ..., scales: _Optional[_Union[Array, _Mapping]] = ..., landmarks: _Optional[_Union[Array, _Mapping]] = ..., origins: _Optional[_Union[Array, _Mapping]] = ..., gains: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Discriminant(_message.Message):
    __slots__ = ("basis", "coefficients")
    BASIS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    basis: Basis
    coefficients: Array
    def __init__(self, basis: _Optional[_Union[Basis, _Mapping]] = ..., coefficients: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Blend(_message.Message):
    __slots__ = ("discriminant", "gain", "bias", "weight")
    DISCRIMINANT_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    discriminant: Discriminant
    gain: float
    bias: Array
    weight: float
    def __init__(self, discriminant: _Optional[_Union[Discriminant, _Mapping]] = ..., gain: _Optional[float] = ..., bias: _Optional[_Union[Array, _Mapping]] = ..., weight: _Optional[float] = ...) -> None: ...

class Predictor(_message.Message):
    __slots__ = ("mixture", "blends")
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    BLENDS_FIELD_NUMBER: _ClassVar[int]
    mixture: Mixture
    blends: _containers.RepeatedCompositeFieldContainer[Blend]
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., blends: _Optional[_Iterable[_Union[Blend, _Mapping]]] = ...) -> None: ...

class BasisMoments(_message.Message):
    __slots__ = ("basis",)
    BASIS_FIELD_NUMBER: _ClassVar[int]
    basis: Basis
    def __init__(self, basis: _Optional[_Union[Basis, _Mapping]] = ...) -> None: ...

class Residuals(_message.Message):
    __slots__ = ("discriminant", "whitening")
    DISCRIMINANT_FIELD_NUMBER: _ClassVar[int]
    WHITENING_FIELD_NUMBER: _ClassVar[int]
    discriminant: Discriminant
    whitening: Array
    def __init__(self, discriminant: _Optional[_Union[Discriminant, _Mapping]] = ..., whitening: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class HoldOut(_message.Message):
    __slots__ = ("leverages", "inverse_root")
    LEVERAGES_FIELD_NUMBER: _ClassVar[int]
    INVERSE_ROOT_FIELD_NUMBER: _ClassVar[int]
    leverages: Array
    inverse_root: Array
    def __init__(self, leverages: _Optional[_Union[Array, _Mapping]] = ..., inverse_root: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Validate(_message.Message):
    __slots__ = ("mixture", "blends", "hold_out", "sharpnesses", "gains", "weights")
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    BLENDS_FIELD_NUMBER: _ClassVar[int]
    HOLD_OUT_FIELD_NUMBER: _ClassVar[int]
    SHARPNESSES_FIELD_NUMBER: _ClassVar[int]
    GAINS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    mixture: Mixture
    blends: _containers.RepeatedCompositeFieldContainer[Blend]
    hold_out: HoldOut
    sharpnesses: Array
    gains: Array
    weights: Array
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., blends: _Optional[_Iterable[_Union[Blend, _Mapping]]] = ..., hold_out: _Optional[_Union[HoldOut, _Mapping]] = ..., sharpnesses: _Optional[_Union[Array, _Mapping]] = ..., gains: _Optional[_Union[Array, _Mapping]] = ..., weights: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Finish(_message.Message):
    __slots__ = ("predictor", "pull", "hold_outs", "suspect", "detailed")
    PREDICTOR_FIELD_NUMBER: _ClassVar[int]
    PULL_FIELD_NUMBER: _ClassVar[int]
    HOLD_OUTS_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_FIELD_NUMBER: _ClassVar[int]
    DETAILED_FIELD_NUMBER: _ClassVar[int]
    predictor: Predictor
    pull: float
    hold_outs: _containers.RepeatedCompositeFieldContainer[HoldOut]
    suspect: bool
    detailed: bool
    def __init__(self, predictor: _Optional[_Union[Predictor, _Mapping]] = ..., pull: _Optional[float] = ..., hold_outs: _Optional[_Iterable[_Union[HoldOut, _Mapping]]] = ..., suspect: bool = ..., detailed: bool = ...) -> None: ...

class HeldOutCounts(_message.Message):
    __slots__ = ("predictor", "hold_out", "cuts", "classes")
    PREDICTOR_FIELD_NUMBER: _ClassVar[int]
    HOLD_OUT_FIELD_NUMBER: _ClassVar[int]
    CUTS_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    predictor: Predictor
    hold_out: HoldOut
    cuts: Array
    classes: int
    def __init__(self, predictor: _Optional[_Union[Predictor, _Mapping]] = ..., hold_out: _Optional[_Union[HoldOut, _Mapping]] = ..., cuts: _Optional[_Union[Array, _Mapping]] = ..., classes: _Optional[int] = ...) -> None: ...

class InducedStep(_message.Message):
    __slots__ = ("centres", "peers", "beta", "supervision", "label_noise", "fuzziness")
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    SUPERVISION_FIELD_NUMBER: _ClassVar[int]
    LABEL_NOISE_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    centres: Array
    peers: Array
    beta: Array
    supervision: float
    label_noise: float
    fuzziness: float
    def __init__(self, centres: _Optional[_Union[Array, _Mapping]] = ..., peers: _Optional[_Union[Array, _Mapping]] = ..., beta: _Optional[_Union[Array, _Mapping]] = ..., supervision: _Optional[float] = ..., label_noise: _Optional[float] = ..., fuzziness: _Optional[float] = ...) -> None: ...

class InducedFinish(_message.Message):
    __slots__ = ("last", "detailed")
    LAST_FIELD_NUMBER: _ClassVar[int]
    DETAILED_FIELD_NUMBER: _ClassVar[int]
    last: InducedStep
    detailed: bool
    def __init__(self, last: _Optional[_Union[InducedStep, _Mapping]] = ..., detailed: bool = ...) -> None: ...

class ToolGroups(_message.Message):
    __slots__ = ("init", "features", "groups", "seed")
    INIT_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    init: str
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    groups: int
    seed: int
    def __init__(self, init: _Optional[str] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., groups: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class Enlist(_message.Message):
    __slots__ = ("classes", "model")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    model: str
    def __init__(self, classes: _Optional[_Iterable[str]] = ..., model: _Optional[str] = ...) -> None: ...

class Roster(_message.Message):
    __slots__ = ("ids", "notes")
    IDS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ids: Array
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Union[Array, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ("count", "places")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    count: int
    places: Array
    def __init__(self, count: _Optional[int] = ..., places: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Total(_message.Message):
    __slots__ = ("words", "block", "contexts")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    CONTEXTS_FIELD_NUMBER: _ClassVar[int]
    words: Array
    block: int
    contexts: bytes
    def __init__(self, words: _Optional[_Union[Array, _Mapping]] = ..., block: _Optional[int] = ..., contexts: _Optional[bytes] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("masked", "bic")
    MASKED_FIELD_NUMBER: _ClassVar[int]
    BIC_FIELD_NUMBER: _ClassVar[int]
    masked: Array
    bic: Array
    def __init__(self, masked: _Optional[_Union[Array, _Mapping]] = ..., bic: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Align(_message.Message):
    __slots__ = ("ring", "rows", "holders", "counted", "voters", "digests")
    RING_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    VOTERS_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    ring: Ring
    rows: Rows
    holders: Array
    counted: Array
    voters: int
    digests: bytes
    def __init__(self, ring: _Optional[_Union[Ring, _Mapping]] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., holders: _Optional[_Union[Array, _Mapping]] = ..., counted: _Optional[_Union[Array, _Mapping]] = ..., voters: _Optional[int] = ..., digests: _Optional[bytes] = ...) -> None: ...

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
    __slots__ = ("chosen", "labelled", "labelled_chosen", "disputed")
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    LABELLED_FIELD_NUMBER: _ClassVar[int]
    LABELLED_CHOSEN_FIELD_NUMBER: _ClassVar[int]
    DISPUTED_FIELD_NUMBER: _ClassVar[int]
    chosen: Array
    labelled: int
    labelled_chosen: int
    disputed: int
    def __init__(self, chosen: _Optional[_Union[Array, _Mapping]] = ..., labelled: _Optional[int] = ..., labelled_chosen: _Optional[int] = ..., disputed: _Optional[int] = ...) -> None: ...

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
    __slots__ = ("groups", "clusters", "heard", "gain", "digests")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    HEARD_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    groups: Total
    clusters: int
    heard: float
    gain: float
    digests: bytes
    def __init__(self, groups: _Optional[_Union[Total, _Mapping]] = ..., clusters: _Optional[int] = ..., heard: _Optional[float] = ..., gain: _Optional[float] = ..., digests: _Optional[bytes] = ...) -> None: ...

class Expect(_message.Message):
    __slots__ = ("evidence", "shares")
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    evidence: Total
    shares: Array
    def __init__(self, evidence: _Optional[_Union[Total, _Mapping]] = ..., shares: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Costs(_message.Message):
    __slots__ = ("fit", "baseline", "shrinkage", "entropy", "agreement", "mass")
    FIT_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    SHRINKAGE_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    MASS_FIELD_NUMBER: _ClassVar[int]
    fit: float
    baseline: float
    shrinkage: float
    entropy: float
    agreement: float
    mass: Array
    def __init__(self, fit: _Optional[float] = ..., baseline: _Optional[float] = ..., shrinkage: _Optional[float] = ..., entropy: _Optional[float] = ..., agreement: _Optional[float] = ..., mass: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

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
    __slots__ = ("tested", "commonest", "alone", "together", "added")
    TESTED_FIELD_NUMBER: _ClassVar[int]
    COMMONEST_FIELD_NUMBER: _ClassVar[int]
    ALONE_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    tested: int
    commonest: int
    alone: int
    together: int
    added: int
    def __init__(self, tested: _Optional[int] = ..., commonest: _Optional[int] = ..., alone: _Optional[int] = ..., together: _Optional[int] = ..., added: _Optional[int] = ...) -> None: ...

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
    __slots__ = ("total",)
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    total: Total
    def __init__(self, total: _Optional[_Union[Total, _Mapping]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("sizes", "counted", "entropy", "squares")
    SIZES_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    SQUARES_FIELD_NUMBER: _ClassVar[int]
    sizes: Array
    counted: Array
    entropy: float
    squares: Array
    def __init__(self, sizes: _Optional[_Union[Array, _Mapping]] = ..., counted: _Optional[_Union[Array, _Mapping]] = ..., entropy: _Optional[float] = ..., squares: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...
