"""A site's end of blind sums: numbers about objects are packed into words, masked, and read back from a total.

Beside the pairwise masks, which cancel, the first site adds one that is keyed by the sites' shared secret. So the
coordinator cannot read even the total.
"""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import RunError
from s2cfcm_common.privacy import masks
from s2cfcm_common.privacy.streams import Stream, subkey
from s2cfcm_common.protocol.basics import Member, Ring
from s2cfcm_common.protocol.columns import ColumnsFinish, ColumnsRequest, Part, Rows, Total, chained_digest
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.messages import is_set_up
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.columns.keys import Keys
from s2cfcm_site.disclosure import join_ring
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import Signer

BOUND = 32.0  # on each number that a site adds
_MAX_SITES_IN_16_BITS = 8


class BlindSums:
    """One run's masks at one site. `source` is a digest of the table and of the run's `Describe`."""

    def __init__(self, keys: Keys, signer: Signer, ledger: Ledger, source: bytes, policy: Policy) -> None:
        self.keys = keys
        self._signer = signer
        self._ledger = ledger
        # Derived, so that a restarted site has the same masks, and a changed table or limit has other ones.
        limits = digest((policy.min_support, policy.max_readable))
        self._private_key = subkey(keys.own, b"columns masks", keys.run.encode(), keys.salt, source, limits)
        self._ring = Ring(1, 0, b"", ())
        self._masks: masks.Masks | None = None
        self._chain = b""  # a digest of the set-up so far
        self._digest = b""  # the same, with the request in hand

    @property
    def sites(self) -> int:
        return self._ring.sites

    def member(self) -> Member:
        return self._signer.sign(self.keys.run, masks.public_key(self._private_key))

    def join(self, ring: Ring) -> None:
        self._masks = join_ring(self.keys.run, ring, self._private_key, self._signer, self._ledger)
        self._ring = ring

    @contextmanager
    def answering(self, request: ColumnsRequest) -> Iterator[None]:
        """Every request passes through here, since the masks are keyed by all that the site was sent."""
        if not isinstance(request, ColumnsFinish):  # which is large, and keys no mask
            self._digest = chained_digest(self._chain, request)
        yield
        if is_set_up(request):
            self._chain = self._digest

    def pack(self, values: Floats) -> Integers:
        """(objects, words): several fixed-point numbers share a word, and no sum of them carries into the next."""
        if not np.isfinite(values).all():
            raise RunError("A statistic at this site is not a finite number.")
        each = 8 // self._lane.itemsize
        lanes = np.zeros((len(values), math.ceil(values.shape[1] / each) * each), self._lane)
        lanes[:, : values.shape[1]] = np.rint(np.clip(values, -BOUND, BOUND) * (self._half / BOUND))
        # As one signed integer with these digits, so that words add as their numbers do.
        words: Integers = (lanes.view(np.uint64) ^ self._signs) - self._signs
        return words

    def unpack(self, words: Integers, width: int) -> Floats:
        """(objects, width), from packed words or any sum or difference of them."""
        lanes = ((words + self._signs) ^ self._signs).view(self._lane)
        if lanes.shape[1] < width:
            raise MalformedError(f"a total holds {lanes.shape[1]} numbers for each object, not {width}")
        return lanes[:, :width] * (BOUND / self._half)

    def part(self, words: Integers, rows: Rows, digests: bytes) -> Part:
        """Mask the words of this site's objects, which lie at these rows.

        An answer is fixed by the site's digest, and each mask by all sites' digests, so no mask hides two values.
        """
        ring = self._ring
        size = masks.DIGEST_BYTES
        if not self._masks or len(digests) != size * ring.sites or digests[size * ring.place :][:size] != self._digest:
            raise MalformedError("a sum was asked for without the digests of the sites' requests")
        context = hashlib.sha256(digests).digest()
        masked = np.zeros(rows.count * words.shape[1] + 1, np.uint64)
        body = masked[:-1].reshape(rows.count, words.shape[1])
        body[rows.places] = words
        if not ring.place:
            body += self._shared_mask(context, *body.shape)
        masked[-1] = masks.checksum(masked[:-1])
        self._masks.apply(masked, context, context * len(ring.neighbours))
        return Part(masked, np.empty(0))

    def open(self, total: Total, rows: Rows, out: Integers | None = None) -> Integers:
        """The total's words for this site's objects, in the order in which `rows` lists them."""
        size = masks.DIGEST_BYTES
        firsts = range(0, rows.count, total.block)
        if len(total.words) != len(rows.places) or len(total.contexts) != size * len(firsts):
            raise MalformedError("a total does not fit this site's objects")
        order = np.argsort(rows.places)
        places = rows.places[order]
        words = np.empty_like(total.words) if out is None else out
        for number, first in enumerate(firsts):
            count = min(total.block, rows.count - first)
            held = slice(*np.searchsorted(places, [first, first + count]))
            mask = self._shared_mask(total.contexts[size * number :][:size], count, words.shape[1])
            words[order[held]] = total.words[held] - mask[places[held] - first]
        return words

    def _shared_mask(self, context: bytes, rows: int, words: int) -> Integers:
        key = subkey(self.keys.shared, b"totals", self.keys.run.encode(), self._ring.versions, context)
        return Stream(key).words(rows * words).reshape(rows, words)

    @property
    def _lane(self) -> np.dtype[np.signedinteger]:
        return np.dtype(np.int16 if self.sites <= _MAX_SITES_IN_16_BITS else np.int32)

    @property
    def _half(self) -> int:
        return int(np.iinfo(self._lane).max) // self.sites

    @property
    def _signs(self) -> np.uint64:
        """The top bit of every lane."""
        bits = 8 * self._lane.itemsize
        return np.uint64(sum(1 << top - 1 for top in range(bits, 65, bits)))
