"""Random numbers that only the holder of a key can predict, and that it can draw again."""

import hmac

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray
from scipy.special import ndtri

from s2cfcm_common.arrays import Floats, Integers

_COUNTER = modes.CTR(bytes(16))  # each key gives one stream


def subkey(secret: bytes, *context: bytes) -> bytes:
    """A key for one purpose. Each part of the context is given with its length, so no two contexts agree."""
    return hmac.digest(secret, b"".join([len(part).to_bytes(8) + part for part in context]), "sha256")


def encrypted_blocks(key: bytes, blocks: Integers) -> NDArray[np.uint64]:
    """AES-256 as a pseudorandom function of each pair of words along the last axis."""
    cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
    return np.frombuffer(cipher.update(blocks.tobytes()), "<u8").reshape(blocks.shape)


class Stream:
    """AES-256 in counter mode."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key), _COUNTER).encryptor()

    def words(self, count: int) -> NDArray[np.uint64]:
        return np.frombuffer(self._cipher.update(bytes(8 * count)), "<u8")

    def uniform(self, count: int) -> Floats:
        return uniforms(self.words(count))

    def normal(self, count: int) -> Floats:
        return normals(self.words(count))


def uniforms(words: NDArray[np.uint64]) -> Floats:
    """Strictly between 0 and 1."""
    draws: Floats = (words >> 12).view(np.int64) + 0.5
    draws *= 2.0**-52
    return draws


def normals(words: NDArray[np.uint64]) -> Floats:
    draws = uniforms(words)
    ndtri(draws, out=draws)
    return draws
