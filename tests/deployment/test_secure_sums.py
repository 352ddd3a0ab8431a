"""Masks and noise: what cancels, what cannot be read, and whose keys a site accepts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from scipy import stats

from deployment.asking import Session, marginals, site_of, values_of, watch_masking
from deployment.federations import SITES
from deployment.impostor import impostor
from s2cfcm.deployment import authority
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.identity import read_certificates, read_key
from s2cfcm_common.privacy import masks
from s2cfcm_common.protocol.basics import Ring
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.messages import Answer, Ask, Describe, Description, Hello, Question, Refusal
from s2cfcm_site.certificate_signing import CertificateSigner

MANY = 1000  # copies of one column, each with noise of its own


def session_of(count, **policy):
    return Session([site_of(f"s{k}", **policy) for k in range(count)])


def looks_uniform(words):
    return stats.kstest(words / 2.0**64, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("count", [2, 3, 13, 14, 40])
def test_masks_cancel_in_the_sum_over_all_sites_and_in_no_other(count, monkeypatch):
    seen = watch_masking(monkeypatch)
    answers, result = session_of(count, noise=0).ask(marginals(100))
    assert result["first"] == pytest.approx(sum(values_of(f"s{k}")[:, 0].sum() for k in range(count)), abs=1e-5)
    assert not any(looks_uniform(plain) for plain, _ in seen)
    partial_sums = np.cumsum([answer.masked for answer in answers], axis=0, dtype=np.uint64)
    assert all(map(looks_uniform, [*partial_sums[:-1], *(answer.masked for answer in answers)]))


@pytest.mark.parametrize(("count", "readable"), [(2, True), (3, False), (20, False)])
def test_the_coordinator_with_one_site_unmasks_another_only_if_there_is_no_third(count, readable, monkeypatch):
    """The last site hands over its secret, and the coordinator takes that pair's mask off the first site's words."""
    seen, session = watch_masking(monkeypatch), session_of(count)
    exchange = session.exchange(marginals(100))
    words = session.send(exchange.requests)[0].masked.copy()
    helper = session.sites[-1]._rows[1]._masks
    helper._pairs = helper._pairs[:1]  # the one with the first site
    helper.apply(words, exchange.requests[0].digests[-masks.DIGEST_BYTES :], exchange.requests[-1].digests)
    assert (words == seen[0][0]).all() == readable
    assert looks_uniform(words) != readable


def test_no_mask_hides_two_values(monkeypatch):
    seen, names = watch_masking(monkeypatch), ["a", "b", "c", "d"]

    def first_sites(names=names, run="run", queries=(), values=None, noise=0.0, **changes):
        """Its last words and mask. Every site is started afresh."""
        session = Session([site_of(names[0], values), *map(site_of, names[1:])], run, noise)
        for query in queries or [marginals()]:
            requests = session.exchange(query).requests
            own = replace(requests[0], questions=(replace(requests[0].questions[0], **changes),))
            session.send([own, *[None] * (len(names) - 1)])
        return tuple(part.tobytes() for part in seen[-1])

    corrected = values_of("a")
    corrected[7, 0] += 1
    usual = first_sites()
    assert first_sites() == usual  # a restart
    assert first_sites(queries=[marginals(mean=1), marginals(), marginals(mean=2), marginals()]) == usual  # a resume
    others = [
        first_sites(queries=[marginals(mean=1e-9)]),
        first_sites(included=False),
        first_sites(classes=("ill",)),
        first_sites(noise=2.0),
        first_sites(values=corrected),
        first_sites(values=values_of("a")[:-1]),
        first_sites(names[:3]),  # a quorum, even under the old run's name
        first_sites(names[:3], "quorum"),
    ]
    assert all(words != usual[0] for words, _ in others)
    mask_words = np.concatenate([np.frombuffer(mask, np.uint64) for _, mask in (usual, *others)])
    assert len(set(mask_words.tolist())) == len(mask_words)
    words, mask = first_sites(run="later")
    assert words == usual[0]  # so asking again averages nothing away
    assert mask != usual[1]


def test_without_noise_a_corrected_cell_still_changes_the_masks(monkeypatch):
    seen, corrected = watch_masking(monkeypatch), values_of("a")
    corrected[7, 0] += 1
    for values in (None, corrected):
        Session([site_of("a", values, noise=0), site_of("b", noise=0)]).ask(marginals())
    assert (seen[0][1] != seen[2][1]).all()


@pytest.mark.parametrize(("count", "own_budget"), [(1, False), (2, False), (3, False), (8, False), (3, True)])
def test_the_noise_has_its_declared_size_and_all_sites_but_one_add_enough(count, own_budget, monkeypatch):
    seen = watch_masking(monkeypatch)
    session = session_of(count, noise=50, epsilon=1e4 if own_budget else None)
    result = session.ask(query := marginals(MANY))[1]
    assert result.noise["second"] == 2 * result.noise["first"]
    for name in ("present", "first", "second"):
        assert result[name].std() == pytest.approx(result.noise[name], rel=0.08)
    assert stats.normaltest(result["first"]).pvalue > 1e-4
    step = query.statistics()["present"].step(50)
    shares = np.array([plain.view(np.int64)[:MANY] * step for plain, _ in seen])
    trusted = shares[:1] if own_budget or count == 1 else shares[1:]
    assert trusted.sum(0).std() == pytest.approx(50, rel=0.08)


def test_a_sum_that_leaves_out_all_sites_but_one_still_has_all_the_noise():
    result = session_of(5, noise=50).ask(marginals(MANY), included=np.arange(5) == 0)[1]
    assert result["present"].mean() == pytest.approx(50, abs=10)
    assert result["present"].std() > 50


def signer_of(deployment, party):
    return CertificateSigner(deployment.settings(party))


def for_every_use(deployment):
    """A coordinator's certificate as other tools make it: it names a host and restricts no use."""
    own, root = deployment.settings(), Kits.open(deployment.kits).authority
    old, now = read_certificates(own.certificate)[0], datetime.now(UTC)
    builder = x509.CertificateBuilder(old.issuer, old.subject, read_key(own.key).public_key(), 1)
    builder = builder.not_valid_before(now - timedelta(1)).not_valid_after(now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    own.certificate.write_bytes(builder.sign(root.key, SHA256()).public_bytes(authority.PEM))
    return CertificateSigner(own)


FORGERIES = {
    "the coordinator's": lambda own, _, key: signer_of(own, None).sign("run", key),
    "the coordinator's, renamed": lambda own, _, key: replace(signer_of(own, None).sign("run", key), name="south"),
    "the coordinator's, for every use": lambda own, _, key: for_every_use(own).sign("run", key),
    "another site's": lambda own, _, key: replace(signer_of(own, "east").sign("run", key), name="south"),
    "a foreign authority's": lambda _, deploy, key: signer_of(deploy(), "south").sign("run", key),
    "for another run": lambda own, _, key: signer_of(own, "south").sign("other", key),
    "for another key": lambda own, _, key: replace(signer_of(own, "south").sign("run", bytes(32)), key=key),
    "with no certificate": lambda own, _, key: replace(signer_of(own, "south").sign("run", key), certificates=b""),
    "a repeated neighbour": lambda own, _, key: signer_of(own, "east").sign("run", key),
    "the site itself": lambda own, _, key: signer_of(own, "north").sign("run", key),
}


def ring_request(deployment, second):
    first = signer_of(deployment, "east").sign("run", masks.public_key(b"e" * 32))
    ring = Ring(3, 0, b"", (first, second) if second else (first,))
    return Ask((Question(marginals(), 1.0),), (ring,), bytes(2 * masks.DIGEST_BYTES))


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_key_that_is_not_a_neighbours_own_is_refused(deployment, deploy, forgery):
    key, signer = masks.public_key(b"s" * 32), signer_of(deployment, "north")
    genuine = signer_of(deployment, "south").sign("run", key)
    assert Session([site_of("north", signer=signer)]).send([ring_request(deployment, genuine)])[0].masked.size
    forged = FORGERIES[forgery](deployment, deploy, key)
    with pytest.raises(MalformedError, match=r"not signed by that site|neighbours once"):
        Session([site_of("north", signer=signer)]).send([ring_request(deployment, forged)])


def test_a_sum_needs_a_whole_ring_which_comes_once(deployment):
    signer = signer_of(deployment, "north")
    sound = ring_request(deployment, signer_of(deployment, "south").sign("run", masks.public_key(b"s" * 32)))
    for requests in ([ring_request(deployment, None)], [replace(sound, rings=())], [sound, sound]):
        session = Session([site_of("north", signer=signer)])
        for request in requests[:-1]:
            session.send([request])
        with pytest.raises(MalformedError, match="ring of sites"):
            session.send(requests[-1:])


@pytest.mark.parametrize(("signer", "last"), [("south", Answer), (None, Refusal)])
def test_a_real_site_sends_no_sum_under_the_coordinators_own_key(deployment, signer, last):
    request = ring_request(deployment, signer_of(deployment, signer).sign("run", masks.public_key(b"s" * 32)))
    with impostor(deployment) as fake:
        fake.script = [(1, Describe("run", "rows", "float64", 0)), (2, request)]
        north = deployment.site(SITES[0])
        north.says("not signed by that site" if last is Refusal else "the coordinator ended the stream")
        north.kill()
    assert [type(reply) for reply in fake.conversations[0]] == [Hello, Description, last]
