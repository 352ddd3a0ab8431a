from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Update(_message.Message):
    __slots__ = ("done", "peaks", "clustering", "scales", "classifier", "notes")
    DONE_FIELD_NUMBER: _ClassVar[int]
    PEAKS_FIELD_NUMBER: _ClassVar[int]
    CLUSTERING_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    CLASSIFIER_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    done: float
    peaks: Peaks
    clustering: Clustering
    scales: ChosenScales
    classifier: Classifier
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, done: _Optional[float] = ..., peaks: _Optional[_Union[Peaks, _Mapping]] = ..., clustering: _Optional[_Union[Clustering, _Mapping]] = ..., scales: _Optional[_Union[ChosenScales, _Mapping]] = ..., classifier: _Optional[_Union[Classifier, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class MountainRequest(_message.Message):
    __slots__ = ("method", "clusters", "standardise", "seed", "low", "high", "radius", "squash", "accept", "reject", "exact_up_to", "resolution", "alpha", "beta", "squared", "epsilon")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    STANDARDISE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    SQUASH_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    REJECT_FIELD_NUMBER: _ClassVar[int]
    EXACT_UP_TO_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    SQUARED_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    method: str
    clusters: int
    standardise: bool
    seed: int
    low: _containers.RepeatedScalarFieldContainer[float]
    high: _containers.RepeatedScalarFieldContainer[float]
    radius: float
    squash: float
    accept: float
    reject: float
    exact_up_to: int
    resolution: _containers.RepeatedScalarFieldContainer[int]
    alpha: float
    beta: float
    squared: bool
    epsilon: float
    def __init__(self, method: _Optional[str] = ..., clusters: _Optional[int] = ..., standardise: bool = ..., seed: _Optional[int] = ..., low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ..., radius: _Optional[float] = ..., squash: _Optional[float] = ..., accept: _Optional[float] = ..., reject: _Optional[float] = ..., exact_up_to: _Optional[int] = ..., resolution: _Optional[_Iterable[int]] = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ..., squared: bool = ..., epsilon: _Optional[float] = ...) -> None: ...

class Peaks(_message.Message):
    __slots__ = ("coordinates", "peaks", "exact")
    class Peak(_message.Message):
        __slots__ = ("centre", "height", "id")
        CENTRE_FIELD_NUMBER: _ClassVar[int]
        HEIGHT_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        centre: _containers.RepeatedScalarFieldContainer[float]
        height: float
        id: str
        def __init__(self, centre: _Optional[_Iterable[float]] = ..., height: _Optional[float] = ..., id: _Optional[str] = ...) -> None: ...
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    PEAKS_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    coordinates: _containers.RepeatedScalarFieldContainer[str]
    peaks: _containers.RepeatedCompositeFieldContainer[Peaks.Peak]
    exact: bool
    def __init__(self, coordinates: _Optional[_Iterable[str]] = ..., peaks: _Optional[_Iterable[_Union[Peaks.Peak, _Mapping]]] = ..., exact: bool = ...) -> None: ...

class SearchRequest(_message.Message):
    __slots__ = ("clusters", "coding", "fitness", "m", "population", "generations", "patience", "crossover", "mutation", "polish", "standardise", "seed")
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    CODING_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    M_FIELD_NUMBER: _ClassVar[int]
    POPULATION_FIELD_NUMBER: _ClassVar[int]
    GENERATIONS_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_FIELD_NUMBER: _ClassVar[int]
    CROSSOVER_FIELD_NUMBER: _ClassVar[int]
    MUTATION_FIELD_NUMBER: _ClassVar[int]
    POLISH_FIELD_NUMBER: _ClassVar[int]
    STANDARDISE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    clusters: _containers.RepeatedScalarFieldContainer[int]
    coding: str
    fitness: str
    m: float
    population: int
    generations: int
    patience: int
    crossover: float
    mutation: float
    polish: bool
    standardise: bool
    seed: int
    def __init__(self, clusters: _Optional[_Iterable[int]] = ..., coding: _Optional[str] = ..., fitness: _Optional[str] = ..., m: _Optional[float] = ..., population: _Optional[int] = ..., generations: _Optional[int] = ..., patience: _Optional[int] = ..., crossover: _Optional[float] = ..., mutation: _Optional[float] = ..., polish: bool = ..., standardise: bool = ..., seed: _Optional[int] = ...) -> None: ...

class Clustering(_message.Message):
    __slots__ = ("coordinates", "clusters", "m", "fitness", "history")
    class Cluster(_message.Message):
        __slots__ = ("centre", "objects")
        CENTRE_FIELD_NUMBER: _ClassVar[int]
        OBJECTS_FIELD_NUMBER: _ClassVar[int]
        centre: _containers.RepeatedScalarFieldContainer[float]
        objects: int
        def __init__(self, centre: _Optional[_Iterable[float]] = ..., objects: _Optional[int] = ...) -> None: ...
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    M_FIELD_NUMBER: _ClassVar[int]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    coordinates: _containers.RepeatedScalarFieldContainer[str]
    clusters: _containers.RepeatedCompositeFieldContainer[Clustering.Cluster]
    m: float
    fitness: float
    history: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, coordinates: _Optional[_Iterable[str]] = ..., clusters: _Optional[_Iterable[_Union[Clustering.Cluster, _Mapping]]] = ..., m: _Optional[float] = ..., fitness: _Optional[float] = ..., history: _Optional[_Iterable[float]] = ...) -> None: ...

class ScalesRequest(_message.Message):
    __slots__ = ("name", "overwrite", "criterion", "share", "folds", "bins", "hierarchies", "search", "orders", "population", "first_generations", "generations", "crossover", "mutation", "raised_mutation", "bunching", "seed")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OVERWRITE_FIELD_NUMBER: _ClassVar[int]
    CRITERION_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    HIERARCHIES_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    POPULATION_FIELD_NUMBER: _ClassVar[int]
    FIRST_GENERATIONS_FIELD_NUMBER: _ClassVar[int]
    GENERATIONS_FIELD_NUMBER: _ClassVar[int]
    CROSSOVER_FIELD_NUMBER: _ClassVar[int]
    MUTATION_FIELD_NUMBER: _ClassVar[int]
    RAISED_MUTATION_FIELD_NUMBER: _ClassVar[int]
    BUNCHING_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    name: str
    overwrite: bool
    criterion: str
    share: float
    folds: int
    bins: int
    hierarchies: _struct_pb2.Struct
    search: str
    orders: int
    population: int
    first_generations: int
    generations: int
    crossover: float
    mutation: float
    raised_mutation: float
    bunching: float
    seed: int
    def __init__(self, name: _Optional[str] = ..., overwrite: bool = ..., criterion: _Optional[str] = ..., share: _Optional[float] = ..., folds: _Optional[int] = ..., bins: _Optional[int] = ..., hierarchies: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., search: _Optional[str] = ..., orders: _Optional[int] = ..., population: _Optional[int] = ..., first_generations: _Optional[int] = ..., generations: _Optional[int] = ..., crossover: _Optional[float] = ..., mutation: _Optional[float] = ..., raised_mutation: _Optional[float] = ..., bunching: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class ChosenScales(_message.Message):
    __slots__ = ("levels", "granularity", "score", "required", "file")
    class Level(_message.Message):
        __slots__ = ("feature", "level", "finest")
        FEATURE_FIELD_NUMBER: _ClassVar[int]
        LEVEL_FIELD_NUMBER: _ClassVar[int]
        FINEST_FIELD_NUMBER: _ClassVar[int]
        feature: str
        level: int
        finest: int
        def __init__(self, feature: _Optional[str] = ..., level: _Optional[int] = ..., finest: _Optional[int] = ...) -> None: ...
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    GRANULARITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    levels: _containers.RepeatedCompositeFieldContainer[ChosenScales.Level]
    granularity: float
    score: float
    required: float
    file: str
    def __init__(self, levels: _Optional[_Iterable[_Union[ChosenScales.Level, _Mapping]]] = ..., granularity: _Optional[float] = ..., score: _Optional[float] = ..., required: _Optional[float] = ..., file: _Optional[str] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ("name", "overwrite", "run", "scheme", "margin", "penalty", "parts", "seed")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OVERWRITE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    PENALTY_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    name: str
    overwrite: bool
    run: str
    scheme: str
    margin: float
    penalty: float
    parts: int
    seed: int
    def __init__(self, name: _Optional[str] = ..., overwrite: bool = ..., run: _Optional[str] = ..., scheme: _Optional[str] = ..., margin: _Optional[float] = ..., penalty: _Optional[float] = ..., parts: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class ModelName(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class Classifier(_message.Message):
    __slots__ = ("name", "scheme", "classes", "features", "margin", "separable", "file", "training")
    class Input(_message.Message):
        __slots__ = ("name", "categorical")
        NAME_FIELD_NUMBER: _ClassVar[int]
        CATEGORICAL_FIELD_NUMBER: _ClassVar[int]
        name: str
        categorical: bool
        def __init__(self, name: _Optional[str] = ..., categorical: bool = ...) -> None: ...
    class Training(_message.Message):
        __slots__ = ("objects", "right", "undecided")
        OBJECTS_FIELD_NUMBER: _ClassVar[int]
        RIGHT_FIELD_NUMBER: _ClassVar[int]
        UNDECIDED_FIELD_NUMBER: _ClassVar[int]
        objects: int
        right: int
        undecided: int
        def __init__(self, objects: _Optional[int] = ..., right: _Optional[int] = ..., undecided: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    SEPARABLE_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    TRAINING_FIELD_NUMBER: _ClassVar[int]
    name: str
    scheme: str
    classes: _containers.RepeatedScalarFieldContainer[str]
    features: _containers.RepeatedCompositeFieldContainer[Classifier.Input]
    margin: float
    separable: bool
    file: str
    training: Classifier.Training
    def __init__(self, name: _Optional[str] = ..., scheme: _Optional[str] = ..., classes: _Optional[_Iterable[str]] = ..., features: _Optional[_Iterable[_Union[Classifier.Input, _Mapping]]] = ..., margin: _Optional[float] = ..., separable: bool = ..., file: _Optional[str] = ..., training: _Optional[_Union[Classifier.Training, _Mapping]] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "numbers", "texts", "packed_numbers", "packed_codes", "levels")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    PACKED_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    PACKED_CODES_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    name: str
    numbers: _containers.RepeatedScalarFieldContainer[float]
    texts: _containers.RepeatedScalarFieldContainer[str]
    packed_numbers: bytes
    packed_codes: bytes
    levels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., numbers: _Optional[_Iterable[float]] = ..., texts: _Optional[_Iterable[str]] = ..., packed_numbers: _Optional[bytes] = ..., packed_codes: _Optional[bytes] = ..., levels: _Optional[_Iterable[str]] = ...) -> None: ...

class ClassifyRequest(_message.Message):
    __slots__ = ("model", "columns", "margin", "packed")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    model: str
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    margin: float
    packed: bool
    def __init__(self, model: _Optional[str] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., margin: _Optional[float] = ..., packed: bool = ...) -> None: ...

class Classified(_message.Message):
    __slots__ = ("classes", "predicted", "margins", "packed_predicted", "packed_margins", "ids", "done", "notes")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    MARGINS_FIELD_NUMBER: _ClassVar[int]
    PACKED_PREDICTED_FIELD_NUMBER: _ClassVar[int]
    PACKED_MARGINS_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    predicted: _containers.RepeatedScalarFieldContainer[int]
    margins: _containers.RepeatedScalarFieldContainer[float]
    packed_predicted: bytes
    packed_margins: bytes
    ids: _containers.RepeatedScalarFieldContainer[str]
    done: float
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, classes: _Optional[_Iterable[str]] = ..., predicted: _Optional[_Iterable[int]] = ..., margins: _Optional[_Iterable[float]] = ..., packed_predicted: _Optional[bytes] = ..., packed_margins: _Optional[bytes] = ..., ids: _Optional[_Iterable[str]] = ..., done: _Optional[float] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...
