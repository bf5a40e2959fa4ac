"""Lets a person at a shell stand in for the model of `inquest eval`. It shows only what a model would be sent.

python tests/real_model/stand_in.py FOLDER start INCIDENT...  # one of those that match, drawn by lot
python tests/real_model/stand_in.py FOLDER call TOOL 'JSON' [TOOL 'JSON' ...]
python tests/real_model/stand_in.py FOLDER answer 'TEXT'      # `-` reads it from stdin
python tests/real_model/stand_in.py FOLDER show               # the latest request again
"""

import json
import os
import random
import subprocess
import sys
import threading
import time
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

SECONDS = 3_600
LIMITS = {"context_window": 200_000, "max_output_tokens": 8_000, "stall_timeout_seconds": SECONDS}


def publish(path, value):
    """Whole or not at all, as another process waits for it."""
    draft = path.with_name(f"draft-{path.name}")
    draft.write_text(json.dumps(value))
    draft.rename(path)


def wait_for(*paths):
    while not any(path.exists() for path in paths):
        time.sleep(0.1)


def serve(folder, *globs):
    """Runs the evaluation against a provider on loopback, whose requests and replies are files in `folder`."""
    from app.evaluation.incidents import INCIDENTS

    numbers = count(1)

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            number, request = next(numbers), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            publish(folder / f"request-{number}.json", request)
            wait_for(reply := folder / f"reply-{number}.json")
            delta = json.loads(reply.read_text())
            choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"model": "openai/stand-in", "api_base": f"http://127.0.0.1:{server.server_port}/v1", "api_key": "no-key"}
    publish(folder / "inquest.yaml", {"models": {"stand-in": model | LIMITS}})
    try:
        names = [each.name for each in INCIDENTS if any(fnmatchcase(each.name, glob) for glob in globs or "*")]
        options = ["--config", folder / "inquest.yaml", "--json", folder / "score.json", "--time-limit", str(SECONDS)]
        subprocess.run([sys.executable, "-m", "app.cli", "eval", random.choice(names), *options])
    finally:
        (folder / "ended").touch()


def start(folder, *globs):
    folder.mkdir(parents=True)
    with (folder / "output.txt").open("w") as output:
        command = [sys.executable, __file__, folder, "serve", *globs]
        env = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[2])}
        subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    show(folder)


def next_number(folder):
    return len(list(folder.glob("reply-*.json"))) + 1


def show(folder):
    number = next_number(folder)
    wait_for(folder / f"request-{number}.json", folder / "ended")
    if (folder / "ended").exists():
        print(f"The run has ended. {folder / 'output.txt'} names its incident, and has its score.")
        return
    request = json.loads((folder / f"request-{number}.json").read_text())
    before = json.loads((folder / f"request-{number - 1}.json").read_text()) if number > 1 else {"messages": []}
    if request.get("tools") != before.get("tools"):
        print("=== tools", *(json.dumps(tool["function"]) for tool in request.get("tools", ())), sep="\n")
    calls = {call["id"]: call["function"] for each in request["messages"] for call in each.get("tool_calls") or ()}
    for message in request["messages"]:
        if message["role"] != "assistant" and message not in before["messages"]:
            call = calls.get(message.get("tool_call_id"), {})
            print(f"=== {message['role']}", *call.values(), f"\n{message['content']}")
    print(f"=== step {number}: call, or answer")


def reply(folder, **delta):
    publish(folder / f"reply-{next_number(folder)}.json", {"role": "assistant", **delta})
    show(folder)


def call(folder, *words):
    if not words or len(words) % 2:
        sys.exit("Give each tool's name, and then its arguments as JSON")
    functions = [
        {"name": name, "arguments": arguments} for name, arguments in zip(words[::2], words[1::2], strict=True)
    ]
    prefix = f"call_{next_number(folder)}"
    calls = [{"index": n, "id": f"{prefix}_{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    reply(folder, tool_calls=calls)


def answer(folder, text):
    reply(folder, content=sys.stdin.read() if text == "-" else text)


if __name__ == "__main__":
    verbs = {verb.__name__: verb for verb in (start, serve, show, call, answer)}
    if len(sys.argv) < 3 or sys.argv[2] not in verbs:
        sys.exit(__doc__)
    verbs[sys.argv[2]](Path(sys.argv[1]).resolve(), *sys.argv[3:])
