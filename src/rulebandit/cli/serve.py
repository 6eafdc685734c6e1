"""`rulebandit serve`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulebandit.core.errors import InputError
from rulebandit.core.extras import import_extra


def serve(
    folder: Annotated[Path, typer.Argument(help="Holds the journal. Created if it is new.")],
    actions: Annotated[
        str | None, typer.Option(metavar="A,B", help="What a new journal chooses among.")
    ] = None,
    candidates: Annotated[
        bool,
        typer.Option(
            "--candidates", help="Start a journal with no actions: each request brings candidates."
        ),
    ] = False,
    agent: Annotated[
        Path | None, typer.Option(help="Start a new journal from this agent.npz instead.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="RULEBANDIT_TOKEN", help="A secret that every caller must send."),
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long a reward may take. At first 600."),
    ] = None,
    default_reward: Annotated[
        float | None,
        typer.Option(
            help="The reward of a decision that gets none. Unless it is given, 0 or the lowest "
            "reward reported, whichever is lower."
        ),
    ] = None,
    explore: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="The share of decisions made at random, so that the log can judge other "
            "policies. At first 0.02.",
        ),
    ] = None,
    keep_days: Annotated[
        float | None,
        typer.Option(
            help="Delete older decisions, from the agent's memory too. Default: keep all."
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For the random choices.")] = None,
) -> None:
    """Make decisions over HTTP, and learn from the rewards that are reported later."""
    for module in ("fastapi", "uvicorn", "httptools", "prometheus_client"):
        import_extra(module, "serve")
    from rulebandit import load
    from rulebandit.live.journal import Journal
    from rulebandit.live.service import server
    from rulebandit.live.service.access import is_loopback
    from rulebandit.live.service.app import create_app
    from rulebandit.live.trainer import warm_up
    from rulebandit.report.status import status_page

    token = (token or "").strip()
    if not (token or is_loopback(host)):
        raise InputError(
            f"other computers could reach {host!r}; set a secret in RULEBANDIT_TOKEN or --token"
        )
    start: Any = load(agent) if agent else None
    # The port is taken first, so that one in use leaves no new folder behind.
    with server.bind(host, port) as listener, Journal(
        folder,
        None if actions is None else [name.strip() for name in actions.split(",")],
        candidates=candidates,
        agent=start,
        wait=wait,
        default_reward=default_reward,
        explore=explore,
        keep_days=keep_days,
        seed=seed,
    ) as journal:  # fmt: skip

        def announce(address: str) -> None:
            print(f"serving {folder} at {address}, with the API described at {address}/docs")
            if not journal.is_new:
                print(f"carrying on after {journal.status().decisions:,} decisions")
            if agent and not journal.is_new:
                print(f"the journal keeps its own agent; serve a new folder to start from {agent}")
            if journal.takes_candidates:
                print("each request brings its candidates")
            else:
                print(f"actions: {', '.join(map(str, journal.actions))}")
            print(f"{100 * journal.explore:g}% of decisions are spread evenly over them")
            print(
                f"a decision with no reward in {journal.wait:g} s gets {journal.default_reward:g}"
            )
            kept = "for ever" if keep_days is None else f"for {keep_days:g} days"
            print(f"decisions are kept {kept}", flush=True)

        warm_up(journal.takes_candidates)
        server.run(create_app(journal, status_page, token), listener, announce)
