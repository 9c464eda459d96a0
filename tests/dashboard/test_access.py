"""Who may use the dashboard."""

from urllib.parse import urlsplit

import httpx
import pytest


@pytest.fixture
def link(lore):
    return lore.run("dashboard", open=False).url


def post(client, link, operation, origin=None, **request):
    base = link.partition("?")[0]
    headers = {"Origin": origin or f"http://{urlsplit(link).netloc}"}
    return client.post(f"{base}op/{operation}", json={"request": request}, headers=headers)


def test_nothing_is_read_or_changed_without_the_token(lore, link):
    episode = lore.add_episode("the heron")
    base = link.partition("?")[0]
    assert urlsplit(link).hostname == "127.0.0.1"
    with httpx.Client(trust_env=False) as stranger:
        pages = [base, f"{base}app.js", f"{base}?token=guess", f"{base}?token="]
        assert {stranger.get(page).status_code for page in pages} == {401}
        assert post(stranger, link, "list").status_code == 401
        assert post(stranger, link, "forget", id=episode.id).status_code == 401
    assert lore.store.journal.get(episode.id)


def test_the_token_works_once_and_becomes_a_strict_cookie(link):
    with httpx.Client(trust_env=False) as user, httpx.Client(trust_env=False) as second:
        page = user.get(link)
        assert {"HttpOnly", "SameSite=strict", f"Path={urlsplit(link).path}"} <= {
            *page.headers["set-cookie"].split("; ")
        }
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert "unsafe" not in page.headers["content-security-policy"]
        assert post(user, link, "list").json()["reply"]["total"] == 0
        assert second.get(link).status_code == 401


def test_other_sites_and_other_operations_are_refused_even_with_the_cookie(link):
    base = link.partition("?")[0]
    with httpx.Client(trust_env=False) as user:
        user.get(link)
        refusals = [
            post(user, link, "list", origin="http://127.0.0.1:1"),
            user.post(f"{base}op/list", json={}),
            user.get(base, headers={"Host": "rebound.example"}),
            user.options(f"{base}op/list", headers={"Origin": "http://other.example"}),
        ]
        assert {refusal.status_code for refusal in refusals} == {403}
        assert not [name for refusal in refusals for name in refusal.headers if name.startswith("access-control")]
        assert post(user, link, "import").status_code == 404
        assert user.get(f"{base}..%2Fsite.py").status_code == 404


def test_a_page_that_the_agent_opened_acts_as_the_user(lore):
    episode = lore.add_episode("the heron")
    link = lore.run("dashboard", {"in_agents_shell": True}, open=False).url
    with httpx.Client(trust_env=False) as user:
        user.get(link)
        post(user, link, "pin", id=episode.id)
    assert lore.run("show", id=episode.id).memory.pinned
