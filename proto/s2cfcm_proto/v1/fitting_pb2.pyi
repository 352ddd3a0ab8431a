from s2cfcm_proto.v1 import basics_pb2 as _basics_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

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
    features: _containers.RepeatedCompositeFieldContainer[_basics_pb2.Feature]
    sample: float
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., features: _Optional[_Iterable[_Union[_basics_pb2.Feature, _Mapping]]] = ..., sample: _Optional[float] = ...) -> None: ...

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
    full: _basics_pb2.Array
    def __init__(self, named: _Optional[_Iterable[str]] = ..., full: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Mixture(_message.Message):
    __slots__ = ("log_weights", "centres", "whitening", "floor", "log_rates", "fuzziness")
    LOG_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    WHITENING_FIELD_NUMBER: _ClassVar[int]
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    LOG_RATES_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    log_weights: _basics_pb2.Array
    centres: _basics_pb2.Array
    whitening: _basics_pb2.Array
    floor: _basics_pb2.Array
    log_rates: _basics_pb2.Array
    fuzziness: float
    def __init__(self, log_weights: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., centres: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., whitening: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., floor: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., log_rates: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., fuzziness: _Optional[float] = ...) -> None: ...

class EStep(_message.Message):
    __slots__ = ("mixture", "objects", "wanted", "categorical", "pull", "typical_cost", "cost_bound", "extra_noise", "sparing", "displacement", "products")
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
    PRODUCTS_FIELD_NUMBER: _ClassVar[int]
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
    products: bool
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., objects: _Optional[str] = ..., wanted: _Optional[_Iterable[str]] = ..., categorical: _Optional[int] = ..., pull: _Optional[float] = ..., typical_cost: _Optional[float] = ..., cost_bound: _Optional[float] = ..., extra_noise: _Optional[float] = ..., sparing: bool = ..., displacement: _Optional[float] = ..., products: bool = ...) -> None: ...

class Basis(_message.Message):
    __slots__ = ("offsets", "scales", "landmarks", "origins", "gains")
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    LANDMARKS_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    GAINS_FIELD_NUMBER: _ClassVar[int]
    offsets: _basics_pb2.Array
    scales: _basics_pb2.Array
    landmarks: _basics_pb2.Array
    origins: _basics_pb2.Array
    gains: _basics_pb2.Array
    def __init__(self, offsets: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., scales: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., landmarks: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., origins: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., gains: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class RidgeDiscriminant(_message.Message):
    __slots__ = ("basis", "coefficients")
    BASIS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    basis: Basis
    coefficients: _basics_pb2.Array
    def __init__(self, basis: _Optional[_Union[Basis, _Mapping]] = ..., coefficients: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Blend(_message.Message):
    __slots__ = ("discriminant", "gain", "bias", "weight")
    DISCRIMINANT_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    discriminant: RidgeDiscriminant
    gain: float
    bias: _basics_pb2.Array
    weight: float
    def __init__(self, discriminant: _Optional[_Union[RidgeDiscriminant, _Mapping]] = ..., gain: _Optional[float] = ..., bias: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., weight: _Optional[float] = ...) -> None: ...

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
    discriminant: RidgeDiscriminant
    whitening: _basics_pb2.Array
    def __init__(self, discriminant: _Optional[_Union[RidgeDiscriminant, _Mapping]] = ..., whitening: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Margins(_message.Message):
    __slots__ = ("mixture", "cuts")
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    CUTS_FIELD_NUMBER: _ClassVar[int]
    mixture: Mixture
    cuts: _basics_pb2.Array
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., cuts: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class Strata(_message.Message):
    __slots__ = ("margins", "weights")
    MARGINS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    margins: Margins
    weights: _basics_pb2.Array
    def __init__(self, margins: _Optional[_Union[Margins, _Mapping]] = ..., weights: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

class HoldOut(_message.Message):
    __slots__ = ("leverages", "inverse_root", "strata")
    LEVERAGES_FIELD_NUMBER: _ClassVar[int]
    INVERSE_ROOT_FIELD_NUMBER: _ClassVar[int]
    STRATA_FIELD_NUMBER: _ClassVar[int]
    leverages: _basics_pb2.Array
    inverse_root: _basics_pb2.Array
    strata: _containers.RepeatedCompositeFieldContainer[Strata]
    def __init__(self, leverages: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., inverse_root: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., strata: _Optional[_Iterable[_Union[Strata, _Mapping]]] = ...) -> None: ...

class SiteHits(_message.Message):
    __slots__ = ("mixture", "untested", "label_counts")
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    UNTESTED_FIELD_NUMBER: _ClassVar[int]
    LABEL_COUNTS_FIELD_NUMBER: _ClassVar[int]
    mixture: Mixture
    untested: _containers.RepeatedScalarFieldContainer[str]
    label_counts: _basics_pb2.Array
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., untested: _Optional[_Iterable[str]] = ..., label_counts: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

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
    sharpnesses: _basics_pb2.Array
    gains: _basics_pb2.Array
    weights: _basics_pb2.Array
    def __init__(self, mixture: _Optional[_Union[Mixture, _Mapping]] = ..., blends: _Optional[_Iterable[_Union[Blend, _Mapping]]] = ..., hold_out: _Optional[_Union[HoldOut, _Mapping]] = ..., sharpnesses: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., gains: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., weights: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ...) -> None: ...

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
    cuts: _basics_pb2.Array
    classes: int
    def __init__(self, predictor: _Optional[_Union[Predictor, _Mapping]] = ..., hold_out: _Optional[_Union[HoldOut, _Mapping]] = ..., cuts: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., classes: _Optional[int] = ...) -> None: ...

class InducedStep(_message.Message):
    __slots__ = ("centres", "peers", "beta", "supervision", "label_noise", "fuzziness")
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    SUPERVISION_FIELD_NUMBER: _ClassVar[int]
    LABEL_NOISE_FIELD_NUMBER: _ClassVar[int]
    FUZZINESS_FIELD_NUMBER: _ClassVar[int]
    centres: _basics_pb2.Array
    peers: _basics_pb2.Array
    beta: _basics_pb2.Array
    supervision: float
    label_noise: float
    fuzziness: float
    def __init__(self, centres: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., peers: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., beta: _Optional[_Union[_basics_pb2.Array, _Mapping]] = ..., supervision: _Optional[float] = ..., label_noise: _Optional[float] = ..., fuzziness: _Optional[float] = ...) -> None: ...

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
    features: _containers.RepeatedCompositeFieldContainer[_basics_pb2.Feature]
    groups: int
    seed: int
    def __init__(self, init: _Optional[str] = ..., features: _Optional[_Iterable[_Union[_basics_pb2.Feature, _Mapping]]] = ..., groups: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...
