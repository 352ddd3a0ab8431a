"""Classical fuzzy c-means on a site's own rows."""

from s2cfcm_common.clustering.fcm import FCMFit, FCMModel, fit

__all__ = ["FCMFit", "FCMModel", "fit"]
