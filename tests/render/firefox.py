"""Drives an installed Firefox over WebDriver BiDi. Playwright drives only its own build."""

import base64
import json
import subprocess
from contextlib import contextmanager
from io import BytesIO

import pypdf
from websockets.sync.client import connect

PREFERENCES = 'user_pref("network.dns.disabled", true);'


def extract_pdf_text(data):
    return " ".join(page.extract_text() for page in pypdf.PdfReader(BytesIO(data)).pages)


class FirefoxTab:
    """A tab, with the method names of Playwright's `Page`. It is its own `mouse` and `keyboard`."""

    def __init__(self, socket):
        self._socket, self._command_id, self._tab = socket, 0, {}
        self.mouse = self.keyboard = self
        self._send_command("session.new", capabilities={})
        context = self._send_command("browsingContext.create", type="tab")["context"]
        self._tab = {"context": context}

    def _send_command(self, method, **parameters):
        self._command_id += 1
        command = {"id": self._command_id, "method": method, "params": self._tab | parameters}
        self._socket.send(json.dumps(command))
        response = json.loads(self._socket.recv(timeout=120))
        assert response["type"] == "success", response
        return response["result"]

    def goto(self, url):
        self._send_command("browsingContext.navigate", url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send_command("browsingContext.setViewport", viewport=size)

    def evaluate(self, expression):
        result = self._send_command(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target=self._tab,
            awaitPromise=False,
        )
        assert result["type"] == "success", result
        return json.loads(result["result"]["value"])

    def move(self, x, y):
        actions = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        source = {"type": "pointer", "id": "mouse", "actions": actions}
        self._send_command("input.performActions", actions=[source])

    def press(self, key):
        value = {"Escape": "\ue00c", "Tab": "\ue004"}[key]
        actions = [{"type": type, "value": value} for type in ("keyDown", "keyUp")]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self._send_command("input.performActions", actions=[source])

    def pdf(self):
        return base64.b64decode(self._send_command("browsingContext.print")["data"])


@contextmanager
def launch_firefox(executable, profile_directory):
    (profile_directory / "user.js").write_text(PREFERENCES)
    command = [executable, "--headless", "--profile", profile_directory]
    command += ["--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if "ws://" in line).split()[-1]
            with connect(f"{url}/session", max_size=None, proxy=None, open_timeout=60) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()
