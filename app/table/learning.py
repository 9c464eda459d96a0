"""Learning facts from episodes."""

from ...core.api.base import Done
from ...core.api.bridge import ModelResult
from ...core.api.learning import Consolidate, Consolidated, Learning, LearningReport, Spend, SpendReport
from ..operation import Operation

OPERATIONS = [
    Operation(
        "consolidate",
        "Learn facts from pending episodes now.",
        Consolidate,
        Consolidated,
        "consolidation.offline:consolidate",
        slash=True,
        credentials=True,
    ),
    Operation(
        "learning",
        "Show what was captured, what changed, and what was refused and why.",
        Learning,
        LearningReport,
        "consolidation.reports:learning",
        slash=True,
    ),
    Operation(
        "spend",
        "Show model calls, tokens and cost by day and model.",
        Spend,
        SpendReport,
        "consolidation.reports:spend",
        slash=True,
    ),
    Operation(
        "model-result",
        "Return a model's answer to a job.",
        ModelResult,
        Done,
        "consolidation.models.through_pi:model_result",
        cli=False,
    ),
]
