"""What opening TLS costs, beside the same requests to nginx through the proxy's splice, or direct."""

import statistics
import subprocess
from functools import partial

import harness
import internet
from bench import Argv, Bench, Result

ALLOW = ["--allow-host", "site.test"]
OPEN = ALLOW + internet.setting("credential.b.hosts=site.test", "credential.b.variable=TOKEN")

# Prints the seconds of the first request, from before the name is looked up, and of each later one.
# It trusts the two certificates that matter, since reading a whole bundle would hide the rest.
CLIENT = """
import os, socket, ssl, sys, time
context = ssl.create_default_context(cafile=os.environ["NODE_EXTRA_CA_CERTS"])
request = f"GET / HTTP/1.1\\r\\nHost: site.test\\r\\nAuthorization: Bearer {os.environ.get('TOKEN')}\\r\\n\\r\\n"
def dial():
    peer = socket.create_connection(("site.test", 443))
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return context.wrap_socket(peer, server_hostname="site.test")
def ask(peer):
    peer.sendall(request.encode())
    while not peer.recv(4096).endswith(b"hello site.test\\n"):
        pass
    return peer
if sys.argv[1] == "hold":
    held = [ask(dial()) for _ in range(100)]
    print("ready", flush=True)
    sys.exit(sys.stdin.read() or 0)
times, peer = [], None
for _ in range(int(sys.argv[1])):
    start = time.perf_counter()
    peer = ask(peer or dial())
    times.append(time.perf_counter() - start)
print(*times)
"""


def client(bench: Bench, options: list[str], word: str) -> Argv:
    return bench.cordon(*options, "--", internet.PYTHON, "-Sc", CLIENT, word)


def request_times(bench: Bench, options: list[str], count: int) -> list[float]:
    output = harness.succeeded(bench.box.execute(*client(bench, options, str(count))))
    return [float(word) for word in output.split()]


def measure_start(bench: Bench) -> None:
    ways = {
        "spliced": bench.cordon(*ALLOW, "--", "true"),
        "opened": bench.cordon(*OPEN, "--", "true"),
    }
    times = bench.time(ways, runs=30)
    work = "Start with a credential"
    bench.report(Result(work, times["opened"], "s", "none", times["spliced"], must=1.03))


def measure_requests(bench: Bench) -> None:
    def first(options: list[str]) -> float:
        return request_times(bench, options, 1)[0]

    def later(options: list[str]) -> float:
        return statistics.median(request_times(bench, options, 300)[1:])

    def first_in_session(options: list[str]) -> float:
        return first([*options, "--session", str(len(options))])

    for work, taker, must in [
        ("a sandbox's first", first, 0.005),
        ("a command's first in a session", first_in_session, 0.005),
        ("a later one", later, 0.0005),
    ]:
        ways = {"spliced": partial(taker, ALLOW), "opened": partial(taker, OPEN)}
        times = bench.sample(ways, rounds=15)
        added = times["opened"] - times["spliced"]
        bench.report(
            Result(f"Time that a credential adds to a request: {work}", added, "s", must=must)
        )


def measure_bulk(bench: Bench, net: internet.Internet) -> None:
    size = 50_000_000 if bench.quick else 500_000_000
    with (net.www / "large").open("wb") as file:
        file.truncate(size)
    fetch = [
        "curl",
        "-sSf",
        "-o",
        "/dev/null",
        "-w",
        "%{speed_download}",
        "https://site.test/large",
    ]

    def rate(argv: Argv) -> float:
        return float(harness.succeeded(bench.box.execute(*argv)))

    ways = {
        "direct": partial(rate, fetch),
        "opened": partial(rate, bench.cordon(*OPEN, "--", *fetch)),
    }
    rates = bench.sample(ways, rounds=7)
    work = "Bulk download over opened TLS"
    bench.report(
        Result(work, rates["opened"], "B/s", "direct TLS", rates["direct"], 0.4, None, True)
    )


def measure_memory(bench: Bench) -> None:
    command = bench.box.spawn(*client(bench, OPEN, "hold"), stdin=subprocess.PIPE)
    command.stdout.readline()
    names = ["cordon-proxy", "cordon-gateway"]
    held = sum(bench.memory(internet.process_named(name, command.pid)) for name in names)
    command.communicate()
    work = "Memory of the proxy and the gateway with 100 opened connections"
    bench.report(Result(work, held, "B", must=20e6))


def run(bench: Bench) -> None:
    net = internet.Internet(bench.box)
    net.nginx()
    bench.box.env |= {"SSL_CERT_FILE": str(net.cert), "TOKEN": "dummy-token-for-the-benchmark"}
    measure_start(bench)
    measure_requests(bench)
    measure_bulk(bench, net)
    measure_memory(bench)
