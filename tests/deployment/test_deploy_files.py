"""The commands in deploy/, run as written but for where their folders are."""

import shlex
import shutil
import signal
from pathlib import Path

import pytest
import yaml

from deployment.federations import SITES, free_port, plant_secret, results
from s2cfcm import Federation

DEPLOY = Path(__file__).parents[2] / "deploy"


def compose(deployment, party):
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"][party]
    mounts = (volume.partition("}/")[2].split(":") for volume in service["volumes"])
    places = {inside: deployment.folder / outside for outside, inside, *_ in mounts}
    return service["command"], places


def kubernetes(deployment, party):
    *_, workload = yaml.safe_load_all(
        (DEPLOY / "kubernetes" / f"{'site' if party in SITES else party}.yaml").read_text()
    )
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    (home := deployment.folder / "pods" / party / "data").mkdir(parents=True)
    if party in SITES:
        shutil.copy(deployment.folder / f"{party}.csv", home / "table.csv")
    places = {mount["mountPath"]: home.with_name(mount["name"]) for mount in container["volumeMounts"]}
    del places["/tmp"]
    (places["/results"] / "lost+found").mkdir(parents=True)
    kit = deployment.file(party if party in SITES else None).parent
    return container["args"], places | {"/kit": kit, "0.0.0.0:9470": f"127.0.0.1:{free_port()}"}


def systemd(deployment, party, instance=""):
    role = "site" if party in SITES else party
    unit = DEPLOY / "systemd" / f"s2cfcm-{role}{instance}.service"
    (line,) = (line for line in unit.read_text().splitlines() if line.startswith("ExecStart="))
    kit = deployment.file(party if party in SITES else None).parent
    places = {f"/etc/s2cfcm/{role}": kit, "/var/lib/s2cfcm": deployment.folder / "state" / party}
    return shlex.split(line.replace("%i", "spring"))[1:], places


def placed(argument, places):
    key, equals, value = argument.rpartition("=")
    inside = next((inside for inside in places if value.startswith(inside)), None)
    assert inside or not value.startswith("/"), f"nothing is mounted for {argument}"
    return f"{key}{equals}{places[inside]}{value.removeprefix(inside)}" if inside else argument


@pytest.mark.parametrize("platform", [compose, kubernetes, systemd])
def test_the_commands_run_a_federation(deployment, platform):
    commands = {}
    for party in ("coordinator", *SITES):
        arguments, places = platform(deployment, party)
        commands[party] = [placed(argument, places) for argument in arguments]
    outs = {party: Path(command[command.index("--out") + 1]) for party, command in commands.items()}
    for site in SITES:
        plant_secret(site, outs[site])
    fetched = deployment.folder / "fetched"
    parties = [deployment.command(*command) for command in commands.values()]
    run = Federation(deployment.kits / "analyst").run(deployment.experiment, fetched, progress=False)["run"]
    assert results(fetched, {site: outs[site] / run for site in SITES}) == deployment.expected
    for party in parties:
        party.signal(signal.SIGTERM)
        party.ends(0)


def test_the_unit_for_one_run_finds_it_finished_after_a_reboot(deployment):
    arguments, places = systemd(deployment, "coordinator", "@")
    command = [placed(argument, places) for argument in arguments]
    deployment.sites()
    deployment.command(*command).ends(0)
    deployment.command(*command).ends(0, "already finished")
