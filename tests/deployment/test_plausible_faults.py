"""Real messages with one fault that leaves every number finite and every array of its type."""

from dataclasses import replace

import numpy as np
import pytest

from deployment.tapping import recording
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.codec import decode, encode
from s2cfcm_common.protocol.columns import Hits, Pseudonyms
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_proto.v1.federation_pb2 import Uplink


def waiting_for(kind):
    """The first message of this kind in a real run, and the guard's check that is due."""
    guard = Guard()
    for layout in ("rows", "columns"):
        for _, request, reply in recording(layout).dialogue():
            for message, check in ((request, guard.request), (reply, guard.reply)):
                if isinstance(message, kind):
                    return message, check
                check(message)
    raise AssertionError(f"no run sends {kind}")


def changed(message, path, change):
    """`path` names fields, or places in tuples, joined by dots."""
    if not path:
        return change(message)
    name, _, rest = path.partition(".")
    if name.isdigit():
        return tuple(changed(item, rest, change) if k == int(name) else item for k, item in enumerate(message))
    return replace(message, **{name: changed(getattr(message, name), rest, change)})


FAULTS = {
    "an unknown layout": (messages.Describe, "layout", lambda _: "diagonal", "not one of"),
    "a class in two spellings": (messages.Description, "classes", lambda _: ("class 0", "CLASS 0"), "repeats"),
    "more labels than objects": (messages.Description, "labelled", lambda _: 810, "more labels than objects"),
    "too many questions": (messages.Ask, "questions", lambda own: own[:1] * 1025, "questions"),
    "a sum without its checksum": (messages.Answer, "masked", lambda own: own[:-1], "has shape"),
    "a statistic that was not asked for": (messages.Answer, "own", lambda own: np.append(own, 1), "has shape"),
    "an id twice": (Pseudonyms, "ids", lambda own: np.r_[own[:1], own[:-1]], "rising"),
    "more hits than tests": (Hits, "alone", lambda _: 10_000, "more right"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_guard_refuses(fault):
    kind, path, change, reason = FAULTS[fault]
    message, check = waiting_for(kind)
    with pytest.raises(MalformedError, match=reason):
        check(changed(message, path, change))
    message, check = waiting_for(kind)  # a refusal ends its stream, and so its guard
    check(message)


def test_a_roster_lists_as_many_objects_as_were_described():
    roster, check = waiting_for(Pseudonyms)
    with pytest.raises(MalformedError, match="has shape"):
        check(replace(roster, ids=roster.ids[1:]))


def test_the_limit_is_on_all_of_a_messages_arrays_together():
    frames = list(encode(messages.Answer(np.zeros(100, np.uint64), np.zeros(100, np.int64)), Uplink, 1))
    assert len(list(decode(iter(frames), 1600))) == 1
    with pytest.raises(MalformedError, match="larger than the limit"):
        list(decode(iter(frames), 1599))


def test_an_array_with_too_few_bytes_is_refused_and_not_waited_for():
    (frame,) = encode(messages.Answer(np.zeros(2, np.uint64), np.zeros(2, np.int64)), Uplink, 1)
    frame.answer.own.data = bytes(15)
    with pytest.raises(MalformedError, match="does not match its shape"):
        list(decode(iter([frame])))
