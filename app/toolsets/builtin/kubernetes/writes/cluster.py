"""One cluster, as a plan reads it and a write reaches it."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import orjson

from app.domain.json_types import Json
from app.redaction.capping import CappedOutput
from app.tools.tool import PlanFailed
from app.toolsets.builtin.kubernetes.kubectl import Kubectl
from app.toolsets.builtin.kubernetes.writes.hiding import hide_in_message
from app.toolsets.kube_destination import address_of, digest
from app.toolsets.process import Finished

_ANSWER_HALF_BYTES = 16_000_000
# kubectl reads a JSON patch as YAML, which refuses these or takes them for line breaks.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_USERINFO = re.compile(r"(?<=://)[^/]*@")


@dataclass(frozen=True)
class Place:
    """An object by name. One that is cluster-wide has no namespace."""

    kind: str
    name: str
    namespace: str | None = None

    def __str__(self) -> str:
        name = f"{self.kind.partition('.')[0].lower()}/{self.name}"
        return f"{name} in {self.namespace}" if self.namespace else name

    @property
    def scope(self) -> list[str]:
        return [f"--namespace={self.namespace}"] if self.namespace else []

    @property
    def words(self) -> list[str]:
        return [f"{self.kind}/{self.name}", *self.scope]

    def check(self, found: Json) -> None:
        """kubectl ignores a namespace that does not apply, and fills in one that is missing."""
        namespace = found.get("metadata", {}).get("namespace")
        if found.get("metadata", {}).get("name") != self.name:
            raise PlanFailed(f"{self} does not name one object.")
        if namespace != self.namespace:
            cause = "is in a namespace: give it" if namespace else "is cluster-wide, so no namespace holds it"
            raise PlanFailed(f"{self.kind}/{self.name} {cause}.")


@dataclass(frozen=True)
class Request:
    """kubectl's words, and what it reads from standard input, where no other process sees it."""

    words: list[str]
    body: Any = None


@dataclass(frozen=True)
class Cluster:
    """Keeps to the context that was current when it was found."""

    kubectl: Kubectl
    name: str
    server: str
    # Of its address and its certificate authority, which need no right to read.
    identity: str

    @classmethod
    async def find(cls, kubectl: Kubectl) -> Self:
        """Reads only local files. kubectl does, as a distribution's own may look for them elsewhere."""
        shown = await kubectl.run(["config", "view", "--minify", "--flatten", "--output=json"])
        if shown.code != 0:
            if "current-context must exist" not in shown.errors or not (address := await kubectl.in_cluster()):
                raise PlanFailed(f"No cluster is configured: {shown.errors or 'kubectl could not be run'}".strip())
            return cls(kubectl, "in-cluster", address["server"], digest(address))
        config = _parsed(shown.output)
        context, address = config["current-context"], address_of(config["clusters"][0]["cluster"])
        return cls(kubectl.in_context(context), context, _USERINFO.sub("", address.get("server", "")), digest(address))

    async def send(self, request: Request, *about: Json) -> Finished:
        """Its errors quote no secret of the request, or of the objects that it is `about`."""
        body = _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(request.body).decode())
        stdin = None if request.body is None else body.encode()
        finished = await self.kubectl.run(request.words, CappedOutput(_ANSWER_HALF_BYTES), stdin)
        return replace(finished, errors=hide_in_message(finished.errors, about))

    async def read(self, *words: str) -> Json:
        return answer_of(await self.send(Request([*words, "--output=json"])))

    async def get(self, place: Place, *flags: str) -> Json:
        found = await self.read("get", *place.words, "--show-managed-fields", *flags)
        if found:
            place.check(found)
        return found

    async def items(self, kind: str, *flags: str) -> list[Json]:
        return list((await self.read("get", kind, *flags))["items"])


def answer_of(finished: Finished) -> Json:
    if finished.code != 0:
        # Half an answer may be half a Secret.
        raise PlanFailed(finished.errors.strip() or f"kubectl ended with code {finished.code}.")
    return _parsed(finished.output) if finished.output.strip() else {}


def _parsed(printed: str) -> Json:
    try:
        return dict(orjson.loads(printed))
    except (ValueError, TypeError):
        raise PlanFailed("kubectl did not print one whole JSON object.") from None
