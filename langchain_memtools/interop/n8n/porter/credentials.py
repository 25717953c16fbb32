"""A tool's credential. Exports hold only its name, so each part of it becomes an environment variable."""

from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.program import label
from langchain_memtools.interop.n8n.porter.source import call, mapping, snake_case
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable


def authentication(writer: FunctionWriter) -> dict[str, str]:
    """What to add to a request's "headers", "query" or "auth". Raises `Untranslatable` for other schemes."""
    node, program = writer.node, writer.program
    scheme = node.choice("authentication", "none")
    if scheme == "genericCredentialType":
        scheme = node.choice("genericAuthType", "none")
    credential = node.credential()

    def env(part: str) -> str:
        wanted = f"{snake_case(credential) or label(node)}_{snake_case(part)}".upper()
        return program.env(wanted, f'the {part} of the credential of "{node.name}"', (credential or node, scheme, part))

    match scheme:
        case "none":
            return {}
        case "httpBasicAuth":
            return {"auth": f"({env('user')}, {env('password')})"}
        case "httpHeaderAuth" | "headerAuth":
            return {"headers": mapping([(env("header name"), env("header value"))])}
        case "httpQueryAuth":
            return {"query": mapping([(env("parameter name"), env("parameter value"))])}
        case "multipleHeadersAuth":
            return {"headers": call("n8n.from_json", env("headers JSON"))}
        case "oAuth2Api" | "mcpOAuth2Api":
            program.hazard(node, "n8n renews its OAuth2 token; the program sends the one that is in the environment")
        case "predefinedCredentialType":
            service = node.choice("nodeCredentialType")
            program.hazard(
                node, f"its {service} credential is sent as a bearer token: check that the service takes one"
            )
        case "httpBearerAuth" | "bearerAuth":
            pass
        case _:
            raise Untranslatable
    return {"headers": mapping([('"Authorization"', f'"Bearer " + {env("token")}')])}
