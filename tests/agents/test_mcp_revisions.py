"""The second generation of the MCP SDK's client, in each way that it has to choose a revision."""

import json

import pytest

import harness
from programs import NODE, reachable_packages


@pytest.mark.parametrize(
    "mode, revision",
    [("legacy", "2025-11-25"), ("auto", "2026-07-28"), ({"pin": "2026-07-28"}, "2026-07-28")],
    ids=["handshake", "probe", "pinned"],
)
def test_the_client_lists_and_calls_every_tool(box, mode, revision):
    calls = [
        ("write_file", {"path": "src/a.txt", "content": "one\ntwo\n"}),
        ("read_file", {"path": "src/a.txt", "offset": 2}),
        ("list_dir", {}),
        ("grep", {"pattern": "^tw"}),
        ("bash", {"command": "echo $CORDON | tee made"}),
        ("bash", {"command": "echo x >.mcp.json"}),
    ]
    client = reachable_packages(box) / "mcp_client.mjs"
    run = box.execute(NODE, client, box.cordon_path, json.dumps(mode), input=json.dumps(calls))
    seen = json.loads(harness.succeeded(run))
    assert seen["revision"] == revision and seen["server"]["name"] == "cordon"
    assert {tool["name"] for tool in seen["tools"]} == {name for name, _ in calls}
    texts = [result["content"][0]["text"] for result in seen["results"]]
    assert texts[1:5] == ["two\n", "src/\n", "src/a.txt:2:two\n", "1\n"]
    assert [result["isError"] for result in seen["results"]] == [False] * 5 + [True]
    assert "cordon: denied write .mcp.json" in texts[5]
    assert (box.project / "made").exists() and not (box.project / ".mcp.json").exists()
