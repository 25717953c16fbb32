from .executor import create_agent_executor as create_agent_executor
from .history import ChatMessageHistory as ChatMessageHistory
from .memory import ToolAwareMemory as ToolAwareMemory
