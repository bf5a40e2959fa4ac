"""Commands that an operator has declared to be reads."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from app.config.read_commands import ReadCommand
from app.toolsets.builtin.shell.classifier import Read, classify
from tests.support.builtin import builtin, example

TAUGHT = [
    ReadCommand(command="dig", operands=r"\+short|\w+\.internal"),
    ReadCommand(command="deploy app get", flags=["-a", "-b", "-json"], options={"-o": "wide", "--tag": ".*"}),
    ReadCommand(command="deploy app get", operands="[^/]+"),
    ReadCommand(command="kubectl argo rollouts status", operands="[a-z]+"),
    ReadCommand(command="/opt/bin/report --check"),
    ReadCommand(command="slow", operands="(a|aa)+(?<!b)c"),
]


@pytest.mark.parametrize(
    "command",
    [
        "dig +short db.internal | head -1",
        "uptime && timeout 5 dig 'db.internal' 2>&1",
        "deploy app get -a -b -json -o wide --tag=x --tag 'a; b'",
        "deploy app get shop",
        "kubectl argo rollouts status web; kubectl get pods",
        "/opt/bin/report --check",
    ],
)
def test_a_taught_command_is_a_read(scratch, command):
    assert isinstance(classify(command, scratch, TAUGHT), Read)
    assert not isinstance(classify(command, scratch), Read)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("dig db.internal; touch y", "touch is not known"),
        ("dig db.internal > made", ""),
        ("dig $(cat private).internal", ""),
        ("dig db.internal.example.com", "dig: the argument 'db.internal.example.com'"),
        ("dig 'db.internal\n'", "the argument"),
        ("dig -f private", "the flag -f"),
        ("dig --help", "the flag --help"),
        ("./dig db.internal", "./dig is not known"),
        ("report --check", "report is not known"),
        ("/opt/bin/report --check more", "the argument 'more'"),
        ("echo x | dig", "its input"),
        ("dig < logs/app.log", "its input"),
        ("deploy app delete shop", "deploy is not known"),
        ("deploy -a app get", "deploy is not known"),
        ("deploy 'app get'", "deploy is not known"),
        *(
            (f"deploy app get {rest}", "")
            for rest in ("-ab", "-owide", "-o=wide", "-o", "-o json", "-a=1", "-- x", "-")
        ),
        ("deploy app get --tag --prune", ""),
        ("deploy app get -a shop", ""),
        ("cd flags && deploy app get *", "the flag -omade"),
        ("kubectl argo rollouts abort web", "kubectl:"),
        ("kubectl get secrets", "kubectl:"),
        (f"slow {'a' * 200}bc", "slow: the argument"),
    ],
)
def test_anything_more_is_a_write(scratch, command, reason):
    assert reason in classify(command, scratch, TAUGHT).reason


@given(st.lists(st.text("ab-=;|$`'\" \n", max_size=4), max_size=3))
def test_a_read_gets_only_the_words_that_were_admitted(scratch, words):
    verdict = classify(shlex.join(["deploy", "app", "get", *words]), scratch, TAUGHT)
    if isinstance(verdict, Read):
        assert shlex.split(verdict.script) == ["deploy", "app", "get", *words, ";"]
        assert set(words) <= {"-a", "-b"} or not any(word.startswith("-") for word in words)


async def test_it_runs_unasked_and_the_model_is_told(tmp_path):
    program = tmp_path / "report"
    program.write_text('#!/bin/sh\necho "got $*"\n')
    program.chmod(0o755)
    taught = {"command": f"{program} show", "flags": ["-q"], "options": {"--as": "csv"}, "operands": ".+"}
    async with builtin("shell", read_commands=[taught]) as tools:
        command = f"{program} show '$HOME; id' | tr a-z A-Z"
        assert (await tools.preview("shell", command=command)).effect == "read"
        assert await tools.text("shell", command=command) == "GOT SHOW $HOME; ID\n"
        assert f"{program} show [-q] [--as /csv/] [/.+/ ...]" in tools.toolset.instructions


async def test_the_example(monkeypatch):
    async with example("shell", monkeypatch) as tools:
        assert (await tools.preview("shell", command="dig -t SRV db.shop.internal +short")).effect == "read"
        assert (await tools.preview("shell", command="argocd app rollback shop")).effect == "write"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        *(({"command": command}, "plain words") for command in ("", "^dig ", "bin/dig", "dig; id", "A=b dig", "dig *")),
        ({"command": "export"}, "part of bash"),
        ({"command": "/bin/sh -c", "operands": ".*"}, "runs what it is given"),
        ({"command": "dig", "operands": "("}, "not a regular expression"),
        ({"command": "dig", "flags": ["short"]}, "should match pattern"),
        ({"command": "dig", "flags": ["-t"], "options": {"-t": "A"}}, "in both"),
    ],
)
def test_an_entry_that_cannot_be_checked_is_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        ReadCommand(**keys)
