"""The `s2cfcm` command. Each command imports its work when called, so that `--help` is quick."""

import os
import signal
import sys

import typer

from s2cfcm.commands import cluster, demo, deploy, kits, node, predict, report, run, segment
from s2cfcm.commands.options import Stopped
from s2cfcm_common.errors import S2CFCMError

app = typer.Typer(
    help="Federated semi-supervised fuzzy clustering.\n\nExample: s2cfcm demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(run.run)
app.command()(run.schema)
app.command()(cluster.cluster)
app.command()(predict.predict)
app.command()(segment.segment)
app.command()(report.report)
app.command()(kits.provision)
app.add_typer(kits.kit, name="kit")
app.command()(deploy.coordinator)
app.command()(deploy.site)
app.add_typer(node.node, name="node")
app.command()(deploy.check)
app.command()(deploy.preview)


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise Stopped("Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach the user as our own messages
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    try:
        app(prog_name="s2cfcm")
    except S2CFCMError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer objects, features or clusters, or set precision: float32.")
    except Stopped as cause:
        sys.exit(f"Interrupted by {cause}. No results were written.")
