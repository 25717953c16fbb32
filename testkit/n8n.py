"""A real n8n on loopback, driven as its editor drives it. docs/n8n.md says how to install one."""

import os
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from testkit.process import HOST, Server, free_port, wait_until

FOLDER_VARIABLE = "MEMTOOLS_TEST_N8N"
_OFF = """DIAGNOSTICS VERSION_NOTIFICATIONS VERSION_NOTIFICATIONS_WHATS_NEW TEMPLATES DYNAMIC_BANNERS PERSONALIZATION
HIRING_BANNER LICENSE_AUTO_RENEW COMMUNITY_PACKAGES VERIFIED_PACKAGES UNVERIFIED_PACKAGES
MCP_COMMUNITY_NODE_DISCOVERY"""
_MODULES_OFF = (
    "community-packages,mcp-registry,instance-ai,agents,otel,insights,workflow-builder,quick-connect,external-secrets"
)


def installed() -> Path | None:
    """The folder that holds node_modules/n8n."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder).resolve() if folder and Path(folder, "node_modules/n8n").is_dir() else None


def postgres_login(url: str) -> dict[str, Any]:
    """A URL as the fields of n8n's Postgres credential."""
    parts = urlsplit(url)
    login = {"host": parts.hostname, "port": parts.port, "database": parts.path[1:]}
    return {**login, "user": parts.username, "password": parts.password or ""}


class N8n(Server):
    """`proxy_url` is a loopback server that refuses everything. Whatever n8n would send elsewhere goes there."""

    ready_line = "Editor is now accessible"
    patience = 300

    def __init__(self, folder: Path, database_url: str, proxy_url: str) -> None:
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self._folder = folder
        self._environment = {
            "PATH": f"{folder / 'node/bin'}{os.pathsep}{os.environ['PATH']}",
            **dict.fromkeys(("N8N_LISTEN_ADDRESS", "N8N_HOST", "N8N_RUNNERS_BROKER_LISTEN_ADDRESS"), HOST),
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "N8N_LICENSE_SERVER_URL"), proxy_url),
            **{f"N8N_{feature}_ENABLED": "false" for feature in _OFF.split()},
            **{f"DB_POSTGRESDB_{name.upper()}": str(value) for name, value in postgres_login(database_url).items()},
            "DB_TYPE": "postgresdb",
            "NO_PROXY": f"{HOST},localhost",
            "N8N_PORT": str(self.port),
            "N8N_RUNNERS_BROKER_PORT": str(free_port()),
            "N8N_SECURE_COOKIE": "false",
            "N8N_ENCRYPTION_KEY": "not-a-real-key",
            "N8N_DISABLED_MODULES": _MODULES_OFF,
        }

    def _command(self) -> list[str | Path]:
        return ["node", self._folder / "node_modules/n8n/bin/n8n", "start"]

    def _spawn(self, command: list[str | Path], stdout: Any) -> subprocess.Popen[bytes]:
        environment = {**self._environment, "N8N_USER_FOLDER": str(self.directory)}
        return super()._spawn(command, stdout, env=environment)


class Editor:
    """The calls that n8n's editor makes, as the owner of a new n8n."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False)

    def set_up(self) -> None:
        owner = {"email": "owner@example.com", "firstName": "Test", "lastName": "Owner", "password": "Not-real-1"}
        self._post("owner/setup", owner)

    def add_credential(self, name: str, type: str, /, **data: Any) -> dict[str, Any]:
        """Returns what a node that uses it has under "credentials"."""
        return {type: {"id": self._post("credentials", {"name": name, "type": type, "data": data})["id"], "name": name}}

    def save(self, workflow: dict[str, Any]) -> dict[str, Any]:
        return self._post("workflows", {"name": uuid.uuid4().hex, "settings": {"executionOrder": "v1"}, **workflow})

    def publish(self, workflow: dict[str, Any]) -> str:
        """Returns the workflow's id once its hooks answer."""
        saved = self.save(workflow)
        self._post(f"workflows/{saved['id']}/activate", {"versionId": saved["versionId"]})
        for path in filter(None, map(_hook, workflow["nodes"])):
            wait_until(lambda path=path: self._is_served(path), f"n8n to serve {path}")
        return saved["id"]

    def unpublish(self, id: str) -> None:
        self._post(f"workflows/{id}/deactivate", {})

    def _is_served(self, path: str) -> bool:
        """Asks with a method that the hook does not have, so that the workflow does not run."""
        time.sleep(0.2)
        return "Did you mean" in self.http.patch(path).text

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        response = self.http.post(f"/rest/{path}", json=body)
        assert response.is_success, f"n8n refused {path}: {response.text}"
        return response.json()["data"]


def _hook(node: dict[str, Any]) -> str | None:
    match node["type"].rpartition(".")[2]:
        case "chatTrigger":
            return f"/webhook/{node['webhookId']}/chat"
        case "webhook":
            return f"/webhook/{node['parameters']['path']}"
        case "mcpTrigger":
            return f"/mcp/{node['parameters']['path']}"
    return None
