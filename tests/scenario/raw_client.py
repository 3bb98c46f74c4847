"""A client that sends exactly the bytes that a test wants, which libenq never would."""

import socket
import ssl

from harness import CLIENT_PORT, PATIENCE_S

OK, NOT_PERMITTED, QUOTA_EXCEEDED, LIMIT_EXCEEDED = 0, 11, 21, 23
TABLE_FULL, INVALID, SESSION_LOST = 20, 30, 32


def varint(number):
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out + bytes([number]))


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def read_varint(read_byte):
    number = shift = 0
    while (byte := read_byte()) > 0x7F:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def parse(message):
    """Maps each field's number to its last value."""
    fields, stream = {}, iter(message)
    while stream.__length_hint__():
        tag = read_varint(stream.__next__)
        value = 8 if tag & 7 == 1 else read_varint(stream.__next__)
        fields[tag >> 3] = value if tag & 7 == 0 else bytes(next(stream) for _ in range(value))
    return fields


def request(request_id, body, slot=0):
    payload = field(1, request_id) + field(2, slot) + body
    return varint(len(payload)) + payload


def hello(observe=False, session_key=b"", lease_ms=0):
    return field(4, field(1, 1) + field(2, session_key) + field(3, lease_ms) + field(5, observe))


def lock(owner, *arguments, unlock=False, wait_ms=0):
    locks = b"".join(field(3 + unlock, field(1, b"RAW") + field(2, each)) for each in arguments)
    return field(5, field(1, owner) + locks + field(5, wait_ms))


HEARTBEAT = field(8, b"")
GOODBYE = field(9, b"")
STATUS = field(11, field(1, b""))
LIST = field(12, field(1, b""))


def tls_context(folder, ca_folder=None):
    """For the certificate in a folder of `enqctl setup`; with None, for no certificate."""
    context = ssl.create_default_context(cafile=(ca_folder or folder) / "ca.pem")
    if folder:
        context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context


class RawClient:
    def __init__(self, address, port=CLIENT_PORT, tls=None):
        self.socket = socket.create_connection((address, port), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address)
        self.last_id = 0

    def take(self, count):
        data = bytearray()
        while len(data) < count:
            if not (more := self.socket.recv(count - len(data))):
                raise ConnectionResetError("the server closed the connection")
            data += more
        return data

    def send(self, body, slot=0):
        self.last_id += 1
        self.socket.sendall(request(self.last_id, body, slot))

    def receive_frame(self):
        return self.take(read_varint(lambda: self.take(1)[0]))

    def receive(self):
        """The next reply's fields."""
        return parse(self.receive_frame())

    def call(self, body, slot=0):
        """Returns the result, and keeps the whole reply."""
        self.send(body, slot)
        self.reply = self.receive()
        return self.reply.get(2, OK)

    def greet(self, **options):
        assert self.call(hello(**options)) == OK
        return self

    def status(self):
        """The fields of the server's own enq.Status."""
        assert self.call(STATUS) == OK
        return parse(parse(parse(self.reply[6])[9])[1])

    @property
    def session_key(self):
        """Just after greet()."""
        return parse(parse(self.reply[6])[6])[2]

    def wait_closed(self):
        """Reads whatever comes until the server ends the connection."""
        try:
            while self.socket.recv(1 << 20):
                pass
        except (ConnectionError, ssl.SSLError):
            pass

    def close(self):
        self.socket.close()
