"""Running a deployment: `check`, `preview`, logs, metrics, proxies, and sites that stay up."""

import http.client
import json
import shutil
import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from deployment.federations import SITES, free_port
from deployment.impostor import impostor
from s2cfcm.deployment import authority
from s2cfcm.deployment.checks import check
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.loading import load


def scrape(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    connection.close()
    return {sample.name: sample.value for family in text_string_to_metric_families(text) for sample in family.samples}


def failures(path, *overrides):
    return {finding.subject: finding.text for finding in check(path, overrides) if finding.exit_status}


def test_a_site_stays_up_for_further_runs_through_a_proxy(deployment):
    proxy = deployment.relay(proxy=True)
    north = deployment.site("north", once=False, proxy=f"http://ann:hidden@{proxy.address}")
    # On loopback the environment's proxy is passed by.
    unused = deployment.relay(proxy=True)
    deployment.sites(SITES[1:], once=False, prelude=f"os.environ['https_proxy'] = 'http://{unused.address}'")
    deployment.finishes(deployment.coordinator())
    first = deployment.run_folder("north")
    deployment.coordinator("--overwrite", sites="[east, south]").ends(0)
    deployment.finishes(deployment.coordinator("--overwrite"))
    north.says("finished a run", 2)
    assert sorted(deployment.folder.glob("north/*/report.html")) == sorted(
        {first / "report.html", deployment.run_folder("north") / "report.html"}
    )
    assert proxy.requests[0].startswith(f"CONNECT {deployment.address} ")
    assert "Basic YW5uOmhpZGRlbg==" in proxy.requests[0]
    assert "hidden" not in north.output
    assert not unused.requests


def test_logs_are_json_and_metrics_follow_the_run(deployment):
    ports = free_port(), free_port()
    north, _ = deployment.site("north", once=False, metrics=f"127.0.0.1:{ports[0]}"), deployment.sites(SITES[1:])
    coordinator = deployment.paused(3, metrics=f"127.0.0.1:{ports[1]}")
    at_site, at_hub = map(scrape, ports)
    assert (at_site["s2cfcm_in_run"], at_site["s2cfcm_runs"]) == (1, 0)
    assert (at_hub["s2cfcm_sites_connected"], at_hub["s2cfcm_rounds"]) == (3, 3)
    assert at_hub["s2cfcm_objective"] == deployment.expected["summary"]["history"][2]["objective"]
    deployment.site("east").ends(2, "is in use by another s2cfcm command")
    elsewhere = "site", deployment.file("east"), "--out", deployment.folder / "elsewhere"
    deployment.command(*elsewhere, metrics=f"127.0.0.1:{ports[0]}").ends(1, "Cannot serve metrics")
    deployment.coordinator("--overwrite").ends(1, "Cannot listen")
    assert (deployment.out / "checkpoint").exists()
    deployment.release()
    deployment.finishes(coordinator)
    north.says("finished a run")
    assert (scrape(ports[0])["s2cfcm_in_run"], scrape(ports[0])["s2cfcm_runs"]) == (0, 1)
    assert all({"time", "level", "event"} <= json.loads(line).keys() for line in north.output.splitlines())


def test_an_ordinary_site_process_stops_cleanly_and_stays_light(deployment):
    command = [sys.executable, "-m", "s2cfcm", "site", deployment.file("north"), "--out", deployment.folder / "north"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as site:
        try:
            deployment.sites(SITES[1:])
            deployment.coordinator().ends(0)
            with open(f"/proc/{site.pid}/maps") as maps:  # noqa: PTH123
                assert not [line for line in maps if "/sklearn/" in line or "/matplotlib/" in line]
        finally:
            site.terminate()
        events = [json.loads(line)["event"] for line in site.stderr]
    assert (site.returncode, events[-1]) == (0, "stopped")
    assert deployment.results()["north"] != deployment.expected["north"]  # it drew a secret of its own
    assert (deployment.folder / "north/noise.secret").stat().st_mode & 0o777 == 0o600


def test_a_kit_holds_the_experiments_noise_as_the_sites_own_least(deployment):
    kits = deployment.folder / "noisy"
    arguments = "provision", deployment.experiment, "--address", deployment.address, "--out", kits
    deployment.command(*arguments, model__noise=3).ends(0)
    assert load(kits / "sites/north/site.yaml", SiteSettings).policy.noise == 3


def test_a_site_needs_somewhere_to_write(deployment):
    (deployment.folder / "north").touch()
    deployment.site("north").ends(2, "cannot be written to")


def test_preview_shows_what_a_run_sends(deployment):
    out = deployment.folder / "preview.jsonl"
    deployment.command("preview", deployment.file("north"), "--out", out).ends(0, "What would leave")
    deployment.sites()
    deployment.finishes(deployment.coordinator())
    shown = {json.loads(line)["kind"] for line in out.read_text().splitlines()}
    sent = {json.loads(line)["kind"] for line in (deployment.run_folder("north") / "audit.jsonl").open()}
    assert shown >= sent - {"Farewell"}


def test_check_passes_a_sound_deployment(deployment):
    deployment.command("check", deployment.experiment).ends(
        0, "80 objects, 5 features", "labels of the classes 'class 0'", "The same at every site"
    )
    deployment.command("check", deployment.file()).ends(0, "sites may dial 127.0.0.1, localhost")
    deployment.coordinator().says("listening")
    deployment.command("check", deployment.file("north")).ends(0, "admits this site as 'north'", "worth 3 objects")
    deployment.command("check", deployment.file("north"), policy__min_support=0).ends(0, "single objects may leave")
    deployment.command("check", deployment.file("north"), policy__noise=0).ends(0, "may give records away")
    deployment.command("check", deployment.file("north"), policy__epsilon=2).ends(0, "a budget of ε = 2 ")
    deployment.command("check", deployment.file("north"), data="absent.csv").ends(2, "FAILED data", "ok     connection")


def test_check_finds_bad_data(deploy, deployment):
    north = deployment.folder / "north.csv"
    assert "'height'" in failures(deployment.file("north"), "features=[height]")["data"]
    north.write_text(north.read_text().replace("x0", "other", 1))
    assert "features" in failures(deployment.experiment)
    assert "'west'" in failures(deployment.experiment, "model.peers={west: [east]}")["sites"]
    columns = deploy("columns")
    (columns.folder / "north.csv").write_text("x,y\n1,2\n3,5\n4,4\n")
    assert "id column" in failures(columns.file("north"))["data"]
    assert "id column" in failures(columns.experiment)["north"]


@pytest.mark.parametrize(
    ("party", "file", "taken_from", "subject", "words"),
    [
        ("north", "private.key", "own/sites/east", "credentials", "is not the key"),
        ("north", "authority.pem", "other/sites/north", "credentials", "was not issued by"),
        ("north", "certificate.pem", None, "credentials", "not a usable PEM certificate"),
        ("north", "id.secret", None, "id secret", "not a usable id secret"),
        (None, "revoked.pem", "other/coordinator", "revocations", "another authority's"),
        (None, "[cp][er]*.[pk]e?", "own/sites/east", "names", "not a coordinator's"),
    ],
)
def test_check_finds_mixed_up_files(deploy, deployment, party, file, taken_from, subject, words):
    for path in deployment.file(party).parent.glob(file):
        if taken_from:
            whose, _, kit = taken_from.partition("/")
            shutil.copy((deployment if whose == "own" else deploy()).kits / kit / path.name, path)
        else:
            path.write_text("short")
    assert words in failures(deployment.file(party))[subject]


def test_check_finds_open_keys_and_dates(deployment, monkeypatch):
    kits = Kits.open(deployment.kits)
    deployment.file("north").with_name("private.key").chmod(0o644)
    assert "chmod 600" in failures(deployment.file("north"))["credentials"]
    kits.renew("north", None, days=3)
    assert (
        "renew it soon" in {finding.subject: finding.text for finding in check(deployment.file("north"))}["credentials"]
    )
    for slack, days, words in ((9, -2, "expired on"), (-2, 9, "not valid until")):
        monkeypatch.setattr(authority, "_CLOCK_SLACK", timedelta(slack))
        kits.renew("north", None, days)
        assert words in failures(deployment.file("north"))["credentials"]


def test_check_finds_what_stops_a_connection(deploy, deployment):
    north = deployment.file("north")
    assert "cannot be reached" in failures(north)["connection"]
    with socket.create_server(("127.0.0.1", deployment.port)):
        assert "Cannot listen" in failures(deployment.file())["listen"]
    with impostor(deployment, deploy().kits / "coordinator"):
        assert "not trusted" in failures(north)["connection"]
    with impostor(deployment) as fake:
        fake.skew = 3600
        assert "NTP" in failures(north)["connection"]
        fake.protocol += 1
        assert "protocol" in failures(north)["connection"]
    deployment.coordinator(sites="[east, south]").says("listening")
    assert "not one of this run's sites" in failures(north)["connection"]
    Kits.open(deployment.kits).revoke("east")
    assert "revoked" in failures(deployment.file("east"))["connection"]
