"""One standing federation of real processes over TLS. The tests run in order, and each leaves it up for the next."""

import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import grpc
import numpy as np
import polars as pl
import pytest
import yaml

from deployment.federations import SITES, Deployment, timeless
from deployment.launcher import Launcher
from deployment.launcher import until as at_once_until
from s2cfcm import Federation, InputError, RunError
from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.kits import Kits
from s2cfcm_common.protocol.messages import PROTOCOL
from s2cfcm_common.settings.deployment import AnalystSettings
from s2cfcm_common.settings.loading import load
from s2cfcm_common.settings.submission import MAX_JOB_BYTES, MAX_QUEUED
from s2cfcm_proto.v1 import analysts_pb2 as wire
from s2cfcm_proto.v1.analysts_pb2_grpc import AnalystsStub
from s2cfcm_site.connection import TurnedAwayError, knock

# Drawing would take most of the time. The coordinator draws the report of one run.
PLAIN_SITE = "import s2cfcm.deployment.site as own; own.write_report = lambda folder: None"
PLAIN_COORDINATOR = """
import logging, time
import s2cfcm.deployment.coordinator as own
from s2cfcm_coordinator import checkpoints
draw = own.write_report
own.write_report = lambda folder: '"drawn"' in (folder / "summary.json").read_text() and draw(folder)
checkpoints._SECONDS_BETWEEN = 0
class Gate(logging.Handler):
    def handle(self, record):
        while record.fields.get("round") == 2 and Path({gate!r}).exists():
            time.sleep(0.005)
logging.getLogger().addHandler(Gate())
"""
QUICK = {"layout": "rows", "clusters": 3, "features": ["x*"], "table1": False}
ANALYSES = {
    "primary": {"layout": "rows", "features": ["x*"], "describe": ["ward"], "outcomes": ["died"]},
    "two sites": QUICK | {"features": ["x0", "x1", "x2"], "sites": ["south", "north"]},
    "older": QUICK | {"subgroup": ["age >= 40", "ward != c"]},
    "joined": {
        "layout": "rows",
        "features": ["x*", "ward"],
        "classes": {"ill": ["class 1", "class 2"]},
        "categories": {"ward": {"other": ["b", "c"]}},
    },
    "validation": {"layout": "rows", "apply": "primary", "sites": ["west"]},
}


def until(found, what="it"):
    """Each look is a TLS handshake, so they are spaced out."""
    return at_once_until(lambda: found() or time.sleep(0.1), what)


class StandingDeployment(Deployment):
    def __init__(self, launcher, folder):
        super().__init__(launcher, folder)
        shutil.copy(folder / "north.csv", folder / "west.csv")
        for seed, name in enumerate((*SITES, "west")):
            rng, table = np.random.default_rng(seed), pl.read_csv(folder / f"{name}.csv")
            more = {
                "age": rng.integers(20, 90, 80),
                "ward": rng.choice(list("abbca"), 80),
                "died": rng.integers(2, size=80),
            }
            table.with_columns(pl.DataFrame(more)).write_csv(folder / f"{name}.csv")
        self.gate, self.laptop = folder / "gate", folder / "laptop"
        self.kit = shutil.move(self.kits / "analyst", self.laptop / "kit")
        self.analyst = Federation(self.kit)
        self.processes = {}
        self.serve()
        for name in SITES:
            self.attend(name)

    def serve(self):
        self.hub = self.coordinator("--serve", prelude=PLAIN_COORDINATOR.format(gate=str(self.gate)))

    def attend(self, name):
        self.processes[name] = self.site(name, once=False, prelude=PLAIN_SITE)

    def edit(self, site, **policy):
        keys = yaml.safe_load(self.file(site).read_text())
        self.file(site).write_text(yaml.safe_dump(keys | {"policy": keys["policy"] | policy}))

    def run_of(self, run):
        return next(own for own in self.analyst.status()["runs"] if own["run"] == run)

    def reaches(self, run, state, words=""):
        until(lambda: (own := self.run_of(run))["state"] == state and words in own["detail"], lambda: self.run_of(run))

    def halted(self, analyst=None, **keys):
        """A run that stays in its second round until the gate is removed."""
        self.gate.touch()
        rounds = self.hub.output.count('"round": 2,')
        run = (analyst or self.analyst).submit(QUICK | keys)
        self.hub.says('"round": 2,', rounds + 1)
        return run

    def summary(self, run):
        assert [own["state"] for own in self.analyst.wait(run, progress=False)] == ["finished"], self.run_of(run)
        return json.loads((self.out / run / "summary.json").read_bytes())

    def at_site(self, site):
        return json.loads(self.command("status", self.file(site).parent, "--json").ends(0))


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    with closing(Launcher()) as launcher:  # its own, since other tests end all of the shared one's processes
        (folder := tmp_path_factory.mktemp("standing") / "federation").mkdir()
        (folder / "laptop").mkdir()
        yield StandingDeployment(launcher, folder)


def comparable(summary):
    settings = {key: value for key, value in summary["settings"].items() if key != "apply"}
    return timeless(summary) | {"settings": settings}


def test_five_analyses_give_the_results_of_the_one_run_coordinator(standing):
    found = {}
    for name, keys in ANALYSES.items():
        if name == "validation":
            standing.command("kit", "add", standing.kits, "west", "--data", standing.folder / "west.csv").ends(0)
            standing.attend("west")
        (file := standing.laptop / f"{name}.yaml").write_text(yaml.safe_dump(keys | {"name": name}))
        standing.command("submit", standing.kit, file, "--out", standing.laptop / name).ends(0, "Results are in")
        found[name] = json.loads((standing.laptop / name / "summary.json").read_bytes())
    assert found["primary"]["sites"] == list(SITES)
    assert found["older"]["objects"] < [60] * 3
    assert found["joined"]["classes"] == ["class 0", "ill"]
    assert (
        found["validation"]["validation"]["run"] == found["validation"]["settings"]["apply"] == found["primary"]["run"]
    )
    assert str(standing.out) not in json.dumps(found)
    for name in ("model.npz", "table1.csv", "outcomes.csv"):
        assert (standing.laptop / "primary" / name).read_bytes() == (
            standing.out / found["primary"]["run"] / name
        ).read_bytes()

    standing.hub.signal(signal.SIGTERM)
    standing.hub.ends(0)
    for name, keys in ANALYSES.items():
        file, out = standing.file().with_name("once.yaml"), standing.folder / "once" / name
        keys = {"name": name, "listen": standing.address, "sites": list(SITES)} | keys
        keys |= {"apply": str(standing.laptop / "primary")} if "apply" in keys else {}
        file.write_text(yaml.safe_dump(keys))
        standing.command("coordinator", file, "--out", out, prelude=PLAIN_COORDINATOR.format(gate="absent")).ends(0)
        once = json.loads((out / "summary.json").read_bytes())
        assert comparable(once) == comparable(found[name])
        site = standing.folder / once["sites"][0]
        assert len({(site / own["run"] / "memberships.csv").read_bytes() for own in (once, found[name])}) == 1
    standing.serve()
    assert [(own["name"], own["state"]) for own in standing.analyst.status()["runs"]] == [
        (name, "finished") for name in ANALYSES
    ]
    assert all(process.alive for process in standing.processes.values())


def test_status_lists_sites_and_what_they_all_offer(standing):
    standing.edit("east", describe=["died"], subgroups=["age"])
    until(lambda: standing.analyst.status()["columns"]["subgroup"] == ["age"])
    until(lambda: all(own["connected"] for own in standing.analyst.status()["sites"]))
    status = json.loads(standing.command("status", standing.kit, "--json").ends(0))
    assert [own["name"] for own in status["sites"]] == standing.settings().sites
    assert status["columns"]["features"] == ["x0", "x1", "x2", "x3", "x4", "age", "ward"]
    assert status["columns"]["describe"][-1] == "died"
    standing.command("status", standing.kit).ends(0, "north  yes", "x0, x1")
    standing.command("check", standing.kit).ends(0, "admits this analyst")
    standing.command("check", standing.file()).ends(0, "coordinator is running")


def test_a_second_analyst_waits_their_turn_and_cancels_only_their_own(standing):
    standing.command("kit", "add", standing.kits, "Bea", "--analyst").ends(0)
    second = Federation(standing.kits / "analysts/Bea")
    first = standing.halted(name="drawn")
    later, unwanted = second.submit(QUICK | {"name": "later"}), second.submit(QUICK)
    assert [standing.run_of(later)[key] for key in ("state", "detail", "analyst")] == ["queued", "1 ahead", "Bea"]
    with pytest.raises(InputError, match="only its own analyst"):
        second.cancel(first)
    assert second.cancel(unwanted)[0]["state"] == "cancelled"
    standing.gate.unlink()
    assert second.fetch("later", standing.laptop / "later", progress=False)["run"] == later
    second.fetch(first, standing.laptop / "drawn", progress=False)
    assert "<html" in (standing.laptop / "drawn/report.html").read_text()
    assert [own["run"] for own in standing.hub.events("starting a run")][-2:] == [first, later]
    lines = map(json.loads, (standing.folder / "north" / later / "audit.jsonl").read_text().splitlines())
    assert {(line["analyst"], line["analysis"]) for line in lines} == {("Bea", "later")}


def test_a_revoked_analyst_loses_their_runs_and_their_access(standing):
    Kits.open(standing.kits).add_analyst("Cy", None, 9)
    third = Federation(standing.kits / "analysts/Cy")
    running, queued = standing.halted(third), third.submit(QUICK)
    standing.command("kit", "revoke", standing.kits, "Cy").ends(0, "Give revoked.pem in")
    with pytest.raises(RunError, match="has been revoked"):
        third.status()
    standing.gate.unlink()
    for run in (running, queued):
        standing.reaches(run, "cancelled", "revoked")
    until(lambda: standing.at_site("north")["runs"][-1]["state"] == "stopped")
    until(lambda: not (standing.out / running).exists())


def test_an_analyst_cannot_act_as_a_site_nor_a_site_as_an_analyst(standing):
    namesake = Kits.open(standing.kits).add_analyst("north", None, 9)
    with (
        dial(load(namesake / "analyst.yaml", AnalystSettings)) as channel,
        pytest.raises(TurnedAwayError, match="analyst's"),
    ):
        knock(channel)
    site = standing.file("north").parent
    posing = Federation(standing.kit, {"certificate": site / "certificate.pem", "key": site / "private.key"})
    for act in (posing.status, lambda: posing.submit(QUICK), lambda: posing.wait("primary")):
        with pytest.raises(RunError, match="a site's, and not an analyst's"):
            act()
    standing.command("submit", site, standing.experiment, "--no-wait").ends(2, "is a site.yaml")


def test_an_edited_site_refuses_the_next_run_and_the_analyst_hears_why(standing):
    before = standing.file("south").read_text()
    standing.edit("south", layouts=[])
    out = standing.laptop / "refused"
    standing.command("submit", standing.kit, standing.experiment, "--out", out).ends(2, "'south'", "policy.layouts")
    assert not out.exists()
    standing.file("south").write_text(before + "polcy: {epsilon: 1}\n")
    with pytest.raises(InputError, match="'south': its settings cannot be read") as refusal:
        standing.analyst.run(QUICK, out, progress=False)
    assert "polcy" not in str(refusal.value)
    assert standing.analyst.run(QUICK | {"quorum": 2, "sites": SITES}, out, progress=False)["sites"] == [
        "north",
        "east",
    ]
    standing.file("south").write_text(before)


def test_a_run_waits_for_approval_while_others_pass(standing):
    for site in ("north", "south"):
        standing.edit(site, approval=True)
    pair = QUICK | {"sites": ["north", "south"]}
    wanted = standing.analyst.submit(pair | {"name": "wanted", "subgroup": "age > 25"})
    unwanted = standing.analyst.submit(pair | {"name": "un\x1b[2Jwanted", "model": {"epsilon": 3}})
    standing.summary(standing.analyst.submit(QUICK | {"sites": ["east", "west"]}))
    standing.reaches(wanted, "waiting", "approval of 'north', 'south'")
    north = standing.file("north").parent
    shown = standing.command("status", north).ends(
        0, "from analyst", "those with age > 25", "noise of one object's worth", "ε = 3"
    )
    assert "\x1b" not in shown
    kinds = [json.loads(line)["kind"] for line in (standing.folder / "north" / wanted / "audit.jsonl").open()]
    assert set(kinds) == {"Refusal"}
    standing.command("approve", north, "wanted").ends(0, "Approved")
    standing.command("approve", north, "wanted").ends(2, "No run 'wanted' awaits")
    standing.reaches(wanted, "waiting", "approval of 'south'")
    standing.command("approve", standing.file("south"), wanted, unwanted).ends(0)
    standing.command("decline", north, unwanted, "--reason", "Not in the protocol.").ends(0)
    standing.summary(wanted)
    standing.reaches(unwanted, "failed", "Site 'north': It has declined this run. Not in the protocol.")
    status = standing.at_site("north")
    assert [own["state"] for own in status["runs"][-2:]] == ["finished", "declined"]
    assert status["budget"]["runs"] >= 5
    for site in ("north", "south"):
        standing.edit(site, approval=False)


def test_a_sweep_is_a_run_for_each_setting(standing):
    sweep = QUICK | {"sites": ["east", "west"], "sweep": {"clusters": [2, 3], "model.noise": [2]}}
    found = standing.analyst.run(sweep, standing.laptop / "sweep", progress=False)
    rows = pl.read_csv(standing.laptop / "sweep/results.csv")
    assert rows.select("clusters", "state", "found_clusters").rows() == [(2, "failed", None), (3, "finished", 3)]
    assert "3 classes" in rows["error"][0]
    summary = json.loads((standing.laptop / "sweep" / found["runs"][1]["folder"] / "summary.json").read_bytes())
    assert summary["settings"]["model"] == {"noise": 2}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"apply": "../once/primary"}, "There is no run"),
        ({"numbered_as": "/tmp"}, "There is no run"),
        ({"sites": [{"name": "north", "data": "other.csv"}]}, "sites.0"),
        ({"schema": {"scales": "scales.yaml"}}, "schema: unknown key"),
        ({"analyst": "Bea"}, "analyst: unknown key"),
        ({"sites": ["nowhere"]}, "has no 'nowhere'"),
        ({"model": {"peers": {"nowhere": ["north"]}}}, "'nowhere'"),
        ({"features": ["x" * MAX_JOB_BYTES]}, "KiB"),
        ({"name": "\ud800"}, "JSON object"),
    ],
)
def test_the_coordinator_takes_only_data_and_no_path(standing, keys, words):
    submission = wire.Submission(protocol=PROTOCOL, token="once", runs=[{"settings": json.dumps(QUICK | keys)}])
    with dial(load(standing.kit / "analyst.yaml", AnalystSettings)) as channel, pytest.raises(grpc.RpcError) as refusal:
        AnalystsStub(channel).Submit(submission, 60)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert words in refusal.value.details()


def test_mistakes_show_before_anything_is_sent(standing):
    (file := standing.laptop / "wrong.yaml").write_text(
        "layout: rows\nclustrs: 3\nschema: {ignore: [age]}\ncompare: [pooled]\n"
    )
    standing.command("submit", standing.kit, file, "--no-wait").ends(
        2, "line 2: clustrs", "line 3: schema: is each site's own", "line 4: compare"
    )


def test_submitting_loads_nothing_that_computes(standing):
    script = (
        "import sys; sys.modules.update(fcntl=None, resource=None); "
        "from s2cfcm import Federation; import s2cfcm.commands;"
        f"Federation({str(standing.kit)!r}).status();"
        "print({'numba', 'polars', 'scipy', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_kills_lose_no_job_and_repeat_none(standing):
    pair = {"sites": ["north", "east"]}
    expected = timeless(standing.summary(standing.analyst.submit(QUICK | pair)))
    before = len(standing.analyst.status()["runs"])
    runs = [standing.halted(**pair), standing.analyst.submit(QUICK | pair)]
    (file := standing.laptop / "kills.yaml").write_text(yaml.safe_dump(QUICK | pair))
    waiting = standing.command("submit", standing.kit, file, "--out", standing.laptop / "kills")
    waiting.says("2 ahead")
    standing.hub.kill()
    standing.processes["north"].kill()
    with (standing.out / "queue.jsonl").open("a") as queue:
        queue.write('\n{"event": "ended", "ru')
    standing.gate.unlink()

    # The next coordinator dies with a run's results whole, and its queue not yet told.
    dying = "from s2cfcm_coordinator.jobs import JobQueue; JobQueue.end = lambda *_: os.kill(os.getpid(), 9)"
    standing.attend("north")
    standing.coordinator("--serve", prelude=PLAIN_COORDINATOR.format(gate="absent") + dying).ends(-9)
    standing.gate.touch()
    standing.serve()
    standing.hub.says('"round": 2,')
    standing.processes["east"].kill()
    standing.gate.unlink()
    standing.attend("east")
    waiting.ends(0)

    runs.append(json.loads((standing.laptop / "kills/summary.json").read_bytes())["run"])
    assert [own["run"] for own in standing.analyst.status()["runs"][before:]] == runs
    assert all(timeless(standing.summary(run)) == expected for run in runs)
    assert [own["run"] for own in standing.hub.events("starting a run")] == runs[1:]
    for site in pair["sites"]:
        assert [(own["run"], own["state"]) for own in standing.at_site(site)["runs"][-3:]] == [
            (run, "finished") for run in runs
        ]


def test_a_repeated_call_queues_nothing_more_and_the_queue_has_a_limit(standing):
    standing.processes["west"].kill()
    run = wire.SubmittedRun(settings=json.dumps(QUICK | {"sites": ["west"]}))
    with dial(load(standing.kit / "analyst.yaml", AnalystSettings)) as channel:
        submit = AnalystsStub(channel).Submit
        first, again = (submit(wire.Submission(protocol=PROTOCOL, token="same", runs=[run]), 60) for _ in range(2))
        assert first.runs[0].run == again.runs[0].run
        with pytest.raises(grpc.RpcError, match="The queue holds 1 runs"):
            submit(wire.Submission(protocol=PROTOCOL, token="other", runs=[run] * MAX_QUEUED), 60)
    standing.command("kit", "revoke", standing.kits, "west").ends(0)
    standing.reaches(first.runs[0].run, "failed", "'west' is not in the federation")


def test_a_revoked_site_is_out_at_once_and_under_a_supervisor_stays_out(standing):
    ordinary = standing.processes["south"]
    until(lambda: all(own["connected"] for own in standing.analyst.status()["sites"]))
    arguments = "site", standing.file("south"), "--out", standing.folder / "second south", "--supervised"
    supervised = standing.command(*arguments, prelude=PLAIN_SITE)
    ordinary.ends(1, "another process has connected")
    Kits.open(standing.kits).authority.revoke("south")  # the list alone is enough
    shutil.copy(standing.kits / "authority/revoked.pem", standing.kits / "coordinator")
    supervised.says("has been revoked")
    standing.command("kit", "revoke", standing.kits, "south").ends(0)
    assert [own["name"] for own in standing.analyst.status()["sites"]] == ["north", "east"]
    standing.command("kit", "add", standing.kits, "south", "--data", standing.folder / "south.csv").ends(0)
    assert standing.summary(standing.analyst.submit(QUICK))["sites"] == list(SITES)
    assert len(supervised.events("shut out; idle until a new certificate or a restart")) == 1
