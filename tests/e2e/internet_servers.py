"""Small servers for the network tests: ADDRESS KIND:PORT... An ADDRESS of @NAME is abstract."""

import socket
import struct
import sys
import threading


def echo(client):
    """Its last word comes after the client has stopped sending."""
    while data := client.recv(1 << 16):
        client.sendall(data)
    client.sendall(b"bye")


def greeter(client):
    client.sendall(b"220 ready\n")
    client.shutdown(socket.SHUT_WR)
    sink(client)


def ssh(client):
    """It gets no further than its greeting."""
    client.sendall(b"SSH-2.0-server\r\n")
    client.shutdown(socket.SHUT_WR)
    sink(client)


def resetter(client):
    client.recv(1)
    client.sendall(b"partial")
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def sink(client):
    total = 0
    while data := client.recv(1 << 16):
        total += len(data)
    print(total)


def squid(client):
    """As Squid does, it quotes the request in its error page."""
    request = client.recv(1 << 16)
    client.sendall(b"HTTP/1.1 503 Unavailable\r\nX-Squid-Error: ERR_DNS_FAIL 0\r\n\r\n" + request)


def handle(service, client):
    with client:
        service(client)


def accept(service, listener):
    while True:
        threading.Thread(target=handle, args=(service, listener.accept()[0])).start()


def no_such_name(server):
    while True:
        query, client = server.recvfrom(512)
        print(query[12:].hex())
        server.sendto(query[:2] + b"\x85\x83" + query[4:], client)


def start(address, kind, port):
    if kind == "dns":
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind((address, port))
        return threading.Thread(target=no_such_name, args=(server,)).start()
    if address.startswith("@"):
        listener = socket.create_server("\0" + address[1:], family=socket.AF_UNIX)
    else:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, port), family=family, backlog=2048)
    return threading.Thread(target=accept, args=(globals()[kind], listener)).start()


if __name__ == "__main__":
    for word in sys.argv[2:]:
        start(sys.argv[1], word.split(":")[0], int(word.split(":")[1]))
    print("ready")
    threading.Event().wait()
