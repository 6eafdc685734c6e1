"""The `rulebandit` command. Each command imports its heavy libraries only when it runs."""

import sys

import typer

from rulebandit.core.errors import InputError

app = typer.Typer(
    help="Learn which action to take in which situation from reward alone, as short rules.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.callback()
def options() -> None:
    pass


def main() -> None:
    """Run the command; a user's mistake ends in one line and exit status 2."""
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
