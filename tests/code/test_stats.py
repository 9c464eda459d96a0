import json

from pi_lore.app.describe import describe
from pi_lore.app.table import operations
from pi_lore.memory.litellm_loader import load_litellm
from pi_lore.memory.stats import Stats


def test_statistics_add_up_by_operation_and_by_day(lore):
    call = lore.call(now="2026-03-02T12:00:00Z")
    stats, token = lore.store.part(Stats), "ghp_" + "a1B2" * 9
    for ms in range(1, 101):
        stats.record("recall", call.project.id, call.now, ms, query="port" if ms > 1 else token)
    stats.record("turn-start", call.project.id, call.now - 86_400, 7, tokens_injected=300)
    stats.record("compress", "another project", call.now, 1, tokens_saved=900)
    stats.record_cache(hits=3, misses=1)
    lore.restart()

    reply = lore.run("stats", {"now": call.caller.now})
    assert [tuple(row.model_dump().values()) for row in reply.latency] == [
        ("recall", 100, 50, 95),
        ("turn-start", 1, 7, 7),
    ]
    assert [(top.query, top.count) for top in reply.top_queries] == [("port", 99), ("[secret]", 1)]
    assert [(day.day, day.tokens_injected) for day in reply.series] == [("2026-03-01", 300), ("2026-03-02", 0)]
    assert (reply.tokens_saved, reply.embedding_cache.hit_rate) == (0, 0.75)
    assert lore.run("stats", {"now": call.caller.now}, all_projects=True).tokens_saved == 900


def test_tool_declarations_stay_within_their_budget():
    tools = [tool for operation in operations().values() if (tool := describe(operation)["tool"])]
    declared = [
        {
            "type": "function",
            "function": {"name": t["name"], "description": t["description"], "parameters": t["schema"]},
        }
        for t in tools
    ]
    assert 0 < len(tools) <= 9
    assert len(load_litellm().encode(model="gpt-4", text=json.dumps(declared))) <= 1400
