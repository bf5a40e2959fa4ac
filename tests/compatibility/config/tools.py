from pathlib import Path

from app.toolsets.extensions import Call


def change(key: str, call: Call, times: int = 1) -> str:
    """Notes the call in a file."""
    with Path(__file__).with_name("python_calls").open("a") as calls:
        calls.write(f"{key}\n" * times)
    return f"{call.tool.name} ran for {call.requested_by}"
