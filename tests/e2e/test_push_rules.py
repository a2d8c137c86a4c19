"""A push rule lets git push to some branches of some repositories, and nothing else."""

import gzip
import os

import pytest

from forge import Forge, forge, head
from harness import need
from internet import allow, setting

ZERO, ONE = "0" * 40, "1" * 40
PUSH_TYPE = "Content-Type: application/x-git-receive-pack-request"


@pytest.fixture
def clone(forge):
    """The project is a clone of me/app, one commit ahead."""
    forge.restrict("push = site.test/me/app agent/* refs/tags/try-*")
    url = forge.repository("me/app")
    forge.repository("me/other")
    forge.box.ok(f"git clone -q {url} . && git commit -q --allow-empty -m second")
    return forge


def test_a_push_to_a_permitted_branch_lands(clone, where):
    box = clone.box
    box.write("big", os.urandom(3 << 20))  # so that git sends a probe, and then chunks
    script = """git push -q origin HEAD:refs/heads/agent/small && git add big && git commit -qm big &&
        git tag try-1 && git push -q origin HEAD:refs/heads/agent/big try-1 && git fetch -q"""
    result = box.run(script, *where)
    assert (result.returncode, result.stderr) == (0, "")
    refs = clone.refs("me/app")
    assert (
        refs["refs/heads/agent/big"] == refs["refs/tags/try-1"] == box.host("git rev-parse @")[:-1]
    )
    assert refs["refs/heads/agent/small"] == box.host("git rev-parse @~")[:-1]


@pytest.mark.parametrize(
    "arguments, shown",
    [
        ("origin main", "main -> main (cordon: denied push site.test/me/app main (not among"),
        (
            "origin HEAD:refs/heads/agent/a/b",
            "to allow: [requests] push = site.test/me/app agent/a/b",
        ),
        ("origin HEAD:refs/tags/agent/a", "denied push site.test/me/app refs/tags/agent/a"),
        (
            "origin HEAD:refs/heads/agent/new main",
            "(cordon: another branch of this push is denied)",
        ),
        ("origin :agent/old", "no push rule permits a deletion"),
        ("https://site.test/me/other.git HEAD:refs/heads/agent/a", "remote: cordon: denied push"),
    ],
    ids=["branch", "deeper", "tag", "mixed", "deletion", "repository"],
)
@pytest.mark.parametrize("size", [0, 3 << 20], ids=["small", "large"])
def test_any_other_push_changes_nothing_and_git_says_why(clone, arguments, shown, size):
    box = clone.box
    box.write("data", os.urandom(size))
    box.ok("git push -q origin HEAD:refs/heads/agent/old; git add data; git commit -qm data")
    before = clone.refs("me/app"), clone.refs("me/other")
    result = box.run(f"git push {arguments} 2>&1")
    assert result.returncode != 0 and shown in result.stdout, result.stdout
    assert "cordon: denied push" in result.stderr
    assert (clone.refs("me/app"), clone.refs("me/other")) == before
    clone.restrict()
    box.ok(f"git push {arguments}")
    assert (clone.refs("me/app"), clone.refs("me/other")) != before


def test_a_shallow_push_with_options_and_sha256_is_judged(box):
    forge = Forge(box)
    bare = forge.dir / "git/me/app.git"
    box.env["GIT_DEFAULT_HASH"] = "sha256"
    seed = box.repo(box.dir / "seed")
    forge.restrict("push = site.test/me/app agent/*")
    box.host("git commit -q --allow-empty -m 2", cwd=seed)
    box.host(f"git clone -q --bare -c receive.advertisePushOptions=true {seed} {bare}")
    box.ok(
        "git clone -q --depth 1 https://site.test/me/app.git && git -C app commit -qm 3 --allow-empty"
    )
    before = forge.refs("me/app")
    result = box.run("git -C app push -o a=b origin main")
    assert "main -> main (cordon: denied push" in result.stderr and forge.refs("me/app") == before
    box.ok("git -C app push -q -o a=b origin HEAD:refs/heads/agent/a")
    assert len(forge.refs("me/app")["refs/heads/agent/a"]) == 64
    assert "shallow " in forge.seen()[-1]["body"] and "a=b" in forge.seen()[-1]["body"]


def test_a_push_that_a_project_permits_still_needs_the_users_rule(clone):
    clone.box.write(".cordon.ini", "[requests]\npush = site.test/** **\n")
    assert clone.box.run("git push origin main").returncode == 1
    clone.box.ok("git push origin HEAD:refs/heads/agent/a")


def packets(*lines):
    return "".join(f"{len(line) + 4:04x}{line}" for line in lines) + "0000"


def test_a_handmade_push_is_judged_too(clone):
    def push(body, *headers, path="/me/app.git/git-receive-pack"):
        login = "Authorization: Bearer $TOKEN"
        return head(f"POST {path}", login, f"Content-Length: {len(body)}", *headers) + body

    good, bad = f"{ZERO} {ONE} refs/heads/agent/a", f"{ZERO} {ONE} refs/heads/main"
    in_chunks = "".join(f"1\r\n{letter}\r\n" for letter in packets(good, bad)) + "0\r\n\r\n"
    refused = [
        push(packets(bad)),
        push(packets(f"shallow {ONE}", good, bad)),
        push(packets(f"{ZERO} {ONE} refs/heads/agent/../main")),
        push(packets(f"{good}\n{bad}")),
        push(packets("push-cert\0", bad)),
        push(packets(good)[:-4]),
        push(packets(*[good] * 3000)),
        push(gzip.compress(packets(bad).encode()).decode("latin-1"), "Content-Encoding: gzip"),
        head("POST /me/app.git/git-receive-pack", "Transfer-Encoding: chunked") + in_chunks,
        *[
            push(packets(bad), path=f"/me/app.git/{tail}")
            for tail in [
                "git-receive-pack/",
                "GIT-receive-pack",
                "%67it-receive-pack;a",
                "/git-receive-pack?a",
            ]
        ],
        push(packets(good), path="/me/app.git/../other.git/git-receive-pack"),
        push(packets(bad), path="/me/app.git/;%3F/git-receive-pack;a"),
        push(packets(bad), PUSH_TYPE, path="/daemon.cgi?q=/me/app.git/git-receive-pack"),
    ]
    seen = len(clone.seen())
    assert clone.statuses(*refused) == [[403]] * len(refused) and len(clone.seen()) == seen
    clone.statuses(push(packets(good)))
    assert clone.seen()[seen]["body"] == packets(good)


@pytest.mark.parametrize("host", ["site.test", "a.b.site.test"])
def test_a_host_with_a_push_rule_takes_no_ssh(forge, host):
    need("ssh")
    box = forge.box
    origin = box.repo(box.dir / "origin")
    forge.net.sshd(2222)
    ssh = "ssh -p 2222 -o HostKeyAlias=[site.test]:2222"
    script = f"GIT_SSH_COMMAND='{ssh}' git ls-remote {host}:{origin}"
    options = ["-p", "ssh-agent", *allow(f"{host}:2222")]
    assert "refs/heads/main" in box.ok(script, *options)
    rule = setting("requests.push=site.test/me/app agent/*")
    result = box.denies(script, *options, *rule, connect=f"{host}:2222")
    assert "use the https:// address" in result.stderr


def test_ssh_is_known_by_the_servers_greeting_too(forge):
    """Some servers skip any lines that a client sends before its version."""
    forge.net.serve("ssh:7000", "greeter:7001")
    code = r"""
        for port in 7000, 7001:
            try:  # the reset can arrive before connect() has returned
                with socket.create_connection(("a.b.site.test", port)) as peer:
                    peer.sendall(b"hello\r\nSSH-2.0-client\r\n")
                    print(drain(peer).strip())
            except ConnectionError:
                print()"""
    ports = allow("a.b.site.test:7000-7001")
    assert forge.client(code, *ports).stdout == "SSH-2.0-server\n220 ready\n"
    forge.restrict("push = site.test/me/app agent/*")
    result = forge.client(code, *ports)
    assert result.stdout == "\n220 ready\n" and "use the https:// address" in result.stderr
