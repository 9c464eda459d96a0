"""`pi-lore skill`."""

from importlib.resources import files

import click

from ....core.client import Answer
from ..running import json_option, print_answer


@click.command("skill")
@json_option
def command(as_json: bool) -> None:
    """Print the guide to when an agent should use the tools, ready to append to an AGENTS.md."""
    skill = files("pi_lore.pi").joinpath("skills", "pi-lore", "SKILL.md").read_text(encoding="utf-8")
    guide = skill.split("---\n", 2)[2].strip()
    print_answer(Answer({"text": guide}, guide), as_json)
