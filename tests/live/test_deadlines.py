"""Requests that never finish, sent to a server of the test's own on loopback."""

import select
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
import uvicorn

from rulebandit.live.service import deadlines, server

HEAD = b"POST /decisions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
BODY = b'{"context": {}}'
WHOLE = HEAD % len(BODY) + BODY


@pytest.fixture
def connect(client):
    running = uvicorn.Server(server.configured(client.app))
    with server.bind("127.0.0.1", 0) as listener, ExitStack() as connections:
        listener.listen()
        thread = threading.Thread(target=running.run, args=([listener.dup()],))
        thread.start()
        connections.callback(thread.join)
        connections.callback(setattr, running, "should_exit", True)

        def send(data):
            connection = socket.create_connection(listener.getsockname(), timeout=20)
            connections.enter_context(connection).sendall(data)
            return connection

        yield send


def until_closed(connection):
    with suppress(ConnectionResetError):
        while connection.recv(1 << 16):
            pass


def answered(connection):
    answer = b""
    while not answer.endswith(b"}"):
        answer += (piece := connection.recv(1 << 16))
        assert piece
    return int(answer.split()[1])


def test_unfinished_requests_time_out_and_idle_connections_stay(connect, journal, monkeypatch):
    monkeypatch.setattr(deadlines, "REQUEST_SECONDS", 1)
    idle, refused, blank = connect(WHOLE[:-5]), connect(HEAD % (1 << 30)), connect(WHOLE)
    time.sleep(0.05)
    idle.sendall(WHOLE[-5:])
    assert [answered(each) for each in (idle, refused, blank)] == [200, 413, 200]
    blank.sendall(b"\r\n")
    unfinished = [connect(sent) for sent in (b"", WHOLE[:30], WHOLE[:-1], WHOLE + WHOLE[:30])]
    for connection in [*unfinished, refused, blank]:
        until_closed(connection)
    idle.sendall(WHOLE)
    assert answered(idle) == 200
    assert journal.status().decisions == 4


def test_a_trickle_buys_no_time(connect, monkeypatch):
    monkeypatch.setattr(deadlines, "REQUEST_SECONDS", 0.3)
    connection, sent = connect(HEAD % 1000), 0
    while sent < 200 and not select.select([connection], [], [], 0.05)[0]:
        sent += connection.send(b" ")
    assert sent < 200


def test_the_oldest_unfinished_requests_give_way_to_others(connect, monkeypatch):
    monkeypatch.setattr(deadlines, "REQUEST_SECONDS", 600)
    monkeypatch.setattr(deadlines, "MAX_BYTES", 250_000)
    large = HEAD % 100_000 + BODY.ljust(99_999)
    oldest, _, newest = (connect(large) for _ in range(3))
    until_closed(oldest)
    assert answered(connect(WHOLE)) == 200
    newest.sendall(b" ")
    assert answered(newest) == 200
