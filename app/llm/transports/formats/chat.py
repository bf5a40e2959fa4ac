"""OpenAI's chat completions, which need no translation."""

from yarl import URL

from app.domain.json_types import Json
from app.llm.transports.formats.wire_format import WireFormat, url_under

OPENAI = "https://api.openai.com/v1"


class Chat(WireFormat):
    """The format of the `direct` transport."""

    title = "chat completions"

    def url(self) -> URL:
        return url_under(self.profile.api_base or OPENAI, "chat/completions")

    def body(self, payload: Json) -> Json:
        body = {"model": self.profile.model, **payload}
        body |= body.pop("extra_body", None) or {}
        return body

    def chunk(self, event: Json) -> Json:
        return event or {}
