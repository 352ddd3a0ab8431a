"""Labels as votes that add up. Each class has a counter just wide enough for all the sites that have labels."""

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.protocol.forms import MalformedError


def ballots(labels: Integers, classes: int, voters: int) -> Integers:
    """(objects, words). A label of −1 is no vote."""
    places, shifts = _counters(classes, voters)
    words = np.zeros((len(labels), places.max(initial=-1) + 1), np.uint64)
    if words.size:
        labelled = np.flatnonzero(labels >= 0)
        words[labelled, places[labels[labelled]]] = np.uint64(1) << shifts[labels[labelled]]
    return words


def majority(words: Integers, classes: int, voters: int) -> tuple[Integers, Flags]:
    """Each object's most frequent label, or −1 in a tie; and which objects had several."""
    places, shifts = _counters(classes, voters)
    if words.shape[1] != places.max(initial=-1) + 1:
        raise MalformedError("the votes do not fit the classes")
    labels = np.full(len(words), -1, np.int32)
    disputed = np.zeros(len(words), bool)
    voted = np.flatnonzero(words.any(1))
    if len(voted):
        votes = (words[voted][:, places] >> shifts) & np.uint64((1 << voters.bit_length()) - 1)
        tied = (votes == votes.max(1, keepdims=True)).sum(1) > 1
        labels[voted] = np.where(tied, -1, votes.argmax(1))
        disputed[voted] = (votes > 0).sum(1) > 1
    return labels, disputed


def _counters(classes: int, voters: int) -> tuple[Integers, Integers]:
    """Each class's word, and its first bit there."""
    bits = max(voters.bit_length(), 1)
    places, lanes = np.divmod(np.arange(classes if voters else 0), 64 // bits)
    return places, (lanes * bits).astype(np.uint64)
