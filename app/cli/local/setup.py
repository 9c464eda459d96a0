"""`pi-lore setup`: the way in for someone who installed the wheel."""

import json
import shutil

import click

from ....core.errors import LoreError, UnavailableError
from ....core.paths import config_path
from ....core.text import printable
from ...registration import bridge_folder, is_built_by_bridge, register
from ..running import json_option


@click.command("setup")
@json_option
def command(as_json: bool) -> None:
    """Register with Pi and fetch the embedding model."""
    is_new = not is_built_by_bridge() and register()
    if not as_json:
        click.echo("Registered with Pi. An open Pi needs /reload." if is_new else "Already registered with Pi.")
        if not shutil.which("pi"):
            click.echo("Pi is not on your PATH. Install it with `npm install -g @earendil-works/pi-coding-agent`.")
    model = _fetch_model()
    if as_json:
        click.echo(json.dumps({"registered": True, "bridge": str(bridge_folder()), "model": model}))
    else:
        click.echo(f"The embedding model {printable(model)} is ready." if model else "No local model is needed.")


def _fetch_model() -> str | None:
    from ....core.settings.loader import load_settings
    from ....memory.embedding.model_files import fetch

    settings = load_settings(config_path()).embedding
    if settings.provider != "onnx":
        return None
    try:
        fetch(settings)
    except LoreError:
        raise
    except Exception as error:
        raise UnavailableError(
            f"Pi has the bridge, but {settings.model} could not be fetched ({type(error).__name__}). "
            "Recall goes by keyword until it is. Check the network and run `pi-lore setup` again."
        ) from error
    return settings.model
