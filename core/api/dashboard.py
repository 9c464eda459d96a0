"""Opening the dashboard, and what its overview shows beyond status."""

from pydantic import Field

from .base import Data, Reply, Request


class DashboardRequest(Request):
    open: bool = True
    """Open the link in a browser."""


class DashboardLink(Reply):
    url: str

    def render(self) -> str:
        return f"The dashboard is at {self.url}\nThat link works once. Run this again for another."


class OverviewRequest(Request):
    days: int = Field(default=30, ge=1, le=90)
    all_projects: bool = False


class ProjectChoice(Data):
    id: str
    name: str
    root: str


class ProjectChoices(Reply):
    current: str
    projects: list[ProjectChoice]


class Overview(Reply):
    days: list[str]
    """ISO dates, oldest first."""
    added: dict[str, list[int]]
    """For each kind, how many of today's memories date from each of those days."""
    sizes: dict[str, int]
    """Bytes on disk, by part of the store."""
