"""What a site derives from its objects' ids: pseudonyms, lots that all sites draw alike, and noise of its own."""

import hashlib
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtri

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.privacy.streams import Stream, encrypted_blocks, subkey
from s2cfcm_common.scratch import blocks
from s2cfcm_site.tables import Table

_LEVELS = 1 << 16  # of a normal draw
_DRAWS_A_BLOCK = 8
_ID_BYTES = 16


@dataclass(frozen=True)
class Keys:
    """`shared` is all sites' secret, `own` is this site's, and `salt` is a simulation's seed."""

    run: str
    shared: bytes
    own: bytes
    salt: bytes

    def pseudonyms(self, ids: Integers, purpose: bytes = b"") -> Integers:
        """Pseudonyms for this run alone, so that the coordinator cannot follow an object from run to run."""
        return encrypted_blocks(subkey(self.shared, b"pseudonyms", self.run.encode(), purpose), ids)[:, 0].copy()

    def lots(self, ids: Integers) -> Integers:
        """A random number for each id, the same at every site. It never leaves, so it needs no secret key."""
        return encrypted_blocks(subkey(self.salt, b"lots"), ids)[:, 0].copy()

    def decoys(self, purpose: bytes, count: int) -> Floats:
        """Uniform draws that are the same at every site and in every run, so the coordinator cannot average them."""
        secret = self.salt or self.shared  # a simulation's shared secret is random, and its runs must repeat
        return Stream(subkey(secret, b"decoys", purpose)).uniform(count)


def id_digests(table: Table) -> Integers:
    """(objects, 2): 128 bits for each id."""
    if not table.has_ids:
        raise InputError(
            f"{table.source}: the columns layout matches objects by id, but there is no column 'id'. "
            "Add one, or name it under schema.id."
        )
    digests = np.empty((table.rows, 2), np.uint64)
    for rows in blocks(table.rows):
        ids = table.ids_of(rows)
        assert ids is not None
        # Hashing is slow, so an id that fits a cipher block stands for itself.
        names = ids.cast(pl.Binary).to_numpy()
        long = (ids.str.len_bytes() > _ID_BYTES).to_numpy()
        words = names.astype(f"S{_ID_BYTES}")
        words[long] = [hashlib.blake2s(name, digest_size=_ID_BYTES).digest() for name in names[long]]
        digests[rows] = encrypted_blocks(subkey(b"", b"ids"), words.view("<u8").reshape(-1, 2))
    return digests


def normal_draws(key: bytes, seeds: Integers, count: int) -> Floats:
    """(objects, count), fixed by the key and each object's two words of seed, whatever the other objects are."""
    counters = np.repeat(seeds[:, None], math.ceil(count / _DRAWS_A_BLOCK), 1)
    counters[:, :, 1] += np.arange(counters.shape[1], dtype=np.uint64)
    levels = encrypted_blocks(key, counters).view("<u2").reshape(len(seeds), counters.shape[1] * _DRAWS_A_BLOCK)
    return _quantiles().take(levels[:, :count])


@cache
def _quantiles() -> Floats:
    quantiles: Floats = ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS)
    return quantiles
