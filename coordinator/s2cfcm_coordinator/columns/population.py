"""The objects of all sites, matched by their hashed ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.protocol.messages import Roster

_LEAST_OVERLAP = 0.05


@dataclass(frozen=True)
class Population:
    """Objects in the order of their hashes, which is also the order at every site."""

    held: Flags  # (sites, objects)
    labels: Integers  # (objects,)

    @classmethod
    def match(cls, sites: Sequence[str], rosters: Sequence[Roster]) -> tuple[Self, list[str]]:
        """The population, and notes on what did not match."""
        ids, places = np.unique(np.concatenate([roster.ids for roster in rosters]), return_inverse=True)
        held = np.zeros((len(rosters), len(ids)), bool)
        held[np.repeat(np.arange(len(rosters)), [len(roster.ids) for roster in rosters]), places] = True
        _require_overlap(sites, held)
        labels, disputed = _vote(len(ids), places, np.concatenate([roster.labels for roster in rosters]))
        notes = [
            f"{site}: Holds {count:,} of the {len(ids):,} objects, and abstains on the rest."
            for site, count in zip(sites, held.sum(1), strict=True)
            if count < len(ids)
        ]
        if disputed:
            notes.append(
                f"Objects whose labels conflict between sites: {disputed:,}. The majority's label was used, "
                "and none in a tie."
            )
        return cls(held, labels), notes

    def objects_at(self, site: int) -> Flags | slice:
        """An index of the objects that a site holds, which makes no copy if it holds them all."""
        held: Flags = self.held[site]
        return slice(None) if held.all() else held

    def spread(self, site: int, codes: Integers) -> Integers:
        """A site's codes with a row for every object. It abstains on those that it lacks with even memberships."""
        if len(codes) == len(self.labels):
            return codes
        spread = np.zeros((len(self.labels), codes.shape[1]), np.uint8)
        spread[self.held[site]] = codes
        return spread

    def side_by_side(self, codes: Sequence[Integers]) -> Integers:
        """(sites, objects, clusters)."""
        stacked = np.zeros((*self.held.shape, max(own.shape[1] for own in codes)), np.uint8)
        for site, own in enumerate(codes):
            stacked[site, :, : own.shape[1]] = self.spread(site, own)
        return stacked


def content_keys(messages: Sequence[Integers | Flags]) -> Integers:
    """A hash of each object's rows in these (objects, any) arrays: an order that owes nothing to the id secret."""
    keys, rng = np.zeros(len(messages[0]), np.uint64), np.random.default_rng(0)
    for message in messages:
        factors = 2 * rng.integers(1 << 63, size=message.shape[1], dtype=np.uint64) + 1
        keys += np.einsum("nc,c->n", message, factors, dtype=np.uint64, casting="unsafe")
    return keys


def _require_overlap(sites: Sequence[str], held: Flags) -> None:
    counts, shared = held.sum(1), (held & (held.sum(0) > 1)).sum(1)
    for site, name in enumerate(sites if len(sites) > 1 else ()):
        if shared[site] < _LEAST_OVERLAP * min(counts[site], np.delete(counts, site).max()):
            raise InputError(
                f"Almost no overlap: only {shared[site]:,} of the {counts[site]:,} ids at site {name!r} occur at "
                "any other site. Check that schema.id names the same ids, spelled alike (007 is not 7), and "
                "that all sites have the same id secret. For sites with different objects, use layout: rows."
            )


def _vote(objects: int, places: Integers, given: Integers) -> tuple[Integers, int]:
    """Each object's most frequent label, or −1 in a tie; and how many objects had several."""
    (voters, choices), votes = np.unique([places[given >= 0], given[given >= 0]], axis=1, return_counts=True)
    most, labels = np.zeros(objects, np.int64), np.full(objects, -1, np.int32)
    np.maximum.at(most, voters, votes)
    leading = votes == most[voters]
    labels[voters[leading]] = choices[leading]
    labels[np.bincount(voters[leading], minlength=objects) > 1] = -1
    return labels, int((np.bincount(voters, minlength=objects) > 1).sum())
