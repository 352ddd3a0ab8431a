"""Linear discriminant classifiers that may refuse to decide. Applying one is light; `training` makes one."""

from s2cfcm_site.toolbox.discriminants.model import UNDECIDED, Decisions, Discriminant, threshold_unit

__all__ = ["UNDECIDED", "Decisions", "Discriminant", "threshold_unit"]
