# The extension is private, and the modules that wrap it give each result its type.
from typing import Any

def __getattr__(name: str) -> Any: ...
