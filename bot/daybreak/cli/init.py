"""`daybreak init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the project.")] = Path(),
    url: Annotated[
        str | None,
        typer.Option("--slack-url", metavar="URL", help="The public address for commands over HTTP, not Socket Mode."),
    ] = None,
) -> None:
    """Write a starter config, report files and a Slack app manifest. Files that exist are kept."""
    import json

    from daybreak.core.bundled import BUNDLED
    from daybreak.service.manifest import slack_manifest

    starters = [BUNDLED / "config.toml", *sorted((BUNDLED / "reports").glob("*.toml"))]
    files = {folder / path.relative_to(BUNDLED): path.read_text(encoding="utf-8") for path in starters}
    files[folder / "slack-manifest.json"] = json.dumps(slack_manifest(url=url), indent=2) + "\n"
    for path, text in files.items():
        if path.exists():
            print(f"Kept  {path}")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path}")
    print(f"\nNext, name your table or file in {folder / 'config.toml'}, and run `daybreak check` in that folder.")
