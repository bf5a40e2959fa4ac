"""Programs that show files' names, sizes and times but not their content, and so may look anywhere."""

import re
from collections.abc import Sequence
from itertools import dropwhile

from app.toolsets.builtin.shell.checks import Check, only_words, reports
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.refusal import NotARead

_FIND_ALONE = re.compile(
    r"[!(),]|-(a|and|o|or|not|print0?|ls|prune|quit|depth|xdev|mount|daystart|empty|true|false"
    r"|readable|writable|executable|nouser|nogroup)"
)
_FIND_WITH_VALUE = re.compile(
    r"-(i?(name|lname|path|wholename|regex)|regextype|x?type|fstype|(max|min)depth|[acm](min|time)|[ac]?newer"
    r"|newer[acm][acmt]|size|user|group|uid|gid|perm|links|inum|samefile|printf)"
)


def _find(words: Sequence[str], files: Files) -> None:
    after_options = dropwhile(lambda word: word in ("-H", "-L", "-P"), words)
    expression = dropwhile(lambda word: not word.startswith("-"), after_options)
    for word in expression:
        if _FIND_WITH_VALUE.fullmatch(word):
            next(expression, None)
        elif not _FIND_ALONE.fullmatch(word):
            raise NotARead(f"{word} is not known to be harmless")


def _test(words: Sequence[str], files: Files) -> None:
    # Other forms evaluate array subscripts, and so can run commands.
    if len(words) != 2 or not re.fullmatch("-[edfrwxsLS]", words[0]):
        raise NotARead("only a test of one file is understood")


PROGRAMS: dict[str, Check] = {
    "df": reports(
        "-ahHiklmPT -Btx= --all --block-size= --human-readable --si --inodes --local --output? --portability --total "
        "--type= --print-type --exclude-type="
    ),
    "du": reports(
        "-0abchHkLlmPSsx -Bdt= --all --apparent-size --block-size= --bytes --total --max-depth= --human-readable "
        "--inodes --separate-dirs --si --summarize --threshold= --time? --exclude= --one-file-system"
    ),
    "find": _find,
    "ls": reports(
        "-1aAbBcCdfFgGhHiklLmnNopqQrRsStuUvxXZ -Iw= --all --almost-all --color? --directory --classify? --full-time "
        "--group-directories-first --human-readable --si --inode --ignore= --reverse --recursive --size --sort= "
        "--time= --time-style= --block-size="
    ),
    "pwd": reports("-LP"),
    "readlink": reports("-femn"),
    "realpath": reports("-ems"),
    "stat": reports("-Lft -c= --dereference --file-system --format= --printf= --terse"),
    "test": _test,
    "tree": only_words("-[adfhpsugDi]+|-L|--du|[^-].*"),
}
