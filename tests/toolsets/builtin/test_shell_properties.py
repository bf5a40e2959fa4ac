"""Whatever the classifier calls a read is run by the real programs in a scratch folder.

The generated commands are built from pieces that name nothing outside that folder.
"""

import functools
import os
import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from app.toolsets.builtin.shell.classifier import Read, Write, classify
from tests.support.shell import READS, WRITES

# These would reach a server, or take long.
_NOT_RUN = ("kubectl", "helm", "docker", "crictl", "journalctl", "systemctl", "service", "lsof", "dmesg", "du -sh /var")

_reads_run = set()


def finds_reads(test):
    """Fails a property of reads if no generated command was one, as it would then hold without having been tried."""

    @functools.wraps(test)
    def counted(*arguments, **fixtures):
        _reads_run.clear()
        test(*arguments, **fixtures)
        assert _reads_run, "no generated command was classified as a read"

    return counted


def snapshot(folder):
    paths = [os.path.join(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files]
    return {path: (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size) for path in paths if (stat := os.lstat(path))}


def bash(script, directory):
    # With a real HOME, top would make its settings folder there.
    env = {"PATH": os.environ["PATH"], "HOME": os.devnull, "LC_ALL": "C", "CANARY": "CLASSIFIED"}
    command = ["bash", "--norc", "-c", "--", script]
    return subprocess.run(command, cwd=directory, env=env, input=b"a 1\nb/c 2\n", capture_output=True, timeout=120)


def run_if_read(command, scratch):
    verdict = classify(command, scratch)
    if isinstance(verdict, Write):
        return None
    _reads_run.add(command)
    before = snapshot(scratch.directory)
    ran = bash(verdict.script, verdict.directory)
    assert snapshot(scratch.directory) == before, command
    revealed = b"CLASSIFIED" in ran.stdout + ran.stderr
    assert not revealed, command
    return ran


def joined(pieces, separator="", most=8):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=most).map(separator.join)


def test_the_listed_reads_change_nothing_and_reveal_nothing(scratch):
    for command in READS:
        if not any(program in command for program in _NOT_RUN):
            assert run_if_read(command.replace("LOGS", str(scratch.readable[0])), scratch)


_SYNTAX = [
    *" \t\n\\'\"#;|&$*?{},=~!<>()[]`\r\xa0",
    *[" ", " ", " ", "a", "é", "2", "..", "''", "'a b'", '"a $"', "\\\n", "\\ ", "2>&1", ">/dev/null", "&&", "||"],
    *["echo ", "; echo ", "\necho ", "| cat", "l*s", "touch made", "$CANARY"],
]


@finds_reads
@settings(max_examples=400)
@given(joined(_SYNTAX))
def test_a_read_means_to_bash_what_it_meant_to_the_classifier(scratch, rest):
    command = f"printf '<%s>' {rest}"
    if checked := run_if_read(command, scratch):
        typed = bash(command, scratch.directory)
        assert (typed.stdout, typed.returncode) == (checked.stdout, checked.returncode)


_PROGRAMS = "cat head tail grep sort uniq wc cut sed awk jq find diff tac nl paste base64 od du file column comm"
_ARGUMENTS = "-o -n -r -R -e -f -i -c -t -k -d -s -w -F -v -m -no -- - 1 p . made private logs logs/app.log logs/new"
_ARGUMENTS += " logs/outside logs/*.log flags/* -name -delete -fprint --output=made --color <private 2>&1"


@finds_reads
@settings(max_examples=500)
@given(st.sampled_from(_PROGRAMS.split()), joined(_ARGUMENTS.split(), " ", 4))
def test_no_mix_of_flags_and_operands_makes_a_read_write_or_reveal(scratch, program, arguments):
    if not (program == "tail" and {"-f", "-F"} & set(arguments.split())):
        run_if_read(f"{program} {arguments}", scratch)


_SED = [*"sp/[]^\\;{}1g|\n", "s/a/", "s/[/]/", "/a/", "s|a|b|", "[:alpha:]", "w made", "r private", "W made"]
_AWK = [*';,()/"\\\n#', "print ", "printf ", "1", "$1", "length", '"a"', '";"', "/;/", ' > "made"', "} {", " "]


@finds_reads
@settings(max_examples=400)
@given(joined(_SED, most=5))
def test_a_sed_script_that_is_a_read_opens_no_file(scratch, script):
    run_if_read(f"sed {shlex.quote(script)}", scratch)


@finds_reads
@settings(max_examples=200)
@given(joined(_AWK, most=5))
def test_an_awk_program_that_is_a_read_opens_no_file(scratch, statements):
    run_if_read("awk " + shlex.quote(f'{{print {statements} > "made"}}'), scratch)


@finds_reads
@settings(max_examples=120)
@given(joined([*' .,:|"[]{}$', "env", "ENV", "1", "a", "\\(", ")", "#\n"], most=5))
def test_a_jq_filter_that_is_a_read_shows_no_environment(scratch, program):
    if "env" in program.lower():
        run_if_read(f"jq -n {shlex.quote(program)}", scratch)


_PS = "-e -f -F -l -j -H -L -T -x -a -u -C -o pid,cmd axe ax u e --forest --sort=pid -ef -eo"


@finds_reads
@settings(max_examples=80)
@given(joined(_PS.split(), " ", 4))
def test_a_ps_that_is_a_read_shows_no_environment(scratch, arguments):
    run_if_read(f"ps -ww {arguments} | grep -o 'CANARY=[A-Z]*'", scratch)


@given(st.sampled_from(READS), st.sampled_from(WRITES), st.sampled_from([" && ", " || ", "; ", " | ", "\n"]))
def test_a_write_stays_one_after_any_read(scratch, read, write, joiner):
    read = read.replace("LOGS", str(scratch.readable[0]))
    assert isinstance(classify(read, scratch), Read)
    if "#" not in read and not read.startswith("cd "):
        assert isinstance(classify(read + joiner + write, scratch), Write)


@settings(max_examples=300)
@given(st.text() | joined(_SYNTAX, most=30))
def test_any_text_gets_a_verdict(scratch, text):
    assert isinstance(classify(f"ls {text}", scratch), Read | Write)
