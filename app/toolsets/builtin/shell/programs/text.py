"""Programs that print, search and reshape text."""

import re
from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import Check, any_arguments, reads_files, reports
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Flags
from app.toolsets.builtin.shell.refusal import NotARead

# -R is missing: unlike -r, it follows symlinks out of the tree.
_GREP = Flags(
    "-# -EFGPiwxzsvbnHhoqaIrLlcTZU -efmABC= --extended-regexp --fixed-strings --basic-regexp --perl-regexp --regexp= "
    "--file= --ignore-case --no-ignore-case --word-regexp --line-regexp --null-data --no-messages --invert-match "
    "--max-count= --byte-offset --line-number --line-buffered --with-filename --no-filename --label= --only-matching "
    "--quiet --silent --binary-files= --text --recursive --include= --exclude= --exclude-dir= --files-without-match "
    "--files-with-matches --count --initial-tab --null --before-context= --after-context= --context= "
    "--group-separator= --no-group-separator --color? --colour?"
)
_DIFF = Flags("-qsuycibwBa -UCW= --brief --unified? --side-by-side --suppress-common-lines --ignore-all-space --color?")
_PRINTF_FORMAT = re.compile(r"(?!-)(?:[^%]|%%|%[-+ #0-9.]*[sdifeguxXobc])*+")
_HEAD = "-# -qvz -nc= --lines= --bytes= --quiet --silent --verbose"


def _grep(words: Sequence[str], files: Files) -> None:
    arguments = _GREP.parse(words)
    names = arguments.operands if arguments.has("-e", "--regexp", "-f", "--file") else arguments.operands[1:]
    files.require_readable(arguments.values("-f", "--file"))
    if arguments.has("-r", "--recursive"):
        files.require_readable_trees(names or ["."])
    else:
        files.require_readable(names)


def _diff(words: Sequence[str], files: Files) -> None:
    names = _DIFF.parse(words).operands
    files.require_readable(names)
    if any(files.resolve(name).is_dir() for name in names):
        raise NotARead("comparing folders follows the symlinks in them")


def _printf(words: Sequence[str], files: Files) -> None:
    if not words or not _PRINTF_FORMAT.fullmatch(words[0]):
        raise NotARead("its format is not a plain one, and -v or %n would set a variable")


def _zcat(words: Sequence[str], files: Files) -> None:
    names = Flags("-fq").parse(words).operands
    files.require_readable(names)
    if not all(files.resolve(name).exists() for name in names if name != "-"):
        raise NotARead("for a file that is missing it would try other names")


def _zgrep(words: Sequence[str], files: Files) -> None:
    # It is a shell script that evaluates its flags, so fewer are admitted than for grep.
    arguments = Flags("-EFiwxvnHhoLlc -mABC=", before_operands_only=True).parse(words)
    if any(word.startswith("-") for word in arguments.operands):
        raise NotARead("flags are understood only before the pattern")
    if not all(count.isdecimal() for count in arguments.values("-m", "-A", "-B", "-C")):
        raise NotARead("a count is not a number")
    _zcat(arguments.operands[1:], files)


PROGRAMS: dict[str, Check] = {
    **dict.fromkeys(["grep", "egrep", "fgrep"], _grep),
    **dict.fromkeys(["echo", "true", "false", "seq", "sleep", "basename", "dirname"], any_arguments),
    **dict.fromkeys(["md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum"], reads_files("")),
    "base64": reads_files("-di -w= --decode --wrap="),
    "cat": reads_files("-AbeEnstTuv --number --number-nonblank --show-all --show-ends --squeeze-blank"),
    "cmp": reads_files("-bls"),
    "column": reads_files("-txeJ -scoNRW= --table --separator= --output-separator= --table-columns="),
    "comm": reads_files("-123"),
    "cut": reads_files(
        "-nsz -bcdf= --bytes= --characters= --delimiter= --fields= --complement --only-delimited --output-delimiter="
    ),
    "diff": _diff,
    "expand": reads_files("-i -t="),
    "file": reads_files("-biLh --brief --mime --mime-type"),
    "fold": reads_files("-bs -w= --width="),
    "head": reads_files(_HEAD),
    "nl": reads_files("-bnsvw="),
    "numfmt": reports("-d= --to= --from= --field= --header? --suffix= --padding= --format= --delimiter= --invalid="),
    "od": reads_files("-abcdxv -AjNt="),
    "paste": reads_files("-sz -d= --serial --delimiters="),
    "printf": _printf,
    "rev": reads_files(""),
    "sort": reads_files(
        "-bdfgiMhnRrVcCmsuz -kt= --ignore-leading-blanks --dictionary-order --ignore-case --general-numeric-sort "
        "--month-sort --human-numeric-sort --numeric-sort --reverse --version-sort --sort= --key= --stable "
        "--field-separator= --unique --zero-terminated"
    ),
    "tac": reads_files("-br -s="),
    "tail": reads_files(f"{_HEAD} -fF --follow? --retry"),
    "tr": reports("-cCdst --complement --delete --squeeze-repeats"),
    # A second operand is the file that it writes.
    "uniq": reads_files("-cdDiuz -fsw= --count --repeated --ignore-case --unique --skip-fields= --check-chars=", 1),
    "wc": reads_files("-cmlLw --bytes --chars --lines --max-line-length --words"),
    "zcat": _zcat,
    "zgrep": _zgrep,
}
