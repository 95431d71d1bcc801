"""A camera on the loopback interface: just enough of RTSP to send Motion JPEG over its own connection."""

import io
import socket
import struct
import threading
import time

DESCRIPTION = """v=0
o=- 0 0 IN IP4 127.0.0.1
s=camera
c=IN IP4 127.0.0.1
t=0 0
m=video 0 RTP/AVP 26
a=framerate:100
a=control:video
""".replace("\n", "\r\n")


class Camera:
    """Shows each connection the next of its pictures, `frames` times at 100 a second, and then hangs up."""

    def __init__(self, pictures, frames):
        self._pictures, self._frames = pictures, frames
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with self._listener:
            for picture in self._pictures:
                with self._listener.accept()[0] as connection:
                    try:
                        self._answer_until_play(connection)
                        for number in range(self._frames):
                            connection.sendall(_packet(picture, number))
                            time.sleep(0.01)
                    except OSError:
                        pass  # the viewer left

    def _answer_until_play(self, connection):
        requests = connection.makefile("rb")
        method = None
        while method != b"PLAY":
            method = requests.readline().split()[0]
            headers = dict(line.decode().strip().split(": ", 1) for line in iter(requests.readline, b"\r\n"))
            body = DESCRIPTION if method == b"DESCRIBE" else ""
            transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" if method == b"SETUP" else ""
            reply = f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n{transport}"
            connection.sendall(f"{reply}Content-Length: {len(body)}\r\n\r\n{body}".encode())


def _packet(picture, number):
    """A whole frame, as RFC 2435 has it. Its sides must be multiples of 8."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=100, subsampling="4:2:0")
    scan = file.getvalue().partition(b"\xff\xda")[2][12:]
    tables = bytes([1] * 128)  # those of that quality
    last_of_frame, jpeg, halved_colour, tables_follow = 0x80, 26, 1, 255
    header = struct.pack(">BBHII", 0x80, last_of_frame | jpeg, number, 900 * (number + 1), 1)
    header += struct.pack(">IBBBB", 0, halved_colour, tables_follow, picture.width // 8, picture.height // 8)
    packet = header + struct.pack(">HH", 0, len(tables)) + tables + scan
    return b"$\0" + struct.pack(">H", len(packet)) + packet
