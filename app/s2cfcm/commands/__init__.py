"""The `s2cfcm` command. Each command imports its work when called, so that `--help` is quick."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated, Any

import typer

from s2cfcm.commands import cluster, demo, deploy, jobs, kits, node, predict, report, run, segment
from s2cfcm.commands.options import Stopped
from s2cfcm_common.errors import InputError, S2CFCMError

app = typer.Typer(
    help="Federated semi-supervised fuzzy clustering.\n\nExample: s2cfcm demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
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
app.command()(jobs.submit)
app.command()(jobs.status)
app.command()(jobs.fetch)
app.command()(jobs.cancel)
app.command()(jobs.approve)
app.command()(jobs.decline)
app.add_typer(node.node, name="node")
app.command()(deploy.check)
app.command()(deploy.preview)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"s2cfcm {version('s2cfcm')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _lay_out_help(command: Any) -> None:
    """Keep each example on one line, so that it can be pasted, and each command's job whole in the list."""
    command.short_help = command.help.partition("\n\n")[0]
    command.help = command.help.replace("\nExample: ", "\n\b\nExample: ")
    for subcommand in getattr(command, "commands", {}).values():
        _lay_out_help(subcommand)


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise Stopped("Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach the user as our own messages
    gc.set_threshold(50_000)  # collecting while libraries load, or at the exit, takes a quarter of a short command
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale has β
    command = typer.main.get_command(app)
    _lay_out_help(command)
    try:
        command(prog_name="s2cfcm")
    except S2CFCMError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if error.filename is None:
            raise
        print(f"Error: {error.filename}: {error.strerror}. Check the path and its permissions.", file=sys.stderr)
        sys.exit(InputError.exit_status)
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer objects, features or clusters, or set precision: float32.")
    except Stopped as cause:
        sys.exit(f"Interrupted by {cause}. No results were written.")
