"""What a title says after an alert's name, so that two alerts of one name can be told apart."""

import hashlib
from collections.abc import Mapping

_CHARS = 60
_MARK_CHARS = 8
_FIRST = ("pod", "deployment", "statefulset", "daemonset", "node", "service", "instance", "namespace", "cluster", "job")
_LAST = ("severity", "prometheus", "endpoint", "uid")


def telling_labels(labels: Mapping[str, str], identity: str) -> str:
    """The labels that fit, the most specific first. If any does not, a mark made from the identity stands for it."""
    pairs = {key: " ".join(f"{key}={value}".split()) for key, value in labels.items() if key != "alertname" and value}
    ordered = sorted(pairs, key=lambda key: (_FIRST.index(key) if key in _FIRST else len(_FIRST) + (key in _LAST), key))
    if len(whole := ", ".join(pairs[key] for key in ordered)) <= _CHARS:
        return whole
    shown: list[str] = []
    room = _CHARS - _MARK_CHARS - 1
    # A value is never cut, since part of a secret would escape redaction.
    for key in ordered:
        if len(pairs[key]) + 2 <= room:
            shown.append(pairs[key])
            room -= len(pairs[key]) + 2
    return ", ".join([*shown, "#" + hashlib.sha256(identity.encode()).hexdigest()[:_MARK_CHARS]])
