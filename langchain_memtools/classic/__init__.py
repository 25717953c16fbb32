"""Memory for chains and `AgentExecutor`. Names load on first use, so a history alone needs no langchain-classic."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
