"""The one rule by which the names of features, classes and categories match."""

import unicodedata


def fold(name: str) -> str:
    """The form in which names are compared: blind to case, spacing and Unicode spelling."""
    # Case folding can undo normalisation, so normalise on both sides of it.
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(folded.split())
