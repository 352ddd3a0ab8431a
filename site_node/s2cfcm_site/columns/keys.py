"""What a site derives from its objects' ids: pseudonyms, lots that all sites draw alike, and noise of its own."""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.privacy.streams import encrypted_blocks, subkey
from s2cfcm_common.scratch import blocks
from s2cfcm_site.tables import Table

_LEVELS = 1 << 16  # of a normal draw
_DRAWS_A_BLOCK = 8


@dataclass(frozen=True)
class Keys:
    """`shared` is all sites' secret, `own` is this site's, and `salt` is a simulation's seed."""

    run: str
    shared: bytes
    own: bytes
    salt: bytes

    def pseudonyms(self, ids: Integers) -> Integers:
        """They hold for one run, so the coordinator cannot follow an object from run to run."""
        return encrypted_blocks(subkey(self.shared, b"pseudonyms", self.run.encode()), ids)[:, 0].copy()

    def lots(self, ids: Integers) -> Integers:
        """They never leave the site, and owe nothing to a secret, so that results repeat."""
        return encrypted_blocks(subkey(self.salt, b"lots"), ids)[:, 0].copy()


def id_digests(table: Table) -> Integers:
    """(objects, 2): 128 bits for each id."""
    if not table.has_ids:
        raise InputError(
            f"{table.source}: the columns layout matches objects by id, but there is no column 'id'. "
            "Add one, or name it under schema.id."
        )
    digests = bytearray()
    for rows in blocks(table.rows):
        ids = table.ids_of(rows)
        assert ids is not None
        digests += b"".join([hashlib.blake2s(name.encode(), digest_size=16).digest() for name in ids.to_list()])
    return np.frombuffer(digests, "<u8").reshape(-1, 2)


def normal_draws(key: bytes, seeds: Integers, count: int) -> Floats:
    """(objects, count), fixed by the key and each object's two words of seed, whatever the other objects are."""
    counters = np.repeat(seeds[:, None], -(-count // _DRAWS_A_BLOCK), 1)
    counters[:, :, 1] += np.arange(counters.shape[1], dtype=np.uint64)
    levels = encrypted_blocks(key, counters).view("<u2").reshape(len(seeds), counters.shape[1] * _DRAWS_A_BLOCK)
    return _quantiles().take(levels[:, :count])


@cache
def _quantiles() -> Floats:
    quantiles: Floats = ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS)
    return quantiles
