"""An argument is data wherever a template puts it. The judge is the real shell."""

import re
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from app.templating.script import BoundScript, check_script_template
from app.templating.template import UnusableValue, compile_template

# Each prints the value between `<` and `>`, and nothing else.
PORTABLE = [
    "printf '<%s>' {{ v }}",
    'printf %s "<{{ v }}>"',
    "printf %s '<{{ v }}>'",
    "printf %s \\<{{ v }}\\>",
    'printf %s "<"\'{{ v }}\'">"',
    "printf %s \"it's\" >/dev/null; printf '<%s>' {{ v }} # it's {{ v }}",
    "x={{ v }}; printf '<%s>' \"$x\"",
    "printf %s \"$(printf '<%s>' {{ v }})\"",
    'printf %s "$(printf %s "$(printf %s \'<{{ v }}>\')")"',
    "x=`printf '<%s>' {{ v }}`; printf %s \"$x\"",
    'printf %s "<${unset:-{{ v }}}>"',
    "printf '<%s>' ${unset:-{{ v }}}",
    "printf '<%s>' ${unset:-'{{ v }}'}",
    "head -c -1 <<END\n<{{ v }}>\nEND",
    "head -c -1 <<END | cut -z -b3- | tr -d '\\0'\n\"'<{{ v }}>\nEND",
    "head -c -1 <<'END'\n<{{ v }}>\nEND",
    'head -c -1 <<"END" | cat\n<{{ v }}>\nEND',
    "head -c -1 <<\\END\n<{{ v }}>\nEND",
    "head -c -1 <<END | tail -c +3\n  $(printf %s '<{{ v }}>')\nEND",
    *(
        f"cat <<{opening} | tail -n +2 | head -c -1\n{first_line}\n<{{{{ v }}}}>\nEND"
        for opening in ("END", "'END'")
        for first_line in ("ENDING it's", "  END", "\\n $x")
    ),
    "case {{ v }} in {{ v }}) printf '<%s>' {{ v }};; esac",
    "for x in {{ v }}; do printf '<%s>' \"$x\"; done",
    "show() { printf '<%s>' \"$1\"; }; show {{ v }}",
    "[ {{ v }} = '{{ v }}' ] && printf '<%s>' {{ v }}",
    "printf '<%s>' {{ v | replace('no such text', '') }}",
    "printf '<%s>' {{ v | safe }}",
    "printf '<%s>' {{ '%s' | format(v) }}",
    "printf '<%s>' {{ [v] | join(' ') }}",
    "printf '<%s>' {{ v | default('') }}",
    "{% set w = v %}printf '<%s>' {{ w }}",
    "printf {{ \"'<%s>' \" ~ v if v is string }}",
    "printf {{ \"'<%s>' \" + v }}",
    "printf %s {% if v | length % 2 %}'<{{ v }}>'{% else %}\"<{{ v }}>\"{% endif %}",
    "printf %s '<{% for letter in v %}{{ letter }}{% endfor %}>'",
]
BASH_ONLY = [
    "printf %s $'\\x3c{{ v }}\\x3e'",
    "head -c -1 <<< '<{{ v }}>'",
    "cat <(printf '<%s>' {{ v }})",
    "a=(one {{ v }}); printf '<%s>' \"${a[1]}\"",
    "[[ {{ v }} == {{ v }} ]] && printf '<%s>' {{ v }}",
    "f() { local x={{ v }}; printf '<%s>' \"$x\"; }; f",
]
PIECES = [
    *"'\"`\\$ \t\n;&|<>(){}*?~#!=%é",
    "$(touch made)",
    "`touch made`",
    "\nEND\ntouch made\n",
    "{{ 7*7 }}",
    "$HOME",
]
VALUES = st.lists(
    st.sampled_from(PIECES) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3), max_size=8
)


def bind(source, **arguments):
    template = compile_template(source)
    check_script_template(template)
    return BoundScript(template.render(arguments, {}, {}))


def shell(text, env, folder, program="bash"):
    env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **env}
    done = subprocess.run([program, "-c", text], env=env, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert not (folder / "made").exists()
    return (done.stdout + done.stderr).decode()


def run(source, folder, program="bash", **arguments):
    script = bind(source, **arguments).runnable()
    return shell(script.text, script.env, folder, program)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("scratch")
    (path / "for-globs-to-find").touch()
    return path


@pytest.mark.parametrize("source", PORTABLE + BASH_ONLY)
@settings(max_examples=12)
@given(value=VALUES.map("".join))
@example(value="")
@example(value="*")
@example(value="".join(PIECES))
def test_a_value_comes_out_as_it_went_in(folder, source, value):
    try:
        assert run(source, folder, v=value) == f"<{value}>"
    except UnusableValue:
        assert "[" in value


@pytest.mark.parametrize("source", PORTABLE)
def test_the_same_holds_for_sh(folder, source):
    value = "".join(PIECES)
    assert run(source, folder, "sh", v=value) == f"<{value}>"


@pytest.mark.parametrize("source", PORTABLE + BASH_ONLY)
def test_the_preview_is_a_command_that_does_the_same(folder, source):
    value = "".join(piece for piece in PIECES if "END" not in piece)
    assert shell(bind(source, v=value).shown(str), {}, folder) == f"<{value}>"


def test_a_verbatim_heredoc_stays_verbatim_around_its_value(folder):
    body = "$HOME `id` $(id) \\$ \\\\ \\\n\"a\" 'b'"
    assert run(f"cat <<-'END'\n\t{body} {{{{ v }}}}\n\tEND", folder, v="$x") == f"{body} $x\n"


@pytest.mark.parametrize(
    "source",
    [
        "[[ abc == {{ v }} ]] || echo literal",
        "[[ abc =~ {{ v }} ]] || echo literal",
        "[[ abc =~ ^{{ v }}$ ]] || echo literal",
        "case abc in {{ v }}) ;; *) echo literal;; esac",
        "x=literal; echo ${x/{{ v }}/}",
    ],
)
@pytest.mark.parametrize("value", ["*", ".*"])
def test_a_value_is_no_pattern(folder, source, value):
    assert run(source, folder, v=value) == "literal\n"


ARITHMETIC = [
    "echo $(( {{ v }} + 1 ))",
    'echo "$(( "{{ v }}" + 1 ))"',
    "echo $[{{ v }} + 1]",
    "(( x = {{ v }} + 1 )); echo $x",
    "let x={{ v }}+1; echo $x",
    "for ((i = 0; i <= {{ v }}; i++)); do :; done; echo $i",
    "[[ {{ v }} -eq 2 ]] && echo 3",
    '[[ -n a && 2 -eq "{{ v }}" && -n b ]] && echo 3',
    "a=(1 2 3); echo ${a[{{ v }}]}",
    "a[{{ v }}]=3; echo ${a[2]}",
    "a=([{{ v }}]=3); echo ${a[2]}",
    "s=123; echo ${s:{{ v }}}",
    "s=3; echo ${s:0:{{ v }}}",
    "declare -i n={{ v }}+1; echo $n",
    "declare -i n; n={{ v }}+1; echo $n",
    'n="{{ v }}"; echo $((n + 1))',
    'n={{ v }}; m="$n"; [[ $m -gt 1 ]] && echo 3',
    "for n in {{ v }}; do echo $((n + 1)); done",
    "cat <<END\n$(( {{ v }} + 1 ))\nEND",
    "cat <<END | tr -d ' '\n  $(( {{ v }} + 1 ))\nEND",
    "echo 3 >&{{ v }}",
]


@pytest.mark.parametrize("source", ARITHMETIC)
def test_arithmetic_takes_only_an_integer(folder, source):
    assert run(source, folder, v="2") == run(source, folder, v=2.0) == "3\n"
    for value in ("a[$(touch made)]", "HOME", "1+1", "1\n"):
        with pytest.raises(UnusableValue, match="v is used in arithmetic, so it must be an integer"):
            bind(source, v=value)


@pytest.mark.parametrize(
    "source",
    [
        "n=$(echo {{ v }}); echo $((n + 1))",
        "f() { echo $(($1 + 1)); }; f {{ v }}",
        "read n <<< {{ v }}; [[ $n -gt 1 ]]",
        "n={{ v }}; echo ${!n}",
        'n={{ v }}; [ -v "$n" ]',
        'n={{ v }}; printf -v "$n" x',
        "printf {{ v }} x",
    ],
)
def test_a_value_that_might_be_evaluated_in_a_roundabout_way_holds_no_command(source):
    bind(source, v="items[0]")
    with pytest.raises(UnusableValue, match="could evaluate"):
        bind(source, v="-va[$(touch made)]")


@pytest.mark.parametrize(
    "source",
    [
        "echo {{ v }}",
        "printf '<%s>\\n' {{ v }}",
        'printf "got %s\\n" {{ v }}',
        "[[ -n {{ v }} ]] && echo {{ v }}",
        'f() { local x={{ v }}; echo "$x"; }; f',
    ],
)
def test_a_script_that_evaluates_nothing_takes_any_text(folder, source):
    assert "a[$(touch made)]" in run(source, folder, v="a[$(touch made)]")


@pytest.mark.parametrize(
    "source",
    [
        "x={{ v }}; echo $(( ${{ '{#' }}x} ))",
        "n=$(printf %s {{ v }} | wc -c); echo $((n))",
        "declare -A m; m[{{ v }}]=3; k={{ v }}; echo ${m[$k]}",
        "echo $(( $(printf %s {{ v }} | wc -c) ))",
        "[[ {{ v }} == abc && 1 -lt 2 && {{ v }} != x ]] && echo 3",
    ],
)
def test_text_that_is_only_measured_need_not_be_an_integer(folder, source):
    assert run(source, folder, v="abc") == "3\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("echo ${{ v }}", "cannot name a variable"),
        ("echo ${{ '{' }}{{ v }}}", "cannot name a variable"),
        ("export {{ v }}", "cannot name a variable"),
        ("export {{ v }}=1", "cannot name a variable"),
        ("unset '{{ v }}'", "cannot name a variable"),
        ("read {{ v }}", "cannot name a variable"),
        ("printf -v {{ v }} x", "cannot name a variable"),
        ("[[ -v {{ v }} ]]", "cannot name a variable"),
        ("declare -a x={{ v }}", "declared as an array"),
        ("echo \\{{ v }}", "backslash"),
        ("cat <<{{ v }}\ntext\n{{ v }}", "delimiter"),
        ("cat <<'A B'\n{{ v }}\nA B", "plain word"),
        ("<<'END' cat\n{{ v }}\nEND", "here-document was not understood"),
        ("cat <<A <<'B'\na\nA\n{{ v }}\nB", "not understood"),
        ("cat <<END\n$[{{ v }}]\nEND", "not understood"),
        ("cat <<END\n`echo '{{ v }}'`\nEND", "backticks"),
        ("echo \"${x:-'{{ v }}'}\"", "unclear"),
        ('true\necho "{{ v }}', "line 2: the shell syntax"),
        ("{% if a %}{% if b %}true{% else %}unset {{ v }}{% endif %}{% endif %}", "cannot name a variable"),
        ("{% set x %}'{{ v }}'{% endset %}echo {{ x }}", "not supported"),
        ("{% filter upper %}echo {{ v }}{% endfilter %}", "not supported"),
        ("echo {{ env[v] }}", "named outright"),
        ("#!/usr/bin/env python3\nprint('{{ v }}')", "ARG_<name>"),
    ],
)
def test_what_cannot_be_made_safe_is_refused_at_load(source, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        bind(source)


def test_loops_make_words_and_an_absent_value_makes_none(folder):
    source = (
        "printf '[%s]' {% for x in xs %}-e {{ x }} {% endfor %}{{ absent }} {{ '--all -v' if all }} {{ all }} {{ xs }}"
    )
    assert run(source, folder, xs=["a b", ""], all=True) == '[-e][a b][-e][][--all][-v][true][["a b",""]]'


def test_names_that_jinja_has_a_use_for_can_be_arguments(folder):
    source = "echo {{ namespace }} {{ env }} {{ range }} {{ config }}{% for i in range(2) %} {{ i }}{% endfor %}"
    assert compile_template(source).variables == ("namespace", "env", "range", "config")
    assert run(source, folder, namespace="a", env="b", range="c", config="d") == "a b c d 0 1\n"


@pytest.mark.parametrize(
    ("source", "value", "cause"),
    [
        ("echo {{ v }}", "x" * 120_001, "v must be at most 120,000 bytes"),
        ("echo {% for x in v %}{{ x }} {% endfor %}", ["x"] * 1001, "at most 1,000 values"),
        ("echo {{ v + 1 }}", "text", "cannot use them"),
        ("echo {{ v.a.b }}", {}, "needs more than was given"),
        ("echo {{ v.format(v) }}", "{0.__class__.__mro__}", "cannot use them"),
    ],
)
def test_values_that_cannot_be_used_are_named(source, value, cause):
    with pytest.raises(UnusableValue, match=cause):
        bind(source, v=value)
