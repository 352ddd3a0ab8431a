"""Whatever arrives, the decoder and the guard give a sound message or a clear refusal."""

import copy
import tracemalloc
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from deployment.federations import METHODS
from deployment.tapping import SPOILERS, exact, kind_of, recording, spoilt
from s2cfcm_common.protocol.codec import CHUNK_BYTES, MAX_ITEMS, decode, encode
from s2cfcm_common.protocol.contents import parts, payload_bytes
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_proto.v1.basics_pb2 import Array
from s2cfcm_proto.v1.federation_pb2 import Downlink, Uplink

LIMIT = 1 << 22
seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)


@cache
def cases():
    """Each kind of message in a real run: its frame's type, and a guard that is waiting for it."""
    found = {}
    for kind in METHODS:
        guard = Guard()
        for _, request, reply in recording(kind).dialogue():
            found.setdefault((kind, kind_of(request)), (request, Downlink, copy.deepcopy(guard)))
            guard.request(request)
            found.setdefault((kind, kind_of(request), type(reply)), (reply, Uplink, copy.deepcopy(guard)))
            guard.reply(reply)
    return list(found.values())


def receive(frames, kind, guard):
    guard, received = copy.deepcopy(guard), []
    for _, message in decode(iter(frames), LIMIT):
        (guard.request if kind is Downlink else guard.reply)(message)
        received.append(message)
    return received


def require_sound_or_refused(frames, kind, guard):
    try:
        received = receive(frames, kind, guard)
    except MalformedError as error:
        received, reason = [], str(error)
        assert 10 < len(reason) < 300
    numbers = [part for message in received for part in parts(message) if isinstance(part, np.ndarray | float)]
    assert all(np.isfinite(part).all() for part in numbers)


def nested(proto):
    yield proto
    for field, value in proto.ListFields():
        if field.message_type:
            for item in value if field.is_repeated else [value]:
                yield from nested(item)


def with_array(array):
    """A real reply in which one array is this one."""
    return next(
        spoilt_one
        for message, kind, _ in cases()
        if kind is Uplink
        for spoilt_one in spoilt(message, lambda _, value: array if isinstance(value, np.ndarray) else None)
    )


def test_real_messages_cross_unchanged():
    for message, kind, guard in cases():
        frames = [kind.FromString(frame.SerializeToString()) for frame in encode(message, kind, 7)]
        (received,) = receive(frames, kind, guard)
        assert exact(received) == exact(message)
        assert payload_bytes(received) == payload_bytes(message)


@pytest.mark.parametrize("fault", SPOILERS)
def test_a_fault_in_any_field_is_refused(fault):
    refused = 0
    for message, kind, guard in cases():
        for bad in spoilt(message, SPOILERS[fault]):
            with pytest.raises(MalformedError, match=r"\w+\.\w+ "):
                receive(encode(bad, kind, 1), kind, guard)
            refused += 1
    assert refused >= 3


@seeded
@given(st.data())
def test_damaged_bytes(data):
    message, kind, guard = cases()[data.draw(st.integers(0, len(cases()) - 1))]
    raw = bytearray(next(encode(message, kind, 1)).SerializeToString())
    for _ in range(data.draw(st.integers(1, 4))):
        place = data.draw(st.integers(0, len(raw)))
        raw[place : place + data.draw(st.integers(0, 3))] = data.draw(st.binary(max_size=3))
    with suppress(DecodeError):  # gRPC refuses these itself
        require_sound_or_refused([kind.FromString(bytes(raw))], kind, guard)


@seeded
@given(st.data())
def test_any_value_in_any_field(data):
    message, kind, guard = cases()[data.draw(st.integers(0, len(cases()) - 1))]
    frame = next(encode(message, kind, 1))
    whole = st.sampled_from([0, 1, 2, 3, 1000, 2**20, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1])
    values = {int: whole, float: st.floats(), str: st.text(max_size=9), bytes: st.binary(), bool: st.booleans()}
    for _ in range(data.draw(st.integers(1, 3))):
        holders = [holder for holder in nested(frame) if holder.DESCRIPTOR.fields]
        holder = holders[data.draw(st.integers(0, len(holders) - 1))]
        field = data.draw(st.sampled_from(list(holder.DESCRIPTOR.fields)))
        holder.ClearField(field.name)
        with suppress(ValueError):  # too large for the field
            if field.is_repeated and not field.message_type:
                items = values[str if field.type == field.TYPE_STRING else int]
                getattr(holder, field.name).extend(data.draw(st.lists(items, max_size=6)))
            elif field.is_repeated:
                getattr(holder, field.name).add()
            elif field.message_type:
                getattr(holder, field.name).SetInParent()
            else:
                setattr(holder, field.name, data.draw(values[type(field.default_value)]))
    chunks = [kind(chunk=chunk) for chunk in data.draw(st.lists(st.binary(max_size=24), max_size=2))]
    require_sound_or_refused([frame, *chunks], kind, guard)


@seeded
@given(st.data())
def test_arrays_of_any_shape(data):
    message, kind, guard = cases()[data.draw(st.integers(0, len(cases()) - 1))]
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5))
    others = list(spoilt(message, lambda _, v: np.resize(v, shape) if isinstance(v, np.ndarray) else None))
    for other in others:
        require_sound_or_refused(encode(other, kind, 1), kind, guard)


@pytest.mark.parametrize("size", [2049, CHUNK_BYTES // 8, CHUNK_BYTES // 8 + 1, 3 * CHUNK_BYTES // 8 - 1])
def test_large_arrays_go_in_chunks_that_must_add_up(size):
    message = with_array(np.arange(size, dtype=float))
    frames = list(encode(message, Uplink, 3))
    assert max(frame.ByteSize() for frame in frames) < CHUNK_BYTES + 100
    assert exact(list(decode(iter(frames)))) == exact([(3, message)])
    assert not list(decode(iter(frames[:-1])))
    for last in (Uplink(chunk=frames[-1].chunk[1:]), Uplink(chunk=frames[-1].chunk + b"0"), frames[0]):
        with pytest.raises(MalformedError, match="do not add up"):
            list(decode(iter([*frames[:-1], last])))


def test_claims_past_the_limits_are_refused_before_memory_is_spent():
    huge = next(encode(with_array(np.zeros(3000)), Uplink, 1))
    next(part for part in nested(huge) if isinstance(part, Array) and not part.data).shape[:] = [2**31 - 1] * 4
    long = Uplink()
    body, field = next(
        (body, field)
        for body in Uplink.DESCRIPTOR.fields
        if body.message_type
        for field in body.message_type.fields
        if field.is_repeated and field.message_type
    )
    getattr(long, body.name).MergeFromString(bytes([field.number << 3 | 2, 0]) * (MAX_ITEMS + 1))
    tracemalloc.start()
    try:
        for frame, reason in ((huge, "larger than the limit"), (long, "lists more than")):
            with pytest.raises(MalformedError, match=reason):
                list(decode(iter([frame])))
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
