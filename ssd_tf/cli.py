"""The `ssd-tf` program, and what all commands share: parsing, quiet libraries and exit codes.

A command is a module with a docstring, `add_arguments(parser)` and `run(args)`. It imports heavy
libraries inside `run`, so that `--help` answers at once.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ssd_tf import __version__
from ssd_tf.errors import UserError

COMMANDS = ("demo", "train", "check-data", "evaluate", "predict", "export", "camera")


def run_command(name: str, argv: Sequence[str] | None = None) -> int:
    """Runs one command as a program of its own, and returns its exit code."""
    return main([name, *(sys.argv[1:] if argv is None else argv)])


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ssd-tf", description="Train, export and run SSD detectors.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"ssd_tf.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    args = parser.parse_args(argv)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe's code page lacks most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = args.command(args) or 0
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # As under `| head`. Python would flush again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        cure = 'run `pip install ".[train]"` in the project\'s folder'
        print(f"error: This command needs {error.name}, which is not installed; {cure}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
