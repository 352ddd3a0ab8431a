"""Secure sums by pairwise masks, after Bonawitz et al. (2017), "Practical secure aggregation".

Two neighbours agree on a secret by X25519. One adds a stream keyed by it and the other subtracts the same, so only the
sum over all sites can be read. Nothing recovers a lost site's masks: that sum is never read. A new run has new keys.
"""

from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from s2cfcm_common.privacy.streams import Stream, subkey

MAX_NEIGHBOURS = 12  # all of a site's neighbours would have to collude to unmask it
DIGEST_BYTES = 32


def neighbours(place: int, sites: int) -> list[int]:
    """The sites that share a mask with this one: the nearest on a ring, or all of a few."""
    reach = MAX_NEIGHBOURS // 2
    return sorted({(place + step) % sites for step in range(-reach, reach + 1)} - {place})


def public_key(private: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw()


class Masks:
    """One site's masks in one run. `keys` are its neighbours' public keys, in their order."""

    def __init__(self, private: bytes, place: int, sites: int, keys: Sequence[bytes]) -> None:
        own = X25519PrivateKey.from_private_bytes(private)
        self._pairs = []
        for other, key in zip(neighbours(place, sites), keys, strict=True):
            pair = f"s2cfcm masks {min(place, other)} {max(place, other)} of {sites}".encode()
            secret = HKDF(SHA256(), 32, None, pair).derive(own.exchange(X25519PublicKey.from_public_bytes(key)))
            self._pairs.append((place < other, secret))

    def apply(self, words: NDArray[np.uint64], question: bytes, theirs: bytes) -> None:
        """Mask the answer to a question, in place. `theirs` joins the digests of the neighbours' questions.

        An answer is fixed by its question, and each mask by both ends' questions, so no mask hides two values.
        """
        for number, (first, secret) in enumerate(self._pairs):
            other = theirs[number * DIGEST_BYTES : (number + 1) * DIGEST_BYTES]
            if first:
                words += Stream(subkey(secret, question, other)).words(len(words))
            else:
                words -= Stream(subkey(secret, other, question)).words(len(words))


def checksum(words: NDArray[np.uint64]) -> np.uint64:
    """It is linear, so the sum of the sites' checksums is the checksum of their sum."""
    return np.uint64(np.add.reduce(words * np.arange(1, 2 * len(words), 2, dtype=np.uint64)))
