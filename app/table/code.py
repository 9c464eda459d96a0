"""Code search."""

from ...core.api.code import CodeReply, CodeRequest, IndexReply, IndexRequest, TaskContext, TaskContextRequest
from ..operation import Operation, Tool

OPERATIONS = [
    Operation(
        "code",
        "Search the project's code by keyword, symbol or meaning.",
        CodeRequest,
        CodeReply,
        "workspace.code.search:code",
        slash=True,
        tool=Tool(
            "code_search",
            "code",
            "Find code in this project by question, keywords or symbol; cheaper than grep and reading files. "
            'path: folder or glob. job, with no query: "start" indexes, an id polls.',
            ("query", "limit", "path", "job"),
        ),
        positional=("query",),
        batch=True,
    ),
    Operation(
        "index",
        "Start, poll or list the jobs that index the project's code.",
        IndexRequest,
        IndexReply,
        "workspace.code.search:index",
        slash=True,
        positional=("job",),
    ),
    Operation(
        "task-context",
        "Gather the code and the memories for a task, within a token budget.",
        TaskContextRequest,
        TaskContext,
        "workspace.task_context:task_context",
        tool=Tool(
            "memory_context",
            "code",
            "Start a task: its relevant code and related memories in one call, within maxTokens.",
            ("query", "max_tokens", "mode"),
        ),
        positional=("query",),
    ),
]
