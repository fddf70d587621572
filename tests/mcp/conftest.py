import json
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client

from claimbook.mcp.server import RecordServer


class SyncClient:
    """A blocking wrapper of the SDK's client."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def list_tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def call_tool(self, name, on_progress=None, **arguments):
        """Return the JSON result of a tool that must succeed."""
        result = self.portal.call(self.client.call_tool, name, arguments, None, on_progress)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    def get_error(self, name, **arguments):
        """Return the message of a tool that must fail."""
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@pytest.fixture
def connect(book):
    """A function that connects to `server`, by default one in this process with `flags`."""
    with start_blocking_portal() as portal, ExitStack() as stack:

        def connect_client(server=None, mode="auto", **flags):
            client = Client(server or RecordServer(book.root, **flags), mode=mode)
            return SyncClient(
                portal, stack.enter_context(portal.wrap_async_context_manager(client))
            )

        yield connect_client
