from s2cfcm_proto.v1 import describing_pb2 as _describing_pb2
from s2cfcm_proto.v1 import fitting_pb2 as _fitting_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Query(_message.Message):
    __slots__ = ("magnitudes", "marginals", "encode", "class_counts", "class_names", "e_step", "basis_moments", "residuals", "validate", "finish", "induced_step", "induced_finish", "tool_groups", "held_out_counts", "site_hits", "margins", "tabulate", "event_counts", "cox_scores", "typicality")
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
    SITE_HITS_FIELD_NUMBER: _ClassVar[int]
    MARGINS_FIELD_NUMBER: _ClassVar[int]
    TABULATE_FIELD_NUMBER: _ClassVar[int]
    EVENT_COUNTS_FIELD_NUMBER: _ClassVar[int]
    COX_SCORES_FIELD_NUMBER: _ClassVar[int]
    TYPICALITY_FIELD_NUMBER: _ClassVar[int]
    magnitudes: _fitting_pb2.Magnitudes
    marginals: _fitting_pb2.Marginals
    encode: _fitting_pb2.Encode
    class_counts: _fitting_pb2.ClassCounts
    class_names: _fitting_pb2.ClassNames
    e_step: _fitting_pb2.EStep
    basis_moments: _fitting_pb2.BasisMoments
    residuals: _fitting_pb2.Residuals
    validate: _fitting_pb2.Validate
    finish: _fitting_pb2.Finish
    induced_step: _fitting_pb2.InducedStep
    induced_finish: _fitting_pb2.InducedFinish
    tool_groups: _fitting_pb2.ToolGroups
    held_out_counts: _fitting_pb2.HeldOutCounts
    site_hits: _fitting_pb2.SiteHits
    margins: _fitting_pb2.Margins
    tabulate: _describing_pb2.Tabulate
    event_counts: _describing_pb2.EventCounts
    cox_scores: _describing_pb2.CoxScores
    typicality: _describing_pb2.Typicality
    def __init__(self, magnitudes: _Optional[_Union[_fitting_pb2.Magnitudes, _Mapping]] = ..., marginals: _Optional[_Union[_fitting_pb2.Marginals, _Mapping]] = ..., encode: _Optional[_Union[_fitting_pb2.Encode, _Mapping]] = ..., class_counts: _Optional[_Union[_fitting_pb2.ClassCounts, _Mapping]] = ..., class_names: _Optional[_Union[_fitting_pb2.ClassNames, _Mapping]] = ..., e_step: _Optional[_Union[_fitting_pb2.EStep, _Mapping]] = ..., basis_moments: _Optional[_Union[_fitting_pb2.BasisMoments, _Mapping]] = ..., residuals: _Optional[_Union[_fitting_pb2.Residuals, _Mapping]] = ..., validate: _Optional[_Union[_fitting_pb2.Validate, _Mapping]] = ..., finish: _Optional[_Union[_fitting_pb2.Finish, _Mapping]] = ..., induced_step: _Optional[_Union[_fitting_pb2.InducedStep, _Mapping]] = ..., induced_finish: _Optional[_Union[_fitting_pb2.InducedFinish, _Mapping]] = ..., tool_groups: _Optional[_Union[_fitting_pb2.ToolGroups, _Mapping]] = ..., held_out_counts: _Optional[_Union[_fitting_pb2.HeldOutCounts, _Mapping]] = ..., site_hits: _Optional[_Union[_fitting_pb2.SiteHits, _Mapping]] = ..., margins: _Optional[_Union[_fitting_pb2.Margins, _Mapping]] = ..., tabulate: _Optional[_Union[_describing_pb2.Tabulate, _Mapping]] = ..., event_counts: _Optional[_Union[_describing_pb2.EventCounts, _Mapping]] = ..., cox_scores: _Optional[_Union[_describing_pb2.CoxScores, _Mapping]] = ..., typicality: _Optional[_Union[_describing_pb2.Typicality, _Mapping]] = ...) -> None: ...
