"""The `jaxtex` command. Each subcommand is a module with a `run`, imported only when it is used."""

import importlib
import logging
from collections.abc import Sequence

from jaxtex.cli.arguments import parser
from jaxtex.cli.console import USER_ERRORS, complain


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, and returns its exit status."""
    args = parser().parse_args(argv)
    # The decoders warn about oddities in files that they can read. That would hide our messages.
    for decoder in ("tifffile", "imagecodecs"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    try:
        return importlib.import_module(f"jaxtex.cli.{args.command}").run(args)
    except BrokenPipeError:  # The reader of our output, such as `head`, has closed it.
        return 141
    except USER_ERRORS as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        return 130
