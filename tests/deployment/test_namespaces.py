"""Four machines, as network namespaces joined by virtual cables; and a disk that is really full.

The namespaces have no names and no way out, and they end with the processes that hold them.
"""

import subprocess
import time
from contextlib import ExitStack

import pytest

from deployment.federations import SITES

HUB = "192.0.2.1"
HOLD = ("sh", "-c", "echo; exec cat")


class Namespace:
    def __init__(self, stack, *unshare):
        holder = subprocess.Popen([*unshare, *HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.enter_context(holder)
        assert holder.stdout.readline()
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--preserve-credentials"]

    def ip(self, *commands):
        subprocess.run([*self.enter, "--net", "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def prelude(self, kind):
        return f"""
import ctypes
for kind in "user", {kind!r}:
    assert ctypes.CDLL(None).setns(os.open(f"/proc/{self.pid}/ns/{{kind}}", os.O_RDONLY), 0) == 0
"""


def require(*command):
    try:
        subprocess.run(["unshare", "--map-root-user", *command], check=True, capture_output=True, text=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        pytest.skip(f"namespaces are not allowed here: {getattr(error, 'stderr', error)}")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("kind", ["rows", "columns"])
def test_a_link_is_cut_and_restored_in_mid_run(deploy, stack, kind):
    require("--net", "true")
    deployment, hub = deploy(kind, host=HUB), Namespace(stack, "unshare", "--map-root-user", "--net")
    hub.ip("link set lo up", f"address add {HUB}/32 dev lo")
    sites = {}
    for number, name in enumerate(SITES, 10):
        machine = Namespace(stack, *hub.enter, "unshare", "--net")
        hub.ip(
            f"link add name {name} type veth peer name cable netns {machine.pid}",
            f"address add {HUB} peer 192.0.2.{number} dev {name}",
            f"link set dev {name} up",
        )
        machine.ip("link set lo up", f"address add 192.0.2.{number} peer {HUB} dev cable", "link set cable up")
        direct = "os.environ['no_grpc_proxy'] = '192.0.2.1'"
        sites[name] = deployment.site(name, prelude=machine.prelude("net") + direct)
    coordinator = deployment.paused(2, prelude=hub.prelude("net"))
    peers = {entry["site"]: entry["peer"] for entry in coordinator.events("site connected")}
    assert all(f"192.0.2.{number}" in peers[name] for number, name in enumerate(SITES, 10))

    hub.ip("link set dev east down", "link set dev south down")
    sites["south"].kill()  # unseen by the coordinator, whose thread waits on the dead stream
    deployment.release()
    time.sleep(0.7)
    assert len(coordinator.events("round")) == 2
    hub.ip("link set dev east up", "link set dev south up")
    sites["south"] = deployment.site("south", prelude=machine.prelude("net") + direct)
    deployment.finishes(coordinator)
    for site in sites.values():
        site.ends(0)


def test_a_full_disk_is_a_clear_error_and_the_run_resumes(deployment, stack):
    disk = deployment.folder / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
    require("--mount", *mount)
    machine = Namespace(stack, "unshare", "--map-root-user", "--mount")
    subprocess.run([*machine.enter, "--mount", *mount], check=True)
    seen, inside = type(disk)(f"/proc/{machine.pid}/root{disk}"), machine.prelude("mnt")
    deployment.sites(once=False)
    deployment.out = disk / "results"
    coordinator = deployment.paused(2, prelude=inside)
    saved = {entry: entry.read_bytes() for entry in seen.glob("results/checkpoint/[!.]*")}
    with pytest.raises(OSError, match="No space left"):
        (seen / "ballast").write_bytes(bytes(5 << 20))
    deployment.release()
    coordinator.ends(1, "No space left on device")
    assert {entry: entry.read_bytes() for entry in seen.glob("results/checkpoint/[!.]*")} == saved
    (seen / "ballast").unlink()
    coordinator = deployment.coordinator("--resume", prelude=inside)
    deployment.out = seen / "results"
    deployment.finishes(coordinator)
