"""Real processes, killed and starved: no run is lost and no result changes."""

import json
import os
import random
import resource
import signal
import socket
from pathlib import Path

import pytest

from deployment.chaos import FAULTS, Chaos
from deployment.federations import METHODS, SITES, expected, simulated, simulated_results
from deployment.launcher import file_size_limit, until

KILL_AT = """
import {module} as module
real, calls = module.{name}, []
def fatal(*arguments, **options):
    if {when}:
        os.kill(os.getpid(), 9)
    calls.append(1)
    return real(*arguments, **options)
module.{name} = fatal
"""
LAST_MOMENTS = {
    "before any result moves": KILL_AT.format(
        module="s2cfcm_common.storage.folders", name="_replace_results", when=True
    ),
    "before the summary moves": KILL_AT.format(
        module="pathlib", name="Path.replace", when="arguments[1].parts[-2:] == ('results', 'summary.json')"
    ),
    "before the checkpoint goes": KILL_AT.format(
        module="s2cfcm_common.storage.folders", name="_discard", when="arguments[0].exists()"
    ),
    "when all is written": KILL_AT.format(module="s2cfcm.display", name="conclude", when=True),
}
WAIT_ONLY_FOR_TWO = """
import threading, time
from s2cfcm_coordinator.server import Server
real = Server.exchange
def expire(server):
    while sum(seat.reply is not None for seat in server._seats.values()) < 2:
        time.sleep(0.005)
    with server._lock:
        server.deadline = 0.001
        server._answered.notify_all()
def exchange(server, number, requests, replay_logs):
    server.deadline = 600
    if len(requests) == 3:
        threading.Thread(target=expire, args=[server]).start()
    return real(server, number, requests, replay_logs)
Server.exchange = exchange
"""  # the deadline passes once two sites have replied, however slow this machine is
NO_LEDGER_FILE = """
from s2cfcm_site.ledger import Ledger
Ledger.save = lambda ledger: None
"""
PAUSE = """
import time
from s2cfcm_coordinator.checkpoints import Checkpoints
real, calls = Checkpoints.append, []
def append(checkpoints, *arguments, **options):
    real(checkpoints, *arguments, **options)
    checkpoints.save()
    calls.append(1)
    if len(calls) == 4:
        print("paused", flush=True)
        while not Path({gate!r}).exists():
            time.sleep(0.005)
Checkpoints.append = append
"""


def paused_simulation(deployment, *arguments):
    (gate := deployment.folder / "gate").unlink(missing_ok=True)
    simulation = deployment.command(*arguments, prelude=PAUSE.format(gate=str(gate)))
    simulation.says("paused")
    return simulation


def site_processes(party):
    def children(pid):
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    return children(children(party.pid)[0])


def running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def change(table, cells=1):
    original = table.read_text()
    table.write_text(original.replace(",0.", ",1.", cells))
    return lambda: table.write_text(original)


@pytest.mark.parametrize("kind", METHODS)
def test_kills_and_cuts_change_nothing(deploy, kind):
    struck, outcome = Chaos(deploy(kind), random.Random(kind)).run(FAULTS)
    assert struck
    assert outcome == "kept"


def test_sites_may_start_first_and_all_parties_may_die_at_once(deployment):
    sites = deployment.sites()
    for site in sites.values():
        site.says("no connection to the coordinator")
    assert not (deployment.folder / "north" / "audit.jsonl").exists()  # nothing has left
    for party in (deployment.paused(3), *sites.values()):
        party.kill()
    deployment.coordinator().ends(2, "unfinished run", "--resume")
    coordinator, sites = deployment.coordinator("--resume"), deployment.sites()
    deployment.finishes(coordinator)
    assert coordinator.events("round")[0]["round"] > 1
    for name, site in sites.items():
        site.ends(0)
        assert json.loads((deployment.run_folder(name) / "summary.json").read_bytes())["site"] == name


@pytest.mark.parametrize("moment", LAST_MOMENTS)
def test_a_coordinator_killed_as_it_ends_resumes(deployment, moment):
    sites = deployment.sites()
    deployment.coordinator(prelude=LAST_MOMENTS[moment]).ends(-9)
    for site in sites.values():
        site.ends(0)
    deployment.finishes(deployment.coordinator("--resume", deadline=0.1))


@pytest.mark.parametrize("moment", LAST_MOMENTS)
def test_a_simulation_killed_as_it_ends_resumes(deployment, moment):
    run = ("run", deployment.experiment, "--out", deployment.out, "--in-process")
    deployment.command(*run, prelude=LAST_MOMENTS[moment]).ends(-9)
    deployment.command(*run, "--resume").ends(0)
    assert simulated_results(deployment.out) == simulated()
    assert not list(deployment.out.glob("checkpoint")) + list(deployment.folder.rglob(".draft*"))


def test_a_simulation_of_processes_resumes_unless_its_input_changed(deployment):
    run = ("run", deployment.experiment, "--out", deployment.out)
    simulation = paused_simulation(deployment, *run)
    os.kill(site_processes(simulation)[0], signal.SIGKILL)
    deployment.release()
    simulation.ends(1, "'north'", "its process died", "--resume")
    simulation = paused_simulation(deployment, *run, "--resume")
    sites = site_processes(simulation)
    assert len(sites) == 3
    simulation.kill()
    until(lambda: not any(map(running, sites)), "the end of the sites")
    deployment.command(*run, "--resume", seed=1).ends(2, "'seed'", "changed")
    restore = change(deployment.folder / "east.csv")
    deployment.command(*run, "--resume").ends(2, "'east'", "changed")
    restore()
    deployment.command(*run, "--resume").ends(0)
    assert simulated_results(deployment.out) == simulated()


def test_resuming_a_replacement_does_not_return_the_results_that_it_replaces(deployment):
    deployment.sites(once=False)
    deployment.finishes(deployment.coordinator())
    first = deployment.run_folder("north")
    deployment.coordinator().ends(2, "earlier run's results")
    deployment.coordinator("--resume", sites="[north, east]").ends(2, "earlier run's results")
    deployment.paused(1, "--overwrite").kill()
    deployment.finishes(deployment.coordinator("--resume"))
    assert deployment.run_folder("north") != first


def test_changed_settings_and_data_are_refused_and_the_checkpoint_is_kept(deployment):
    sites = deployment.sites()
    deployment.paused(3).kill()
    saved = deployment.checkpoint()
    deployment.coordinator("--resume", model__self_trust=0.5).ends(2, "'model'", "changed")
    with socket.create_server(("127.0.0.1", 0)) as taken:  # it must not get as far as listening
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        deployment.coordinator("--resume", sites="[north, east]", listen=listen).ends(2, "'sites'", "changed")
    assert deployment.checkpoint() == saved
    sites["east"].kill()
    restore, east = change(deployment.folder / "east.csv", 20), deployment.site("east")
    deployment.coordinator("--resume").ends(2, "'east'", "changed")
    east.ends(1, "changed")
    restore()
    deployment.site("east")
    coordinator = deployment.coordinator("--resume")
    deployment.finishes(coordinator)
    assert coordinator.events("round")[0]["round"] > 1


def test_a_silent_site_is_named_and_stops_the_run_resumably(deployment):
    sites = deployment.sites()
    deployment.paused().kill()
    sites["south"].signal(signal.SIGSTOP)
    deployment.coordinator("--resume", deadline=1).ends(1, "'south'", "deadline of 1 s", "--resume")
    sites["south"].signal(signal.SIGCONT)
    deployment.finishes(deployment.coordinator("--resume"))


def test_a_quorum_goes_on_and_says_so(deployment):
    present = SITES[:2]
    deployment.coordinator(quorum=2, deadline=0.2).ends(1, "No reply from")
    deployment.sites(present)
    deployment.paused(2, "--resume", quorum=2, prelude=WAIT_ONLY_FOR_TWO).kill()
    deployment.coordinator("--resume", quorum=2).ends(0, "A quorum of 2 of the 3 sites went on without 'south'")
    found, wanted = deployment.results(present), expected("rows", present)
    assert found["summary"].pop("notes")[1:] == wanted["summary"]["notes"]
    assert found["summary"] | {key: wanted["summary"][key] for key in ("notes", "findings")} == wanted["summary"]
    assert all(found[site] == wanted[site] for site in present)


def test_a_run_resumes_after_every_certificate_is_reissued(deployment):
    sites = deployment.sites()
    for party in (deployment.paused(), *sites.values()):
        party.kill()
    deployment.command("kit", "reissue", deployment.kits).ends(0)
    deployment.sites()
    deployment.finishes(deployment.coordinator("--resume"))


def test_sigterm_stops_both_parties_cleanly(deployment):
    sites = deployment.sites()
    coordinator = deployment.paused()
    coordinator.signal(signal.SIGTERM)
    coordinator.ends(1, "Stopped by SIGTERM", "--resume")
    assert [entry.name for entry in deployment.out.iterdir()] == ["checkpoint"]
    assert not list(deployment.folder.glob(".draft*"))
    coordinator = deployment.paused(3, "--resume")
    sites["north"].signal(signal.SIGTERM)
    sites["north"].ends(0, '"stopped"')
    deployment.site("north")
    deployment.release()
    deployment.finishes(coordinator)


def test_a_full_disk_at_the_coordinator_damages_nothing(deployment):
    deployment.sites(once=False)
    deployment.paused().kill()
    saved = deployment.checkpoint()
    full = deployment.coordinator("--resume", prelude=file_size_limit(len(saved["state.npz"]) // 2))
    full.wait()
    until(lambda: "Error" in full.output)
    full.ends(1, "File too large", "Nothing was replaced")
    assert deployment.checkpoint() == saved
    deployment.finishes(deployment.coordinator("--resume"))


def test_a_site_that_cannot_log_sends_nothing_and_goes_on_when_it_can(deployment):
    deployment.sites(SITES[1:])
    north = deployment.site("north", once=False, prelude=file_size_limit(300) + NO_LEDGER_FILE)
    coordinator = deployment.coordinator()
    north.says("Nothing is sent unless it is logged")
    (audit,) = deployment.folder.glob("north/*/audit.jsonl")
    assert [json.loads(line) for line in audit.read_text().splitlines()]
    assert coordinator.alive
    resource.prlimit(north.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    deployment.finishes(coordinator)
