"""A site's guards, over TLS: it answers no impostor and no bad request, and nothing loosens its rules."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from deployment.federations import METHODS, SITES
from deployment.impostor import impostor
from deployment.tapping import SPOILERS, recording, spoilt
from s2cfcm.deployment import authority
from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.messages import Hello, Refusal, is_set_up
from s2cfcm_proto.v1.federation_pb2 import Downlink
from s2cfcm_site.connection import TurnedAwayError, serve

LIMIT = 1 << 20


@pytest.mark.parametrize("whose", ["foreign", "expired", "for another host", "a site's"])
def test_a_site_says_nothing_to_an_impostor(deploy, deployment, whose, monkeypatch):
    kits = Kits.open(deployment.kits)
    kit = kits.folder / "coordinator"
    if whose == "foreign":
        kit = deploy().kits / "coordinator"
    elif whose == "expired":
        monkeypatch.setattr(authority, "_CLOCK_SLACK", timedelta(days=9))
        kits.renew(None, None, days=-2)
    elif whose == "for another host":
        authority.write_key(kit / "private.key", key := authority.new_key())
        (kit / "certificate.pem").write_bytes(kits.authority.issue("hub", key.public_key(), 1, ["hub.invalid"]))
    else:
        kit = kits.add("localhost", deployment.folder / "north.csv", None, 1)
    with impostor(deployment, kit) as fake:
        site = deployment.site("north", coordinator=f"localhost:{deployment.port}")
        site.ends(1, "certificate is not trusted")
    assert not fake.heard
    assert not list(deployment.folder.glob("north/**/audit.jsonl"))


def test_a_site_refuses_another_protocol(deployment):
    with impostor(deployment) as fake:
        fake.protocol += 1
        deployment.site("north").ends(1, f"speaks protocol {fake.protocol}")
    assert not fake.heard


@pytest.mark.parametrize("kind", METHODS)
def test_bad_requests_are_refused_in_every_kind_of_exchange(deployment, kind):
    taken = recording(kind)
    with impostor(deployment) as fake, dial(deployment.settings("north")) as channel:
        for number, request, _ in taken.firsts():
            before = [turn[:2] for turn in taken.dialogue() if turn[0] < number and is_set_up(turn[1])]
            faults = [(number, bad) for spoil in SPOILERS.values() for bad in list(spoilt(request, spoil))[:1]]
            huge = spoilt(request, lambda _, value: np.zeros(LIMIT // 7) if isinstance(value, np.ndarray) else None)
            faults += [(number, bad) for bad in list(huge)[:1] if number == taken.firsts()[-1][0]]
            faults += [(before[-1][0] if before else 0, request), (number, Downlink(chunk=b"1"))]
            for fault in faults:
                fake.script = [*before, fault]
                with pytest.raises(MalformedError, match="A message from the coordinator was refused: "):
                    serve(taken.site("north"), channel, limit=LIMIT)
                assert len(fake.heard) <= len(before) + 2
                assert all(isinstance(reply, Refusal) for reply in fake.heard[len(before) + 1 :])


def test_a_frame_past_the_limit_is_refused(deployment):
    with impostor(deployment) as fake, dial(deployment.settings("north")) as channel:
        fake.script = [(1, Downlink(chunk=bytes(17 << 20)))]
        with pytest.raises(TurnedAwayError, match="too large"):
            serve(recording("rows").site("north"), channel)


def test_a_run_cannot_name_a_path(deployment):
    with impostor(deployment) as fake:
        fake.script = [(1, replace(recording("rows").dialogue()[0][1], run="../escaped"))]
        deployment.site("north").ends(1, "A run's name")
    assert [type(reply) for reply in fake.heard] == [Hello, Refusal]
    assert not (deployment.folder / "escaped").exists()


@pytest.mark.parametrize(
    ("rule", "status", "words"),
    [({"policy__layouts": "[columns]"}, 2, "policy.layouts"), ({"policy__max_rounds": 4}, 1, "policy.max_rounds")],
)
def test_a_site_keeps_its_own_rules(deployment, rule, status, words):
    deployment.sites(SITES[1:])
    north = deployment.site("north", **rule)
    deployment.coordinator().ends(status, "'north'", words)
    north.ends(status, words)
    (audit,) = deployment.folder.glob("north/*/audit.jsonl")
    assert json.loads(audit.read_text().splitlines()[-1])["kind"] == "Refusal"


def test_an_error_in_a_table_stays_at_its_site(deployment):
    (deployment.folder / "north.csv").write_text("id,x0\nsecret,1\nsecret,2\n")
    north = deployment.site("north")
    output = deployment.coordinator().ends(2, "'north'", "cannot read its table")
    north.ends(2, "secret")
    assert "secret" not in output
    assert "north.csv" not in output
    assert not deployment.out.exists()
