"""A camera on the loopback interface: just enough of RTSP to send raw RGB (RFC 4175) over its own connection."""

import socket
import struct
import threading
import time

DESCRIPTION = """v=0
o=- 0 0 IN IP4 127.0.0.1
s=camera
c=IN IP4 127.0.0.1
t=0 0
m=video 0 RTP/AVP 96
a=rtpmap:96 raw/90000
a=fmtp:96 sampling=RGB; width={width}; height={height}; depth=8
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
                        self._answer_until_play(connection, picture)
                        for number in range(self._frames):
                            connection.sendall(_packet(picture, number))
                            time.sleep(0.01)
                    except OSError:
                        pass  # the viewer left

    def _answer_until_play(self, connection, picture):
        requests = connection.makefile("rb")
        method = None
        while method != b"PLAY":
            method = requests.readline().split()[0]
            headers = dict(line.decode().strip().split(": ", 1) for line in iter(requests.readline, b"\r\n"))
            body = DESCRIPTION.format(width=picture.width, height=picture.height) if method == b"DESCRIBE" else ""
            transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" if method == b"SETUP" else ""
            reply = f"RTSP/1.0 200 OK\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n{transport}"
            connection.sendall(f"{reply}Content-Length: {len(body)}\r\n\r\n{body}".encode())


def _packet(picture, number):
    """A whole frame, which must be under 8 KB."""
    last_of_frame, has_next_line = 0x80, 0x8000
    header = struct.pack(">BBHIIH", 0x80, last_of_frame | 96, number, 900 * (number + 1), 1, 0)
    for line in range(picture.height):
        header += struct.pack(">HHH", 3 * picture.width, line, has_next_line * (line + 1 < picture.height))
    packet = header + picture.tobytes()
    return b"$\0" + struct.pack(">H", len(packet)) + packet
