"""The command line. Exit status 1 is a failed experiment or a regression; 2 is invalid input."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from benchbox.cli import cache, data, init, plugins, runs
from benchbox.cli.console import print_notice
from benchbox.errors import ExperimentError, InputError, is_disk_full
from benchbox.runtime.openblas import OPENBLAS_SETTINGS

app = App(
    name="benchbox",
    help="Evaluate music recommenders: datasets × signals × recommenders × metrics.",
    version=lambda: version("benchbox-music"),
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
for command in runs.run, runs.report, runs.compare, runs.export, data.app, plugins.app, cache.app:
    app.command(command)
app.command(plugins.list_plugins, name="list")
app.command(init.init_suite, name="init")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale cannot show † or ±
    if arguments is None:  # called as the entry point of the process
        gc.set_threshold(100_000)  # the default slows imports by a fifth
        os.environ |= OPENBLAS_SETTINGS | os.environ
        atexit.register(gc.freeze)  # otherwise the exit takes most of a second
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return 2
    except InputError as error:
        print_notice(str(error))
        return 2
    except ExperimentError as error:
        print_notice(str(error))
        return 1
    except KeyboardInterrupt:
        print_notice("Interrupted. Finished experiments are cached: rerun the command to resume.")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if not is_disk_full(error):
            print_notice(f"{error.filename}: {error.strerror}." if error.filename else str(error))
            return 2
        print_notice(
            f"The disk is full ({error.strerror or error}). Finished work is cached. Free space "
            "(benchbox cache prune) or choose another --cache-dir, and run again."
        )
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
