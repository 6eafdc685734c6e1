"""The `rulebandit` command. Each command imports its heavy libraries only when it runs."""

import os
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from rulebandit import __version__
from rulebandit.cli.apply import apply
from rulebandit.cli.demo import demo
from rulebandit.cli.evaluate import evaluate
from rulebandit.cli.export import export
from rulebandit.cli.learn import learn
from rulebandit.cli.reproduce import reproduce
from rulebandit.cli.run import run
from rulebandit.cli.serve import serve
from rulebandit.core.errors import InputError

_COMPILING = "compiling for this computer; later runs will start sooner"
_INTERRUPTED = 130

app = typer.Typer(
    help="Learn which action to take in which situation from reward alone, as short rules.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(run)
app.command()(learn)
app.command()(evaluate)
app.command()(apply)
app.command()(serve)
app.command()(export)
app.command()(reproduce)


@app.callback(invoke_without_command=True)
def before_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        print(f"rulebandit {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
    elif "--help" not in sys.argv and context.invoked_subcommand != "apply":
        # Importing Numba takes a while, and neither a command's help nor `apply` needs it.
        from rulebandit.core.jit import on_first_compile

        on_first_compile(lambda: print(_COMPILING, file=sys.stderr))


def main() -> None:
    """Run the command; a user's mistake ends in one line and exit status 2."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        status = app(prog_name="rulebandit", standalone_mode=False)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "rulebandit")
        _refuse(f"{error.format_message()} (see {command} --help)")
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except InputError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("out of memory; try fewer rows, columns or runs")
    if status == _INTERRUPTED:
        sys.stdout.flush()
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(status)  # a normal exit would wait for any thread that is still compiling
    sys.exit(status)


def _refuse(message: str) -> NoReturn:
    print("error:", *map(str.strip, message.splitlines()), file=sys.stderr)
    sys.exit(2)
